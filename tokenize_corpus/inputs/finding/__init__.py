"""Finds the files that paths, globs and URLs stand for."""
