"""Rows of token ids: what an engine makes, a format writes and reads back, and a mix rearranges."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from tokenize_corpus.util.lazy import np, pa
from tokenize_corpus.util.sums import Summable

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"

ID_BYTES = LENGTH_BYTES = 4
ID_WIDTHS = {"uint8": 1, "uint16": 2, "int32": 4, "uint32": 4, "int64": 8}


@dataclass(frozen=True)
class Counts(Summable):
    """What was written, BOS and EOS included, and what `skip_empty` left out."""

    records: int = 0
    tokens: int = 0
    unknown_tokens: int = 0
    skipped_records: int = 0
    # It is counted only for conversations.
    trained_tokens: int = 0

    @property
    def records_read(self) -> int:
        return self.records + self.skipped_records


class Rows:
    """Rows of ids, which move as whole arrays and are never changed in place.

    `ids` has the ids of all rows back to back, and `lengths` the number in each row. `mask` has a
    bool for each id, which is true where the model is trained on it. None means all of them.
    Each of `columns` has a value for each row. A column is a NumPy array, an Arrow array, or
    another `Rows` if its values are lists of integers. A format writes only the columns it knows.

    Rows made by `from_bytes` need NumPy only once an array is asked for.
    """

    def __init__(
        self,
        ids: Array,
        lengths: Array,
        mask: "Array | None" = None,
        columns: Mapping[str, Any] | None = None,
    ) -> None:
        self._ids: Any = ids
        self._lengths: Any = lengths
        # The type of the ids while they are plain bytes, and None if they are an array.
        self._bytes_type: str | None = None
        self.mask = mask
        self.columns = dict(columns or {})

    @classmethod
    def from_bytes(cls, ids: Any, lengths: Any, dtype: str) -> "Rows":
        """`ids` has the bytes of integers of this `dtype`, and `lengths` those of int32."""
        rows = cls(ids, lengths)
        rows._bytes_type = dtype
        return rows

    @staticmethod
    def joined(batches: Sequence["Rows"]) -> "Rows":
        """Join one or more batches that have the same columns."""
        if len(batches) == 1:
            return batches[0]
        is_masked = any(rows.mask is not None for rows in batches)
        return Rows(
            np.concatenate([rows.ids for rows in batches]),
            np.concatenate([rows.lengths for rows in batches]),
            np.concatenate([rows.trained for rows in batches]) if is_masked else None,
            {name: _joined([r.columns[name] for r in batches]) for name in batches[0].columns},
        )

    def __len__(self) -> int:
        return len(self._lengths) // LENGTH_BYTES if self._bytes_type else len(self._lengths)

    @property
    def tokens(self) -> int:
        return len(self._ids) // ID_WIDTHS[self._bytes_type] if self._bytes_type else len(self._ids)

    @property
    def ids(self) -> Array:
        return np.frombuffer(self._ids, self._bytes_type) if self._bytes_type else self._ids

    @cached_property
    def lengths(self) -> Array:
        """These are int64, whatever they were given as."""
        given = np.frombuffer(self._lengths, np.int32) if self._bytes_type else self._lengths
        return np.asarray(given, np.int64)

    @cached_property
    def offsets(self) -> Array:
        """Where each row starts among the ids, and then where the last one ends."""
        return offsets_of(self.lengths)

    @property
    def trained(self) -> Array:
        """The mask, or for rows without one, a mask that is true everywhere."""
        return np.ones(self.tokens, bool) if self.mask is None else self.mask

    def id_bytes(self, dtype: str | None = None) -> Any:
        """Return the ids as bytes of `dtype`, which they must fit, or else of their own type."""
        if self._bytes_type and dtype in (None, self._bytes_type):
            return self._ids
        return self.ids.astype(dtype or self.ids.dtype, copy=False).tobytes()

    def length_bytes(self) -> bytes:
        """Return the lengths as the bytes of int32."""
        return bytes(self._lengths) if self._bytes_type else self.lengths.astype("<i4").tobytes()

    def with_id_bytes(self, data: Any) -> "Rows":
        """Return these rows with `data` in the place of `id_bytes()`."""
        rows = copy(self)
        rows._ids, rows._lengths = data, self.length_bytes()
        rows._bytes_type = self._bytes_type or self.ids.dtype.name
        return rows

    def with_mask(self, mask: "Array | None") -> "Rows":
        rows = copy(self)
        rows.mask = mask
        return rows

    def with_columns(self, columns: Mapping[str, Any]) -> "Rows":
        """Return these rows with further columns, which replace any of the same names."""
        rows = copy(self)
        rows.columns = {**self.columns, **columns}
        return rows

    def astype(self, dtype: Any) -> "Rows":
        return Rows(self.ids.astype(dtype, copy=False), self.lengths, self.mask, self.columns)

    def __getitem__(self, rows: slice) -> "Rows":
        """Return consecutive rows, without copying them."""
        chosen = range(len(self))[rows]
        start, stop = chosen.start, max(chosen.start, chosen.stop)
        tokens = slice(self.offsets[start], self.offsets[stop])
        return Rows(
            self.ids[tokens],
            self.lengths[start:stop],
            None if self.mask is None else self.mask[tokens],
            {name: column[start:stop] for name, column in self.columns.items()},
        )

    def cut(self, positions: "Sequence[int] | Array") -> list["Rows"]:
        """Return the rows before, between and after these positions, without copying them."""
        return [self[start:stop] for start, stop in pairwise([0, *positions, len(self)])]

    def take(self, positions: Array) -> "Rows":
        """Return the rows at these positions, in that order."""
        return Rows(
            _taken(self.ids, self.offsets, positions),
            self.lengths.take(positions),
            None if self.mask is None else _taken(self.mask, self.offsets, positions),
            {name: column.take(positions) for name, column in self.columns.items()},
        )

    def where(self, is_taken: Array) -> "Rows":
        return self if is_taken.all() else self.take(is_taken.nonzero()[0])


def offsets_of(lengths: Array) -> Array:
    """Return where each row starts, and then where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(dtype=np.int64, out=offsets[1:])
    return offsets


