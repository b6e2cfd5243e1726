from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

# A benchmark item with fewer tokens is skipped.
SHORTEST_ITEM: int

class Benchmarks:
    """The n-grams of the items `ids[start:stop]`, which are numbered from 0."""

    def __init__(self, ids: _Array, starts: _Array, stops: _Array, /) -> None: ...

class Signer:
    """The documents that earlier mixes took have the ranks below `taken`."""

    def __init__(
        self, finds_copies: bool, similarity: float | None, items: Benchmarks | None, taken: int, /
    ) -> None: ...
    def sign(
        self, ids: _Array, starts: _Array, stops: _Array, ranks: _Array, /
    ) -> tuple[_Array, _Array, _Array, _Array]:
        """Return the entries of the documents `ids[start:stop]`: keys, ranks, lengths and words."""

def match(
    keys: _Array, ranks: _Array, lengths: _Array, words: _Array, similarity: float, /
) -> tuple[_Array, _Array, _Array]:
    """Pair the documents of entries that are sorted by key. Return ranks, partners and reasons."""

class Decider:
    def __init__(self, documents: int, /) -> None: ...
    def decide(
        self, ranks: _Array, partners: _Array, reasons: _Array, /
    ) -> tuple[_Array, _Array, _Array]:
        """Take the next pairs by rank. Return the removed documents, their partners and reasons."""

    def reasons(self, first: int, count: int, /) -> _Array:
        """Return the reason why each of these documents is removed, or 0 if it stays."""

    def most_matched(self, wanted: int, /) -> list[tuple[int, bool, int]]:
        """Return for each how many documents it removed, whether it is an item, and its number."""
