"""How many records each language gives, which ones, and the sample that they make."""

import random
import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice, pairwise
from typing import ClassVar, NamedTuple

from tokenize_corpus.commands.train.recipe import SHORTEST_CUT
from tokenize_corpus.options.base import Check, Option, Options, Plain, option, optional
from tokenize_corpus.options.checks import real_number, size, whole_number
from tokenize_corpus.util.records import END_OF_TEXT

_CONTINUATION_BYTES = range(0x80, 0xC0)
_GLANCE = 4000
_LONGEST_WORD = 40


class Amount(NamedTuple):
    records: int
    bytes: int


def _cut(flag: str, given: int | str) -> int:
    return int(whole_number(SHORTEST_CUT)(flag, size(flag, given)))


def _or_all(check: Check) -> Check:
    return lambda flag, given: None if given == "all" else check(flag, given)


class Balance(Options):
    heading: ClassVar[str] = "Sample"

    alpha: Plain[float] = option(
        real_number(0, 10),
        "A",
        "Balances the languages: 1 keeps their shares, and 0 makes them equal.",
        default=1.0,
    )
    fraction: Plain[float] = option(
        real_number(1e-12, 1), "F", "Use only this share of every language's records.", default=1.0
    )
    max_records: Option[int | str, int | None] = option(
        _or_all(whole_number(1)), "N|all", "The most records to train on.", default=10_000_000
    )
    max_bytes: Option[int | str, int | None] = option(
        _or_all(size), "SIZE|all", "The most text to train on.", default="1GB"
    )
    seed: Plain[int] = option(
        whole_number(0), "S", "The seed of the draw and of the shuffle.", default=0
    )
    truncate: Option[int | str | None, int | None] = optional(
        _cut, "SIZE", "Use only this much of each record."
    )

    def quotas(self, available: Sequence[Amount]) -> tuple[list[Amount], str | None]:
        """Return how much each language may give, and the option whose cap scaled that down."""
        largest = max(amount.records for amount in available)
        wanted = [self.fraction * largest * (a.records / largest) ** self.alpha for a in available]
        sizes = [count * a.bytes / a.records for count, a in zip(wanted, available, strict=True)]
        most_records = self.max_records or sys.maxsize
        room = {
            "--max-records": most_records / sum(wanted),
            "--max-bytes": (self.max_bytes or sys.maxsize) / sum(sizes),
        }
        cap = min(room, key=room.__getitem__)
        scale = min(room[cap], 1)
        # Counts are rounded down under a cap, and otherwise to the nearest.
        counts = [int(count * scale + (1e-6 if scale < 1 else 0.5)) for count in wanted]
        if sum(counts) > most_records:
            counts = list(map(int, wanted))
        budgets = (int(size * room["--max-bytes"] + 1e-6) for size in sizes)
        return list(map(Amount, counts, budgets)), cap if scale < 1 else None


def _spread_draw(count: int, among: int, seed: str) -> Iterator[int]:
    """Yield rising numbers below `among`, one drawn from each of `count` equal stretches."""
    draw = random.Random(seed).random
    for stretch in range(count):
        start, end = stretch * among // count, (stretch + 1) * among // count
        yield start + int(draw() * (end - start))


class Draw:
    """Says how often each record of a language is used, as they come."""

    def __init__(self, count: int, among: int, seed: str) -> None:
        self._each, rest = divmod(count, among)
        self._upcoming = _spread_draw(rest, among, seed)
        self._next = next(self._upcoming, None)
        self._seen = 0

    def times(self, records: int) -> list[int]:
        """Return how often each of the next `records` records is used."""
        first, times = self._seen, [self._each] * records
        self._seen += records
        while self._next is not None and self._next < self._seen:
            times[self._next - first] += 1
            self._next = next(self._upcoming, None)
        return times


class Drawn(NamedTuple):
    """A chunk's records, each followed by END_OF_TEXT, and how often each is used."""

    data: bytes
    times: list[int]
    # The size of the longest record.
    longest: int = 0

    def records(self) -> Iterator[tuple[bytes, int]]:
        """Yield each record that is used, and how often."""
        return compress(zip(self.data.split(END_OF_TEXT), self.times, strict=False), self.times)

    def in_parts(self, longest: int) -> tuple[bytes, list[int]]:
        """Return `data` and `times`, with the records over `longest` bytes split."""
        if self.longest <= longest:
            return self.data, self.times
        parts = [(part, n) for record, n in self.records() for part in _split(record, longest)]
        return b"".join(part + END_OF_TEXT for part, _ in parts), [n for _, n in parts]


class Sample:
    """Holds the drawn records in one buffer, which a forked trainer reads without copying it."""

    def __init__(self, chunks: Iterable[Drawn], seed: int) -> None:
        self._text = bytearray()
        self._bounds = array("q", [0])
        self._order = array("q")
        self.size = 0
        for chunk in chunks:
            for record, times in chunk.records():
                self._order.extend([len(self._bounds) - 1] * times)
                self._text += record
                self._bounds.append(len(self._text))
                self.size += len(record) * times
        random.Random(f"{seed} order").shuffle(self._order)

    def count(self, text: bytes) -> int:
        """Return how often `text` occurs, repeats of a record aside."""
        return self._text.count(text)

    def unspaced_share(self) -> float:
        """Estimate the share of text without spaces, whose unique words cost a trainer memory."""
        sizes = [len(word) for sentence in self._glance() for word in sentence.split()]
        return sum(size for size in sizes if size > _LONGEST_WORD) / (sum(sizes) or 1)

    def commonest_pair(self) -> int:
        """Estimate how often the commonest pair of neighbouring bytes occurs."""
        head = b"".join(self._glance())
        return max(Counter(pairwise(head)).values(), default=0) * self.size // len(head)

    def _glance(self) -> Iterator[bytes]:
        return islice(self.sentences(_GLANCE), _GLANCE)

    def sentences(self, longest: int) -> Iterator[bytes]:
        text, bounds = memoryview(self._text), self._bounds
        for number in self._order:
            record = text[bounds[number] : bounds[number + 1]].tobytes()
            if len(record) <= longest:
                yield record
            else:
                yield from _split(record, longest)


def whole_characters(record: bytes, most: int) -> bytes:
    """Return the start of `record`: at most `most` bytes, and no part of a character."""
    while 0 < most < len(record) and record[most] in _CONTINUATION_BYTES:
        most -= 1
    return record[:most]


def _split(record: bytes, longest: int) -> Iterator[bytes]:
    """Cut `record` into parts of at most `longest` bytes, before a space where there is one."""
    start = 0
    while start < len(record):
        window = record[start : start + longest + 1]
        space = window.rfind(b" ") if len(window) > longest else -1
        part = window[:space] if space > 0 else whole_characters(window, longest)
        yield part
        start += len(part)
