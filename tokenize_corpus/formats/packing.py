"""Joins records, in order, into rows of one length. No row reaches from one shard into the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.parquet import DOCUMENT_STARTS
from tokenize_corpus.formats.shards import Files, ShardWriter
from tokenize_corpus.options.output import OutputOptions, PackTail
from tokenize_corpus.rows import ID_WIDTHS, Array, Counts, Rows
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.storage.manifest import PackingCounts, TokenizerEntry
from tokenize_corpus.storage.receipts import Written
from tokenize_corpus.util.lazy import np, pa


@dataclass(frozen=True)
class Packing:
    size: int
    tail: PackTail
    pad_id: int | None = None
    unknown_id: int | None = None


def packing_of(settings: OutputOptions, tokenizer: TokenizerEntry) -> Packing | None:
    if not settings.pack:
        return None
    pad_id = tokenizer.added_tokens.get(settings.pad_token or "")
    return Packing(settings.pack, settings.pack_tail or "keep", pad_id, tokenizer.unknown_id)


def shard_writer(
    files: Files,
    chosen: Format,
    packing: Packing | None,
    *,
    keep_empty: bool,
    further_fields: Callable[[], list[Any]] | None,
    workers: int = 1,
) -> ShardWriter:
    """Return a writer that packs the rows if there is a `packing`."""
    fields = further_fields or (document_start_fields if packing else list)
    chosen = chosen.with_columns(fields, workers)
    if not packing:
        return ShardWriter(files, chosen, keep_empty=keep_empty)
    return PackedShardWriter(files, chosen, packing, keep_empty=keep_empty)


def document_start_fields() -> list[Any]:
    return [pa.field(DOCUMENT_STARTS, pa.list_(pa.int32()))]


class Packer:
    """With `marks_starts`, rows come with a column that says where records start in them."""

    def __init__(self, packing: Packing, dtype: str, *, marks_starts: bool = False) -> None:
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
        assert records.mask is None  # Conversations must not be cut.
        if self._marks_starts:
            starts = self.begun_tokens + records.offsets[:-1][records.lengths > 0]
            self._starts = np.concatenate((self._starts, starts))
        self.begun += records.id_bytes(self._dtype)
        return self._take(self.begun_tokens // self._packing.size, self._packing.size)

    def end(self) -> Rows:
        """End a shard. Return its short last row, kept or padded, or no row if it is dropped."""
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
        with memoryview(self.begun) as view:
            ids = bytes(view[: rows * length * self._width])
        del self.begun[: len(ids)]
        packed = Rows.from_bytes(ids, np.full(rows, length, np.int32).tobytes(), self._dtype)
        if not self._marks_starts:
            return packed
        offsets = self._starts.searchsorted(np.arange(rows + 1) * length)
        taken, rest = np.split(self._starts, offsets[-1:])
        self._starts = rest - rows * length
        return packed.with_columns({DOCUMENT_STARTS: Rows(taken % length, np.diff(offsets))})


class PackedShardWriter(ShardWriter):
    def __init__(self, files: Files, chosen: Format, packing: Packing, *, keep_empty: bool) -> None:
        super().__init__(files, chosen, keep_empty=keep_empty)
        assert chosen.dtype
        self._packer = Packer(packing, chosen.dtype, marks_starts=chosen.holds_columns)
        self._packing = packing
        self._packer_key = 0
        self._counts = PackingCounts()
        # It gets the begun row at each checkpoint, since a receipt is no place for so many ids.
        self._begun_rows: OutputFile | None = None

    @property
    def is_between_shards(self) -> bool:
        return super().is_between_shards and not self._packer.begun

    def close_before(self, key: int, counts: Counts) -> bool:
        if key != self._packer_key:
            self._end_rows()
            self._packer_key = key
        return super().close_before(key, counts)

    def write(self, key: int, rendered: Rows, counts: Counts) -> None:
        self._write_rows(self._packer.add(rendered))

    def finish(self) -> Written:
        self._end_rows()
        return super().finish()

    def save(self) -> Written:
        written = super().save()
        written.packing, written.packer_key = replace(self._counts), self._packer_key
        if begun := self._packer.begun:
            self._begun_rows = self._begun_rows or self._files.create("begun")
            self._begun_rows.write(bytes(begun))
            written.begun, written.begun_bytes = self._begun_rows.start_sync(), len(begun)
        return written

    def restore(self, saved: Sequence[Written]) -> None:
        super().restore(saved)
        last = saved[-1]
        self._packer_key, self._counts = last.packer_key, last.packing or PackingCounts()
        if last.begun:
            self._begun_rows = self._files.reopen(last.begun)
            self._packer.begun += b"".join(self._begun_rows.last_bytes(last.begun_bytes))

    def _end_rows(self) -> None:
        if tokens := self._packer.begun_tokens:
            self._counts.short_rows += 1
            if self._packing.tail == "pad":
                self._counts.padding_tokens += self._packing.size - tokens
            elif self._packing.tail == "drop":
                self._counts.dropped_tokens += tokens
            self._write_rows(self._packer.end())
            self._origins.clear()  # If any still wait, their shard was only this dropped row.

    def _write_rows(self, rows: Rows) -> None:
        unknown_id = self._packing.unknown_id
        unknown = 0 if unknown_id is None else int((rows.ids == unknown_id).sum())
        super().write(self._packer_key, rows, Counts(len(rows), rows.tokens, unknown))
