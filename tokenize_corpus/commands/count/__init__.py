"""Counts the tokens of a corpus under one or more tokenizers, and writes nothing."""
