"""Opens a finished output, to check it or to read its rows."""
