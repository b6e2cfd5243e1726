"""Reads the JSON that run.py wrote."""

from collections.abc import Iterator
from typing import Any

Row = dict[str, Any]
# The findings of each part, by backend. The key "measured on" has each part's processor.
Results = dict[str, dict[str, Any]]


def rows_of(results: Results, *parts: str) -> Iterator[Row]:
    for part in parts:
        for backend, findings in results.get(part, {}).items():
            yield from (f | f["figures"] | {"backend": backend} for f in findings)
