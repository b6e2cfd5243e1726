"""Best-fit decreasing: packs documents into rows, and cuts only those longer than a row."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tokenize_corpus.commands.mix.hashes import seeded_hashes
from tokenize_corpus.commands.mix.lengths import numbered_parts
from tokenize_corpus.formats.packing import document_start_fields
from tokenize_corpus.formats.parquet import DOCUMENT_STARTS, SEQUENCE_LENGTHS
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.options.settings import Settings
from tokenize_corpus.rows import Array, Rows, offsets_of
from tokenize_corpus.util.lazy import pa


class Packed(NamedTuple):
    # The documents, or the parts of those that are longer than a row, in their new order.
    parts: Rows
    # How many of them each row has.
    counts: Array

    @property
    def row_offsets(self) -> Array:
        return self.parts.offsets.take(offsets_of(self.counts))

    def unpadded(self) -> Rows:
        """Return the rows with the lengths of their documents, as fine-tuners take them."""
        parts = self.parts
        columns = {SEQUENCE_LENGTHS: Rows(parts.lengths.astype(np.int32), self.counts)}
        return Rows(parts.ids, np.diff(self.row_offsets), parts.mask, columns)

    def padded(self, size: int, pad_id: int, *, has_mask: bool = False) -> Rows:
        """Return rows of `size` ids, with the columns that say where their documents are."""
        rows = self.unpadded()
        lengths = rows.lengths.astype(np.int32)
        is_real = (np.arange(size, dtype=np.int32) < lengths[:, None]).ravel()
        ids, mask = np.full(len(is_real), pad_id, rows.ids.dtype), None
        ids[is_real] = rows.ids
        if has_mask:
            mask = is_real.copy()
            mask[is_real] = rows.trained
        starts = self.parts.offsets[:-1] - rows.offsets[:-1].repeat(self.counts)
        columns = {DOCUMENT_STARTS: Rows(starts.astype(np.int32), self.counts), "length": lengths}
        return Rows(ids, np.full(len(rows), size), mask, rows.columns | columns)


def is_padded(settings: Settings) -> bool:
    """Parquet rows of conversations need no padding, since fine-tuners take them as they are."""
    return not (settings.chat and FORMATS[settings.format].holds_columns)


def best_fit_fields(settings: Settings) -> list[Any]:
    if is_padded(settings):
        return [*document_start_fields(), pa.field("length", pa.int32())]
    return [pa.field(SEQUENCE_LENGTHS, pa.list_(pa.int32()))]


def pack_best_fit(documents: Rows, size: int, seed: Sequence[object] | None) -> Packed:
    """Pack documents that hold at least one token among them. A row keeps theirs in order.

    The rows are shuffled by `seed`, or without one, come in the order of their first documents.
    """
    document, number = numbered_parts(-(-documents.lengths // size))
    lengths = np.minimum(documents.lengths[document] - number * size, size)
    codes = documents.columns["document"][document].astype(np.int64) | (number > 0)
    parts = Rows(documents.ids, lengths, documents.mask, {"document": codes})
    rows = _rows_of(lengths, size)
    _, first_parts = np.unique(rows, return_index=True)
    keys = first_parts if seed is None else seeded_hashes(seed, first_parts)
    rows = keys.argsort(kind="stable").argsort()[rows]
    return Packed(parts.take(rows.argsort(kind="stable")), np.bincount(rows))


def _rows_of(lengths: Array, size: int) -> Array:
    """Return the row of each item. From the longest on, each goes where it leaves the least room.

    Items of one length are placed together, in a run of rows that have the same room. So the loop
    runs a few times for each distinct length, and not for each item.
    """
    # Each run is the room in its rows, the first of them, and their number.
    runs = [(size, 0, len(lengths))]
    # Each step is a first row, a number of rows, and the number of items that each of them gets.
    steps = []
    distinct, counts = (values[::-1].tolist() for values in np.unique(lengths, return_counts=True))
    for length, count in zip(distinct, counts, strict=True):
        while count:
            room, first, rows = runs.pop(bisect_left(runs, (length,)))
            each = min(room // length, count)
            used = min(rows, count // each)
            steps.append((first, used, each))
            count -= used * each
            for run in ((room - each * length, first, used), (room, first + used, rows - used)):
                if run[0] and run[2]:
                    insort(runs, run)
    firsts, row_counts, items_each = np.array(steps).T
    step, offset = numbered_parts(row_counts)
    placed = np.empty(len(lengths), np.int64)
    placed[(-lengths).argsort(kind="stable")] = (firsts[step] + offset).repeat(items_each[step])
    return placed
