"""Turns records into tokens, with the library alone or with the kernel."""
