"""The `encode` command."""
