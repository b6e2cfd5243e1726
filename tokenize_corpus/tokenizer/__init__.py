"""Finds a tokenizer's files, and loads, edits and saves it with its own library."""
