"""Runs a job: plans its units, does those that are not done yet, and commits the output."""
