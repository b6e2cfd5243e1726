"""Keeps unfinished work safe on a disk or behind a URL, and puts finished files in place."""
