"""Find where two tokenizers disagree, and why."""
