"""One command each, with its public function and its result."""
