"""A JSON file that is one array of objects. It is read whole, and turned into JSON Lines."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from tokenize_corpus.inputs.batches import ByteBlock, ByteBlocks
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input, Segment
from tokenize_corpus.inputs.readers.json_lines import JsonLines, JsonLinesInput, is_one_array
from tokenize_corpus.inputs.readers.syntax import Syntax
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.sizes import format_size

LARGEST_ARRAY = 256_000_000

_BLOCK_SIZE = 1 << 20
_SPACE = re.compile(r"[ \t\r\n]*")
_SEPARATOR = re.compile(r"[ \t\r\n]*([,\]])[ \t\r\n]*")
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")


class JsonArrayInput(JsonLinesInput):
    name = "json"
    suffixes = (".json",)
    record_noun = "item"

    def syntax(self, options: ReadOptions) -> Syntax:
        return JsonArray(options)

    def segments(
        self, source: Input, index: int, options: ReadOptions, first: int
    ) -> Iterator[Segment]:
        if source.file and source.file.size > LARGEST_ARRAY:
            yield Segment(index, 0, self.syntax(options), _too_large(source.name))
        else:
            yield from super().segments(source, index, options, first)

    def has_ranges(self, source: Input, options: ReadOptions) -> bool:
        return False


class JsonArray(JsonLines):
    def opened(self, name: str, blocks: ByteBlocks) -> tuple[Syntax, ByteBlocks]:
        return self, _as_lines(name, blocks)

    def check_start(self, data: bytes, head: bytes) -> None:
        return


def starts_an_array(head: bytes) -> bool:
    """Judge a file's first bytes, which may be in UTF-16 or UTF-32."""
    return is_one_array(head.replace(b"\0", b"").lstrip(BOM_UTF8 + b"\xfe\xff"))


def _as_lines(name: str, blocks: ByteBlocks) -> ByteBlocks:
    whole, stored = bytearray(), 0
    for block in blocks:
        whole += block.data
        stored = block.stored
        if len(whole) > LARGEST_ARRAY:
            raise _too_large(name)
    # As Latin-1 a byte takes a byte, and invalid UTF-8 is left for its own item to report.
    text = whole.removeprefix(BOM_UTF8).decode("latin-1")
    whole.clear()
    try:
        for start, end in _items(text):
            whole += text[start:end].encode("latin-1").translate(_ON_ONE_LINE) + b"\n"
            if len(whole) >= _BLOCK_SIZE:
                yield ByteBlock(bytes(whole), stored * end // len(text))
                whole.clear()
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(
            f"{name}, line {error.lineno}: not one JSON array ({cause} at byte {error.colno}). "
            "Repair it, or if it has an object a line, pass --input-format jsonl."
        ) from None
    except RecursionError:
        raise InputError(f"{name}: the JSON is nested too deeply. Repair it.") from None
    yield ByteBlock(bytes(whole), stored)


def _items(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each item. A file with nothing in it has none."""
    # Only the items' ends matter here, and int() would refuse a very long number.
    decoder = json.JSONDecoder(parse_int=len)
    if (place := _after_space(text, 0)) == len(text):
        return
    if text[place] != "[":
        raise json.JSONDecodeError("Expecting [", text, place)
    place = _after_space(text, place + 1)
    if text.startswith("]", place):
        place = _after_space(text, place + 1)
    else:
        mark = ","
        while mark == ",":
            _, end = decoder.raw_decode(text, place)
            yield place, end
            if not (separator := _SEPARATOR.match(text, end)):
                raise json.JSONDecodeError("Expecting , or ]", text, _after_space(text, end))
            mark, place = separator[1], separator.end()
    if place < len(text):
        raise json.JSONDecodeError("Extra data", text, place)


def _after_space(text: str, place: int) -> int:
    return next(_SPACE.finditer(text, place)).end()


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name} is one JSON array of over {format_size(LARGEST_ARRAY)}, which is too much to "
        "hold in memory. Make JSON Lines of it with: "
        "jq -cn --stream 'fromstream(1 | truncate_stream(inputs))'"
    )
