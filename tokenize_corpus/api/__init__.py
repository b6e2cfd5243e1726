"""The public functions. Each checks its keywords, runs the work and returns a result."""
