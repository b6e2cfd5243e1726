"""Arrow's record batches: from a file in either Arrow format, or from a Hugging Face dataset."""

import mmap
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

import pyarrow as pa

from tokenize_corpus.inputs.batches import ByteBlock, ByteBlocks
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input, Segment
from tokenize_corpus.inputs.readers.columnar import (
    FEW_ROWS,
    Columns,
    KeptColumns,
    opened_for_pyarrow,
)
from tokenize_corpus.inputs.readers.strings import Values
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.remote import cause_of

_FILE_MAGIC = b"ARROW1"
_READ_AHEAD = 8 << 20


def segments(source: Input, options: ReadOptions, first: int) -> Iterator[Segment]:
    """The stream format has no index of its batches, so each file is one segment."""

    def blocks() -> ByteBlocks:
        with opened_for_pyarrow(source, _READ_AHEAD) as file:
            arrow = _ArrowFile(source, file, options)
            for batch, stored in arrow.slices(arrow.columns.text):
                yield ByteBlock(arrow.columns.records_in(batch), stored)

    yield Segment(Values(options), blocks(), packed=True, stored_end=source.size)


def field_reader(source: Input, options: ReadOptions, row: int) -> KeptColumns:
    def batches() -> Generator[Any]:
        with opened_for_pyarrow(source, _READ_AHEAD) as file:
            arrow = _ArrowFile(source, file, options)
            for batch, _ in arrow.slices(arrow.columns.kept) if arrow.columns.kept else ():
                yield arrow.columns.kept_in(batch)

    return KeptColumns(options.keep_fields, batches(), row)


class _ArrowFile:
    def __init__(self, source: Input, file: BinaryIO, options: ReadOptions) -> None:
        assert source.file
        self._stored, self._file, self._map = source.file, file, None
        # One batch may be the whole file. In a map, only the pages in use take memory.
        with suppress(OSError, ValueError):
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._bytes = pa.BufferReader(self._map) if self._map else file
        self._has_index = self._bytes.read(len(_FILE_MAGIC)) == _FILE_MAGIC
        self._bytes.seek(0)
        opener = pa.ipc.open_file if self._has_index else pa.ipc.open_stream
        self._reader = opener(self._bytes, options=pa.ipc.IpcReadOptions(use_threads=False))
        self.columns = Columns(source.name, self._reader.schema, options)

    def slices(self, fields: Sequence[str]) -> Iterator[tuple[Any, int]]:
        """Yield small batches whose `fields` are sound, each with the stored bytes then done."""
        start = 0
        for batch, end in self._batches():
            batch.validate()
            row = 0
            # pyarrow trusts a file's offsets.
            for part in self.columns.slices(batch, fields, validate=True):
                row += len(part)
                yield part, start + (end - start) * row // len(batch)
                if self._map:
                    self._map.madvise(mmap.MADV_DONTNEED)
                    # To read from the map of a file that has shrunk would kill the process.
                    self._stored.check_unchanged(self._file)
            start = end

    def _batches(self) -> Iterator[tuple[Any, int]]:
        if not self._has_index:
            return ((batch, self._bytes.tell()) for batch in self._reader)
        count, size = self._reader.num_record_batches, self._stored.size
        return ((self._reader.get_batch(n), size * (n + 1) // count) for n in range(count))


def dataset_segments(source: Input, options: ReadOptions, first: int) -> Iterator[Segment]:
    yield Segment(Values(options), _dataset_blocks(source.name, options))


def _dataset_blocks(address: str, options: ReadOptions) -> ByteBlocks:
    """Stream dataset:NAME[:CONFIG[:SPLIT]]. The library cannot stream splits joined by `+`."""
    name, config, splits = [*address.split(":", 3), "", ""][1:4]
    stored = 0
    try:
        import datasets

        opened = [
            datasets.load_dataset(name, config or None, split=split.strip(), streaming=True)
            for split in (splits or "train").split("+")
        ]
        for dataset in opened:
            for table in dataset.with_format("arrow").iter(FEW_ROWS):
                columns = Columns(address, table.schema, options)
                data = b"".join(map(columns.records_in, table.to_batches()))
                stored += len(data)
                yield ByteBlock(data, stored)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Its errors, and those of what it calls, have no one base.
        raise InputError(
            f"cannot read {address}: {cause_of(error)}. Check it against dataset:NAME:CONFIG:SPLIT."
        ) from error
