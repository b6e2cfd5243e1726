"""Origins: which document of which raw input each row of a mix came from.

The documents of all sources are numbered in one series. A hidden file beside each shard has an
entry for each document or part in it, in order: a code for its number, and its length.
"""

from tokenize_corpus.rows import Array


def origin_codes(documents: Array, parts: Array) -> Array:
    """The lowest bit tells a later part of a document from its first, which counts as its use."""
    codes: Array = documents << 1 | (parts > 0)
    return codes
