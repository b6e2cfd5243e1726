"""Origins: which document of which raw input each row of a mix came from.

The documents of all sources are numbered in one series. A hidden file beside each shard has an
entry for each document or part in it, in order: a code for its number, and its length.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from tokenize_corpus.formats.finished import FinishedOutput, has_changed, reading
from tokenize_corpus.rows import Array, Rows, offsets_of
from tokenize_corpus.storage.files import Checksum
from tokenize_corpus.storage.manifest import ShardEntry
from tokenize_corpus.storage.mix_record import Document, MixRecord, Numbered

# The code of the entry that fills up a best-fit row.
_PADDING = -1
_ENTRIES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Origin(Document):
    """A document, and the range of a row's tokens that it gave."""

    start: int
    end: int


class Numbering:
    """Tells which document a number stands for."""

    def __init__(self, sources: Sequence[Numbered]) -> None:
        self._inputs = [(source.label, name) for source in sources for name, _ in source.inputs]
        counts = (count for source in sources for _, count in source.inputs)
        self._starts = list(accumulate(counts, initial=0))

    def __getitem__(self, number: int) -> Document:
        position = bisect_right(self._starts, number) - 1
        return Document(*self._inputs[position], number - self._starts[position] + 1)


def origin_codes(documents: Array, parts: Array) -> Array:
    """The lowest bit tells a later part of a document from its first, which counts as its use."""
    codes: Array = documents << 1 | (parts > 0)
    return codes


def code_type(mix: MixRecord) -> str:
    return "<i4" if mix.documents <= 1 << 30 else "<i8"


def entry_type(codes: Any) -> np.dtype[Any]:
    return np.dtype([("code", codes), ("length", "<u4")])


def origin_entries(documents: Rows, codes: Any) -> Array:
    entries = np.empty(len(documents), entry_type(codes))
    entries["code"], entries["length"] = documents.columns["document"], documents.lengths
    return entries


def with_padding(entries: Array, counts: Array, gaps: Array) -> Array:
    """Add an entry for the gap at the end of each row. The rows have `counts` entries."""
    padding = np.empty(np.count_nonzero(gaps), entries.dtype)
    padding["code"], padding["length"] = _PADDING, gaps[gaps > 0]
    return np.insert(entries, counts.cumsum()[gaps > 0], padding)


def documents_in(finished: FinishedOutput) -> Iterator[Array]:
    """Yield the number of each document in a split, as often as the split has it."""
    for shard in finished.manifest.files:
        # The origins go on into a last row that was dropped.
        left = shard.tokens if finished.manifest.settings.pack_tail == "drop" else np.inf
        for entries in _entries_of(finished, shard):
            codes, bounds = entries["code"].astype(np.int64), offsets_of(entries["length"])
            yield codes[(codes & 1 == 0) & (bounds[:-1] < left)] >> 1
            left -= int(bounds[-1])


def origins_of(finished: FinishedOutput, shard: ShardEntry, row: int) -> list[Origin]:
    """Return the documents in a row of a shard, or none if the output does not record them."""
    mix, size = finished.manifest.mix, finished.manifest.settings.pack
    if not mix:
        return []
    # Each is a code and its range in the row. `passed` counts entries, or in packed rows, tokens.
    found, passed = list[tuple[int, int, int]](), 0
    for entries in _entries_of(finished, shard):
        if size:
            bounds = passed + offsets_of(entries["length"].astype(np.int64))
            passed, inside = int(bounds[-1]), (bounds - row * size).clip(0, size)
            places = np.flatnonzero(np.diff(inside))
            found += np.column_stack((entries["code"], inside[:-1], inside[1:]))[places].tolist()
        elif -len(entries) <= row - (passed := passed + len(entries)) < 0:
            code, length = entries[row - passed].tolist()
            found.append((code, 0, length))
    numbering = Numbering(mix.numbered)
    return [
        Origin(**asdict(numbering[code >> 1]), start=start, end=end)
        for code, start, end in found
        if code != _PADDING
    ]


def _entries_of(finished: FinishedOutput, shard: ShardEntry) -> Iterator[Array]:
    """Raise an error at the end if the file is damaged."""
    if not shard.origins or not finished.manifest.mix:
        return
    dtype, checksum = entry_type(code_type(finished.manifest.mix)), Checksum()
    place = finished.store.place_of(shard.origins.name)
    with reading(place), finished.store.open(shard.origins.name) as file:
        while data := file.read(_ENTRIES_AT_ONCE * dtype.itemsize):
            checksum.add(data)
            yield np.frombuffer(data, dtype)
    if str(checksum) != shard.origins.checksum:
        raise has_changed(place)
