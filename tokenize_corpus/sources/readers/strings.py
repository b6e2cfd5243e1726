"""Strings that a Python caller hands over. Each is one record."""

from collections.abc import Iterable, Iterator

from tokenize_corpus.core.records import END_OF_TEXT
from tokenize_corpus.sources.batches import marked_utf8
from tokenize_corpus.sources.options import ReadOptions
from tokenize_corpus.sources.readers.base import Block, Blocks, Input, InputFormat, Segment
from tokenize_corpus.sources.readers.syntax import NOT_TEXT, Values

_STRINGS_SIZE = 1 << 16


class StringsInput(InputFormat):
    name = "strings"
    record_noun = "item"

    def segments(
        self, source: Input, index: int, options: ReadOptions, first: int
    ) -> Iterator[Segment]:
        yield Segment(index, 0, Values(options), blocks_of_strings(source.strings))


def blocks_of_strings(strings: Iterable[object]) -> Blocks:
    data = bytearray()
    stored = 0
    for text in strings:
        if isinstance(text, str):
            data += marked_utf8(text)
        else:
            data += NOT_TEXT + f"found {type(text).__name__}".encode()
        data += END_OF_TEXT
        if len(data) >= _STRINGS_SIZE:
            stored += len(data)
            yield Block(bytes(data), stored)
            data.clear()
    yield Block(bytes(data), stored + len(data))
