"""The stretches of input that can be read by themselves: files, streams and row groups."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

from tokenize_corpus.core.errors import InputError
from tokenize_corpus.core.settings import UTF8
from tokenize_corpus.sources.blocks import Blocks, blocks_of_strings, read_blocks
from tokenize_corpus.sources.finding.inputs import Input
from tokenize_corpus.sources.options import ReadOptions
from tokenize_corpus.sources.read_ahead import ReadAhead, spool_share
from tokenize_corpus.sources.readers.hub_datasets import dataset_texts
from tokenize_corpus.sources.readers.json_lines import JsonLines
from tokenize_corpus.sources.readers.parquet import ParquetInput
from tokenize_corpus.sources.readers.syntax import TEXT_SYNTAXES, Syntax, Values
from tokenize_corpus.sources.stored_files import StoredFile


@dataclass
class Segment:
    input_index: int
    number: int
    syntax: Syntax
    # A file is read by ranges. Blocks are cut as they come.
    content: StoredFile | Blocks | InputError
    # Whether making its blocks is work that is worth a thread.
    packed: bool = False
    # Its place among the input's own bytes. A stream has no end that is known.
    stored_start: int = 0
    stored_end: int = 0
    rows_before: int = 0


def segments_of(
    inputs: Sequence[Input], options: ReadOptions, first_input: int, first_number: int
) -> Iterator[Segment]:
    for index in range(first_input, len(inputs)):
        source, file = inputs[index], inputs[index].file
        if source.format == "strings":
            yield Segment(index, 0, Values(options), blocks_of_strings(source.strings))
        elif source.format == "dataset":
            texts = dataset_texts(source.name, options.text_field)
            yield Segment(index, 0, Values(options), blocks_of_strings(texts))
        elif source.format == "parquet" and file:
            skipped = first_number if index == first_input else 0
            yield from _row_groups(index, source.name, file, options, skipped)
        else:
            yield Segment(
                index,
                0,
                _syntax_of(source, options),
                file if file and _is_plain(source, options) else read_blocks(source),
                packed=bool(file and source.compression),
                stored_end=file.size if file else 0,
            )


def is_cut_by_ranges(source: Input, options: ReadOptions) -> bool:
    is_text = source.format in ("text", "jsonl")
    return is_text and _is_plain(source, options) and _syntax_of(source, options).has_cuts


def _is_plain(source: Input, options: ReadOptions) -> bool:
    return not source.compression and options.encoding == UTF8


def _syntax_of(source: Input, options: ReadOptions) -> Syntax:
    return (JsonLines if source.format == "jsonl" else TEXT_SYNTAXES[options.record])(options)


def _row_groups(
    index: int, name: str, file: StoredFile, options: ReadOptions, first: int
) -> Iterator[Segment]:
    try:
        parquet = ParquetInput(name, file, options)
    except InputError as error:
        yield Segment(index, first, Values(options), error)
        return
    if not parquet.first_row(parquet.group_count):
        yield Segment(index, 0, Values(options), blocks_of_strings([]), stored_end=file.size)
        return
    for number in range(first, parquet.group_count):
        start, end = (parquet.stored_before(parquet.first_row(n)) for n in (number, number + 1))
        blocks, before = parquet.blocks(number), parquet.first_row(number)
        yield Segment(index, number, Values(options), blocks, True, start, end, before)


def unpacked_ahead(segments: Iterator[Segment], count: int) -> Generator[Segment, None, None]:
    """The same segments. While one is in use, up to `count` of them are being unpacked."""
    upcoming: deque[tuple[Segment, ReadAhead | None]] = deque()
    share = None
    try:
        while True:
            while len(upcoming) < count and (segment := next(segments, None)):
                reader = None
                if segment.packed and isinstance(segment.content, Generator):
                    share = spool_share(count) if share is None else share
                    reader = ReadAhead(segment.content, share if upcoming else 0)
                    segment.content = reader.blocks()
                upcoming.append((segment, reader))
            if not upcoming:
                return
            segment, reader = upcoming[0]
            yield segment
            if reader:
                reader.close()
            upcoming.popleft()
    finally:
        for _, reader in upcoming:
            if reader:
                reader.close()
