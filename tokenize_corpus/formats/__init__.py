"""The output formats. Each module writes one format and reads it back."""
