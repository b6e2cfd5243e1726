"""Opens the sources of a mix, checks that they go together, and reads them."""
