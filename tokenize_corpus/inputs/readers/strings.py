"""Strings that a Python caller hands over. Each is one record."""

from collections.abc import Iterable, Iterator

from tokenize_corpus.inputs.batches import Block, Blocks, marked_utf8
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input, InputFormat, Segment
from tokenize_corpus.inputs.readers.fields import NoTextError
from tokenize_corpus.inputs.readers.syntax import NOT_TEXT, Values
from tokenize_corpus.util.records import END_OF_TEXT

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
        data += terminated(text)
        if len(data) >= _STRINGS_SIZE:
            stored += len(data)
            yield Block(bytes(data), stored)
            data.clear()
    yield Block(bytes(data), stored + len(data))


def terminated(text: object) -> bytes:
    """Return a value in the syntax Values. Anything but a string becomes a bad record there."""
    if isinstance(text, str):
        return marked_utf8(text) + END_OF_TEXT
    problem = text.args[0] if isinstance(text, NoTextError) else f"found {type(text).__name__}"
    return NOT_TEXT + problem.encode() + END_OF_TEXT
