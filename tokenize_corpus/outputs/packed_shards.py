"""Shards of packed rows. No row reaches from one shard into the next."""

from typing import Any

from tokenize_corpus.core.tokens import LENGTH_BYTES, Counts, IdArrays
from tokenize_corpus.outputs.base import Format
from tokenize_corpus.outputs.packing import Packer, Packing
from tokenize_corpus.outputs.parquet import ParquetFormat
from tokenize_corpus.outputs.shards import ShardWriter
from tokenize_corpus.storage.destinations import Destination
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.storage.manifest import FileEntry


class PackedShardWriter(ShardWriter):
    def __init__(
        self,
        destination: Destination,
        output_format: Format,
        packing: Packing,
        unknown_id: int | None,
        *,
        keep_empty: bool,
    ) -> None:
        super().__init__(destination, output_format, keep_empty=keep_empty)
        assert output_format.dtype
        marks_starts = isinstance(output_format, ParquetFormat)
        self._packer = Packer(packing, output_format.dtype, marks_starts=marks_starts)
        self._packing = packing
        self._unknown_id = unknown_id
        self._key = 0
        self._short = {"short_rows": 0, "padding_tokens": 0, "dropped_tokens": 0}
        # The begun row at each checkpoint. In the journal, which is read whole, it would not fit.
        self._begun_rows: OutputFile | None = None

    @property
    def can_be_saved(self) -> bool:
        return super().can_be_saved and (self.appendable or not self._packer.begun)

    def packing_counts(self) -> dict[str, int]:
        return {"rows": sum(entry["records"] for entry in self._entries)} | self._short

    def close_before(self, key: int, counts: Counts) -> bool:
        if key != self._key:
            self._end_rows()
            self._key = key
        return super().close_before(key, counts)

    def write(self, key: int, rendered: IdArrays, counts: Counts) -> None:
        self._write_rows(self._packer.add(rendered))

    def finish(self, *, is_whole_output: bool = True) -> list[FileEntry]:
        self._end_rows()
        if self._begun_rows:
            self._begun_rows.finish()
        return super().finish(is_whole_output=is_whole_output)

    def save(self) -> dict[str, Any]:
        if begun := self._packer.begun:
            self._begun_rows = self._begun_rows or self._destination.open("begun")
            self._begun_rows.write(bytes(begun))
        return super().save() | {"packed": [self._key, len(begun), self._short]}

    def restore(self, saved: list[dict[str, Any]]) -> None:
        super().restore(saved)
        if saved:
            self._key, size, self._short = saved[-1]["packed"]
            if size:
                self._begun_rows = self._destination.open("begun")
                self._packer.begun += b"".join(self._begun_rows.last_bytes(size))

    def _end_rows(self) -> None:
        if tokens := self._packer.begun_tokens:
            self._short["short_rows"] += 1
            if self._packing.tail == "pad":
                self._short["padding_tokens"] += self._packing.size - tokens
            elif self._packing.tail == "drop":
                self._short["dropped_tokens"] += tokens
            self._write_rows(self._packer.end())

    def _write_rows(self, rows: IdArrays) -> None:
        import numpy as np

        ids = np.frombuffer(rows.ids, self._format.dtype)
        unknown = 0 if self._unknown_id is None else int(np.count_nonzero(ids == self._unknown_id))
        super().write(self._key, rows, Counts(len(rows.lengths) // LENGTH_BYTES, len(ids), unknown))