def _joined(columns: list[Any]) -> Any:
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns)
    if isinstance(columns[0], Rows):
        return Rows.joined(columns)
    return pa.concat_arrays(columns)


def _taken(values: Array, offsets: Array, positions: Array) -> Array:
    """Arrow copies a row with one `memcpy`, where NumPy would need an index for each value."""
    width, chosen = values.itemsize, np.ascontiguousarray(positions, np.int64)
    buffers = [None, pa.py_buffer(offsets * width), pa.py_buffer(values)]
    rows = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
    taken = rows.take(pa.Array.from_buffers(pa.int64(), len(chosen), [None, pa.py_buffer(chosen)]))
    return np.frombuffer(taken.buffers()[2], values.dtype, taken.total_values_length // width)


def first_difference(found: Iterable[Rows], right: Iterable[Rows]) -> int | None:
    """Return the number of the first row that differs or is missing, however both are batched."""
    sides, done = (filter(len, found), filter(len, right)), 0
    first, second = (next(side, None) for side in sides)
    while first and second:
        count = min(len(first), len(second))
        if not _equal(first[:count], second[:count]):
            pairs = ((first[n : n + 1], second[n : n + 1]) for n in range(count))
            return done + next(n for n, pair in enumerate(pairs) if not _equal(*pair))
        first = first[count:] or next(sides[0], None)
        second = second[count:] or next(sides[1], None)
        done += count
    return done if first or second else None


def _equal(first: Any, second: Any) -> bool:
    """Compare two arrays, or two `Rows` with the columns that both have."""
    if not isinstance(first, Rows):
        return bool(
            first.equals(second) if hasattr(first, "equals") else np.array_equal(first, second)
        )
    pairs = [
        (first.lengths, second.lengths),
        (first.ids, second.ids),
        (first.trained, second.trained),
    ]
    pairs += [(first.columns[n], second.columns[n]) for n in first.columns.keys() & second.columns]
    return all(_equal(*pair) for pair in pairs)


class Tokens(Protocol):
    """What an engine makes of a chunk. It is rendered only in the form that is asked for."""

    def counts(self) -> Counts: ...

    def piece_lines(self) -> bytes: ...

    def id_lines(self) -> bytes: ...

    def rows(self, dtype: str = "int32") -> Rows:
        """The caller has chosen a `dtype` in which all ids fit."""

    def kept_records(self) -> list[int]:
        """Return the places in the chunk of the records that `skip_empty` did not drop."""
