"""The kinds of unit that a mix is made of. Each runs the same on any executor."""
