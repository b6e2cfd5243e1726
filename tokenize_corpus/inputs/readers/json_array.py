"""A JSON file that is one array. Its items are turned into JSON Lines as they are read."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from tokenize_corpus.inputs.batches import ByteBlock, ByteBlocks
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.inputs.readers.json_lines import JsonLines, JsonLinesInput, is_one_array
from tokenize_corpus.inputs.readers.syntax import Syntax
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.sizes import format_size

_SPACE = re.compile(r"(?:\xef\xbb\xbf)?[ \t\r\n]*")
_OPENING = re.compile(r"\[[ \t\r\n]*(?:(\])|(?=[^ \t\r\n]))")
_SEPARATOR = re.compile(r"[ \t\r\n]*(?:,|(\]))")
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")
# Only the items' ends matter here, and int() would refuse a very long number.
_DECODER = json.JSONDecoder(parse_int=len)


class JsonArrayInput(JsonLinesInput):
    name = "json"
    suffixes = (".json",)
    record_noun = "item"

    def syntax(self, options: ReadOptions) -> Syntax:
        return JsonArray(options)

    def has_ranges(self, source: Input, options: ReadOptions) -> bool:
        return False


class JsonArray(JsonLines):
    def opened(self, name: str, blocks: ByteBlocks) -> tuple[Syntax, ByteBlocks]:
        return self, _ArrayReader(name, self.options).lines(blocks)

    def check_start(self, data: bytes, head: bytes) -> None:
        return


def starts_an_array(head: bytes) -> bool:
    """Judge a file's first bytes, which may be in UTF-16 or UTF-32."""
    return is_one_array(head.replace(b"\0", b"").lstrip(BOM_UTF8 + b"\xfe\xff"))


class _ArrayReader:
    def __init__(self, name: str, options: ReadOptions) -> None:
        self._name, self._options = name, options
        # As Latin-1 a byte takes a character, and invalid UTF-8 is left for its item to report.
        self._text = ""
        self._place = self._lines_before = self._bytes_before = 0
        self._is_open = self._is_closed = False

    def lines(self, blocks: ByteBlocks) -> ByteBlocks:
        new, stored = bytearray(), 0
        for data, stored in blocks:
            new += data
            # An item that is not whole yet is parsed again only once there is twice as much.
            is_due = len(new) > len(self._text) - self._place
            yield ByteBlock(b"".join(self._items(new, is_last=False)) if is_due else b"", stored)
        yield ByteBlock(b"".join(self._items(new, is_last=True)), stored)

    def _items(self, new: bytearray, *, is_last: bool) -> Iterator[bytes]:
        """Take the bytes out of `new`, and yield a line for each item that is now whole."""
        self._lines_before += self._text.count("\n", 0, self._place)
        self._bytes_before += self._place
        self._text, self._place = self._text[self._place :] + new.decode("latin-1"), 0
        new.clear()
        text, limit = self._text, self._options.max_record_size
        try:
            while (start := next(_SPACE.finditer(text, self._place)).end()) < len(text) or (
                self._is_open and not self._is_closed
            ):
                if self._is_closed:
                    raise json.JSONDecodeError("Extra data", text, start)
                end = _DECODER.raw_decode(text, start)[1] if self._is_open else start
                if not (mark := (_SEPARATOR if self._is_open else _OPENING).match(text, end)):
                    expected = ", or ]" if self._is_open else "["
                    raise json.JSONDecodeError(f"Expecting {expected}", text, end)
                if self._is_open:
                    yield self._line_of(text[start:end])
                self._place, self._is_open, self._is_closed = mark.end(), True, bool(mark[1])
        except json.JSONDecodeError as error:
            if is_last or len(text) - self._place > limit:
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                raise InputError(
                    f"{self._name}, line {self._lines_before + error.lineno}: not one JSON array "
                    f"of items up to {format_size(limit)} ({cause} at byte "
                    f"{self._bytes_before + error.pos + 1:,} of the file). Repair it, raise "
                    "--max-record-size, or if it has an object a line, pass --input-format jsonl."
                ) from None
        except RecursionError:
            raise InputError(f"{self._name}: the JSON is nested too deeply. Repair it.") from None

    def _line_of(self, item: str) -> bytes:
        options = self._options
        if item[0] == '"' and not (options.joins_fields or options.has_first_rules):
            for name in reversed(options.text_field.split(".")):
                item = f"{{{json.dumps(name)}:{item}}}"
        return item.encode("latin-1").translate(_ON_ONE_LINE) + b"\n"
