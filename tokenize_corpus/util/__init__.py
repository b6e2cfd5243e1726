"""Types and errors that the stages share."""
