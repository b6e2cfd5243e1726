"""Draw a balanced sample, and hand it to a library's trainer."""
