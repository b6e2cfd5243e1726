"""Shards of packed rows. No row reaches from one shard into the next."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.packing import Packer, Packing, document_start_fields
from tokenize_corpus.formats.parquet import ParquetFormat
from tokenize_corpus.formats.shards import Files, ShardWriter
from tokenize_corpus.rows import Counts, Rows
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.storage.manifest import PackingCounts
from tokenize_corpus.storage.receipts import Written


def shard_writer(
    files: Files,
    chosen: Format,
    packing: Packing | None,
    unknown_id: int | None,
    *,
    keep_empty: bool,
    further_fields: Callable[[], list[Any]] | None,
    workers: int = 1,
) -> ShardWriter:
    """Return a writer that packs the rows if there is a `packing`. Only Parquet has fields."""
    if isinstance(chosen, ParquetFormat):
        fields = further_fields or (document_start_fields if packing else list)
        # Encoding Parquet takes about a third as long as tokenizing.
        chosen = ParquetFormat(fields, threads=0 if workers == 1 else -(-workers // 3))
    if not packing:
        return ShardWriter(files, chosen, keep_empty=keep_empty)
    return PackedShardWriter(files, chosen, packing, unknown_id, keep_empty=keep_empty)


class PackedShardWriter(ShardWriter):
    def __init__(
        self,
        files: Files,
        output_format: Format,
        packing: Packing,
        unknown_id: int | None,
        *,
        keep_empty: bool,
    ) -> None:
        super().__init__(files, output_format, keep_empty=keep_empty)
        assert output_format.dtype
        marks_starts = isinstance(output_format, ParquetFormat)
        self._packer = Packer(packing, output_format.dtype, marks_starts=marks_starts)
        self._packing = packing
        self._unknown_id = unknown_id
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

    def _write_rows(self, rows: Rows) -> None:
        unknown = 0 if self._unknown_id is None else int((rows.ids == self._unknown_id).sum())
        counts = Counts(len(rows), rows.tokens, unknown)
        super().write(self._packer_key, rows, counts)
