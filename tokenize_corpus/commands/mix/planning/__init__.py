"""Decides how often each document is taken, and for which split."""
