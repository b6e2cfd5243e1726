"""Counts the control tokens, such as </s>, that stand literally in the text."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby

# Tokens are grouped by this many first bytes, so that HTML does not try each one at every tag.
_BYTES_GROUPED = 3


def control_counter(controls: Sequence[str]) -> Callable[[bytes], int]:
    """Return a function that counts the occurrences of `controls` in a chunk."""
    # A pattern that starts with one fixed byte is searched for many times faster than a choice.
    patterns = [
        (first, re.compile(_choice(list(tokens), 0)))
        for first, tokens in groupby(sorted(map(str.encode, controls)), lambda token: token[:1])
    ]
    return lambda data: sum(len(p.findall(data)) for first, p in patterns if first in data)


def _choice(tokens: list[bytes], depth: int) -> bytes:
    """Return a pattern for the rest of sorted `tokens` that share their first `depth` bytes."""
    if depth == _BYTES_GROUPED or len(tokens) == 1:
        branches = [re.escape(token[depth:]) for token in tokens]
    else:
        branches = [
            re.escape(byte) + _choice(list(group), depth + 1)
            for byte, group in groupby(tokens, lambda token: token[depth : depth + 1])
        ]
    return b"(?:%b)" % b"|".join(reversed(branches))  # A token comes before its own prefix.
