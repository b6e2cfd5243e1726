"""Best-fit decreasing: packs documents into padded rows, and cuts only those longer than a row."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tokenize_corpus.commands.mix.documents import Array, bounds_of, ids_at, numbered_parts
from tokenize_corpus.commands.mix.hashes import seeded_hashes
from tokenize_corpus.formats.packing import document_start_fields
from tokenize_corpus.rows import Rows


class PackedRows(NamedTuple):
    block: Rows
    # The tokens of each row before its padding.
    real_lengths: Array
    # Where each document or part starts in its row, and where each row's starts begin among those.
    starts: Array
    start_bounds: Array

    def columns(self) -> dict[str, Any]:
        """Return the columns of `best_fit_fields`."""
        starts = Rows(self.starts, np.diff(self.start_bounds))
        return {"document_starts": starts, "length": self.real_lengths}


def best_fit_fields() -> list[Any]:
    import pyarrow as pa

    return [*document_start_fields(), pa.field("length", pa.int32())]


def pack_best_fit(block: Rows, size: int, pad_id: int, seed: Sequence[object] | None) -> PackedRows:
    """Pack documents that hold at least one token among them. A row keeps theirs in order.

    The rows are shuffled by `seed`, or without one, come in the order of their first documents.
    """
    document, number = numbered_parts(-(-block.lengths // size))
    lengths = np.minimum(block.lengths[document] - number * size, size)
    rows = _rows_of(lengths, size)
    _, first_parts = np.unique(rows, return_index=True)
    keys = first_parts if seed is None else seeded_hashes(seed, first_parts)
    rows = keys.argsort(kind="stable").argsort()[rows]
    order, start_bounds = rows.argsort(kind="stable"), bounds_of(np.bincount(rows))
    bounds = bounds_of(lengths[order])
    real_lengths = np.diff(bounds[start_bounds]).astype(np.int32)
    ids = np.full((len(keys), size), pad_id, block.ids.dtype)
    ids[np.arange(size, dtype=np.int32) < real_lengths[:, None]] = ids_at(
        Rows(block.ids, lengths), order
    )
    starts = (bounds[:-1] - bounds[start_bounds][rows[order]]).astype(np.int32)
    packed = Rows(ids.ravel(), np.full(len(keys), size))
    return PackedRows(packed, real_lengths, starts, start_bounds)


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
