"""Records that come as strings: from Python, or from the rows of Parquet and Arrow."""

from collections.abc import Iterator, Mapping, Sequence

from tokenize_corpus.inputs.batches import Batch, BatchBuilder, ByteBlock, ByteBlocks
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input, Segment
from tokenize_corpus.inputs.readers.syntax import Syntax
from tokenize_corpus.util.errors import NoTextError
from tokenize_corpus.util.records import END_OF_TEXT, marked_utf8

# In the syntax Values, this byte starts a value that is no text. The problem and the fix follow.
NOT_TEXT = b"\xfd"
_BLOCK_SIZE = 1 << 16


class Values(Syntax):
    """Each string is one record, whatever it holds."""

    terminator = END_OF_TEXT

    def parse(self, data: bytes, *, checked: bool) -> Batch:
        return self._one_by_one(data) if checked else Batch(data, END_OF_TEXT)

    def _add_checked(self, builder: BatchBuilder, line: int, text: bytes) -> None:
        if text.startswith(NOT_TEXT):
            problem, _, fix = text[1:].decode().rpartition("\0")
            builder.add_bad(line, problem, fix)
        else:
            super()._add_checked(builder, line, text)

    def _invalid(self, line: int, error: UnicodeDecodeError) -> tuple[int, str, str]:
        return line, "invalid UTF-8", "Repair it"


def segments(source: Input, options: ReadOptions, first: int) -> Iterator[Segment]:
    yield Segment(Values(options), _blocks(source, options))


def _blocks(source: Input, options: ReadOptions) -> ByteBlocks:
    data, stored, fields = bytearray(), 0, options.conversation_fields
    for item in source.stream:
        if isinstance(item, str):
            data += marked_utf8(item) + END_OF_TEXT
        elif fields and isinstance(item, Mapping):
            data += value_of(list(map(item.get, fields)), options)
        else:
            data += _no_text(f"found {type(item).__name__}", "Put a string there")
        if len(data) >= _BLOCK_SIZE:
            stored += len(data)
            yield ByteBlock(bytes(data), stored)
            data.clear()
    yield ByteBlock(bytes(data), stored + len(data))


def value_of(fields: Sequence[object], options: ReadOptions) -> bytes:
    """Return the record that these values of the text's fields make, in the syntax Values."""
    try:
        return marked_utf8(options.text_of(fields)) + END_OF_TEXT
    except NoTextError as error:
        return _no_text(*error.args)


def _no_text(problem: str, fix: str) -> bytes:
    return NOT_TEXT + f"{problem}\0{fix}".encode() + END_OF_TEXT
