"""Documents on their way through a mix. They move as whole arrays, never one at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenize_corpus.formats.binary import NARROW_IDS
from tokenize_corpus.rows import Rows

Array = NDArray[Any]

# A shuffled split is sorted by key. `input` is the document's place among the manifest's inputs.
HEADER = np.dtype([("key", "<u8"), ("length", "<u4"), ("input", "<u4")])
# The memory that a document takes while it is sorted, beside its ids: header, offsets and index.
_MEMORY_PER_DOCUMENT = 64


class Documents(NamedTuple):
    ids: Array
    headers: Array

    @property
    def lengths(self) -> Array:
        return self.headers["length"].astype(np.int64)

    @property
    def block(self) -> Rows:
        return Rows(self.ids, self.lengths)

    @property
    def memory(self) -> int:
        return memory_of(len(self.headers), self.ids.nbytes)

    def take(self, positions: Array) -> "Documents":
        return Documents(ids_at(self.block, positions), self.headers.take(positions))

    def where(self, is_taken: Array) -> "Documents":
        return self if is_taken.all() else self.take(np.flatnonzero(is_taken))

    def cut(self, positions: Sequence[int] | Array) -> list["Documents"]:
        """Return the documents before, between and after these positions, without copying."""
        id_cuts = bounds_of(self.lengths)[positions]
        return list(map(Documents, np.split(self.ids, id_cuts), np.split(self.headers, positions)))


def documents_of(block: Rows, input_number: int) -> Documents:
    headers = np.zeros(len(block.lengths), HEADER)
    headers["length"], headers["input"] = block.lengths, input_number
    return Documents(block.ids, headers)


def joined(batches: Sequence[Documents]) -> Documents:
    if len(batches) == 1:
        return batches[0]
    ids, headers = zip(*batches, strict=True)
    return Documents(np.concatenate(ids), np.concatenate(headers))


def id_type(id_bound: int) -> np.dtype[Any]:
    """Return the type that ids have within a mix, whatever its sources and its output have."""
    return np.dtype("<u2" if id_bound <= NARROW_IDS else "<u4")


def memory_of(documents: int, id_bytes: int) -> int:
    return id_bytes + documents * _MEMORY_PER_DOCUMENT


def bounds_of(lengths: Array) -> Array:
    """Return where each row starts, and then where the last one ends."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=bounds[1:])
    return bounds


def numbered_parts(counts: Array) -> tuple[Array, Array]:
    """Given how many parts each item has, return each part's item, and its number within that."""
    items = np.arange(len(counts)).repeat(counts)
    return items, np.arange(len(items)) - bounds_of(counts)[items]


def ids_at(block: Rows, positions: Array) -> Array:
    """Return the ids of the rows at these positions, back to back.

    Arrow copies a row with one `memcpy`, where numpy would need an index for each id.
    """
    import pyarrow as pa

    ids, chosen = block.ids, positions.astype(np.int64, copy=False)
    buffers = [None, pa.py_buffer(bounds_of(block.lengths) * ids.itemsize), pa.py_buffer(ids)]
    rows = pa.Array.from_buffers(pa.large_binary(), len(block.lengths), buffers)
    taken = rows.take(pa.Array.from_buffers(pa.int64(), len(chosen), [None, pa.py_buffer(chosen)]))
    return np.frombuffer(taken.buffers()[2], ids.dtype, taken.total_values_length // ids.itemsize)
