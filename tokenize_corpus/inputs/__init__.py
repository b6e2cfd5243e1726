"""Find inputs and cut them into chunks; the only place that says what a record is."""
