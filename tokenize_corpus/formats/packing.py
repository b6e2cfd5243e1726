"""Joins records, in order, into rows of one length."""

from dataclasses import dataclass
from typing import Any

from tokenize_corpus.options.output import OutputOptions, PackTail
from tokenize_corpus.rows import ID_WIDTHS, Array, Rows
from tokenize_corpus.storage.manifest import TokenizerEntry


@dataclass(frozen=True)
class Packing:
    size: int
    tail: PackTail
    pad_id: int | None = None


def packing_of(settings: OutputOptions, tokenizer: TokenizerEntry) -> Packing | None:
    pad_id = tokenizer.added_tokens.get(settings.pad_token or "")
    return Packing(settings.pack, settings.pack_tail or "keep", pad_id) if settings.pack else None


def document_start_fields() -> list[Any]:
    import pyarrow as pa

    return [pa.field("document_starts", pa.list_(pa.int32()))]


class Packer:
    """With `marks_starts`, rows come with a column that says where records start in them."""

    def __init__(self, packing: Packing, dtype: str, *, marks_starts: bool = False) -> None:
        import numpy as np

        self._packing = packing
        self._dtype = dtype
        self._width = ID_WIDTHS[dtype]
        self._marks_starts = marks_starts
        # The ids of the row that is not full yet, and the places in it where records start.
        self.begun = bytearray()
        self._starts: Array = np.empty(0, np.int64)

    @property
    def begun_tokens(self) -> int:
        return len(self.begun) // self._width

    def add(self, records: Rows) -> Rows:
        """Add some records, and return the rows that they fill."""
        import numpy as np

        if self._marks_starts:
            starts = self.begun_tokens + records.offsets[:-1][records.lengths > 0]
            self._starts = np.concatenate((self._starts, starts))
        self.begun += records.id_bytes(self._dtype)
        return self._take(self.begun_tokens // self._packing.size, self._packing.size)

    def end(self) -> Rows:
        """End a shard. Return its short last row, kept or padded, or no row if it is dropped."""
        import numpy as np

        size, tail = self._packing.size, self._packing.tail
        if not self.begun or tail == "drop":
            self.begun.clear()
            self._starts = self._starts[:0]
            return self._take(0, size)
        if tail == "pad":
            padding = np.full(size - self.begun_tokens, self._packing.pad_id, self._dtype)
            self.begun += padding.tobytes()
        return self._take(1, self.begun_tokens)

    def _take(self, rows: int, length: int) -> Rows:
        import numpy as np

        with memoryview(self.begun) as view:
            ids = bytes(view[: rows * length * self._width])
        del self.begun[: len(ids)]
        packed = Rows.from_bytes(ids, np.full(rows, length, np.int32).tobytes(), self._dtype)
        if not self._marks_starts:
            return packed
        offsets = self._starts.searchsorted(np.arange(rows + 1) * length)
        taken, rest = np.split(self._starts, offsets[-1:])
        self._starts = rest - rows * length
        return packed.with_columns({"document_starts": Rows(taken % length, np.diff(offsets))})
