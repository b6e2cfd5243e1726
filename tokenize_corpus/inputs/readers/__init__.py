"""The input formats. Each module reads one format, and `table.py` lists them."""
