"""Load a tokenizer, and turn records into tokens."""
