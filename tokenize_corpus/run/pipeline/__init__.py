"""Takes chunks through workers in order, and counts what comes back."""
