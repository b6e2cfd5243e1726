"""How many records each language gives, which ones, and the sample that they make."""

import random
from array import array
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import ClassVar, NamedTuple

from tokenize_corpus.commands.train.recipe import SHORTEST_CUT
from tokenize_corpus.options.base import Option, Options, Plain, option
from tokenize_corpus.options.checks import real_number, size, whole_number

_CONTINUATION_BYTES = range(0x80, 0xC0)
_GLANCE = 4000
_LONGEST_WORD = 40


class Amount(NamedTuple):
    records: int
    bytes: int


def _cut(flag: str, given: int | str) -> int:
    return int(whole_number(SHORTEST_CUT)(flag, size(flag, given)))


class Balance(Options):
    heading: ClassVar[str] = "Sample"

    alpha: Plain[float] = option(
        real_number(0, 10),
        "A",
        "A language's share follows its number of records to this power.",
        default=1.0,
    )
    fraction: Plain[float] = option(
        real_number(1e-12, 1), "F", "Scale every language's part by this.", default=1.0
    )
    max_records: Plain[int] = option(
        whole_number(1), "N", "The most records to train on.", default=10_000_000
    )
    max_bytes: Option[int | str, int] = option(
        size, "SIZE", "The most text to train on.", default="1GB"
    )
    seed: Plain[int] = option(
        whole_number(0), "S", "The seed of the draw and of the shuffle.", default=0
    )
    truncate: Option[int | str | None, int | None] = option(
        _cut, "SIZE", "Use only this much of each record.", default=None
    )

    def quotas(self, available: Sequence[Amount]) -> tuple[list[Amount], str | None]:
        """Return how much each language may give, and the option whose cap scaled that down."""
        largest = max(amount.records for amount in available)
        wanted = [self.fraction * largest * (a.records / largest) ** self.alpha for a in available]
        sizes = [count * a.bytes / a.records for count, a in zip(wanted, available, strict=True)]
        room = {
            "--max-records": self.max_records / sum(wanted),
            "--max-bytes": self.max_bytes / sum(sizes),
        }
        cap = min(room, key=room.__getitem__)
        scale = min(room[cap], 1)
        # Counts are rounded down under a cap, and otherwise to the nearest.
        counts = [int(count * scale + (1e-6 if scale < 1 else 0.5)) for count in wanted]
        if sum(counts) > self.max_records:
            counts = list(map(int, wanted))
        budgets = (int(size * room["--max-bytes"] + 1e-6) for size in sizes)
        return list(map(Amount, counts, budgets)), cap if scale < 1 else None


def spread_draw(count: int, among: int, seed: str) -> Iterator[int]:
    """Yield rising numbers below `among`, one drawn from each of `count` equal stretches."""
    draw = random.Random(seed).random
    for stretch in range(count):
        start, end = stretch * among // count, (stretch + 1) * among // count
        yield start + int(draw() * (end - start))


class Draw:
    """Says how often each record of a language is used, as they come."""

    def __init__(self, count: int, among: int, seed: str) -> None:
        self.each, rest = divmod(count, among)
        self._upcoming = spread_draw(rest, among, seed)
        self._next = next(self._upcoming, None)
        self._seen = 0

    def once_more(self, records: int) -> list[int]:
        """Return the places, among the next `records`, of those used once more than `each`."""
        first, chosen = self._seen, []
        self._seen += records
        while self._next is not None and self._next < self._seen:
            chosen.append(self._next - first)
            self._next = next(self._upcoming, None)
        return chosen


class Sample:
    """Holds the drawn records in one buffer, which a forked trainer reads without copying it."""

    def __init__(self) -> None:
        self._text = bytearray()
        self._bounds = array("q", [0])
        self._order = array("q")
        self.size = 0

    def __len__(self) -> int:
        return len(self._order)

    def add(self, record: bytes, times: int) -> None:
        self._order.extend([len(self._bounds) - 1] * times)
        self._text += record
        self._bounds.append(len(self._text))
        self.size += len(record) * times

    def shuffle(self, seed: int) -> None:
        random.Random(f"{seed} order").shuffle(self._order)

    def count(self, text: bytes) -> int:
        """Return how often `text` occurs, repeats of a record aside."""
        return self._text.count(text)

    def unspaced_share(self) -> float:
        """Estimate the share of text without spaces, whose unique words cost a trainer memory."""
        head = islice(self.sentences(_GLANCE), _GLANCE)
        sizes = [len(word) for sentence in head for word in sentence.split()]
        return sum(size for size in sizes if size > _LONGEST_WORD) / (sum(sizes) or 1)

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
