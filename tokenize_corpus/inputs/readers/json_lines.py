"""JSON Lines, in which a record is a field of a line's object; and arrays, made into such lines."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import cache, partial
from operator import attrgetter, is_not
from typing import Any

import msgspec

from tokenize_corpus.inputs.batches import Batch, BatchBuilder, ByteBlock, ByteBlocks
from tokenize_corpus.inputs.options import ReadOptions, kind_of
from tokenize_corpus.inputs.readers.syntax import Syntax
from tokenize_corpus.inputs.signatures import HEAD_SIZE
from tokenize_corpus.util.display import format_size
from tokenize_corpus.util.errors import InputError, NoTextError, bad_input
from tokenize_corpus.util.records import END_OF_TEXT, LINE_FEED, MISSING, UNDECODABLE, marked_utf8

_ARRAY = re.compile(rb"\s*\[")
# No array has these, so its first line is only a bad line among others.
_SEVERAL_VALUES = re.compile(rb"\A\s*\[.*\][ \t\r]*\n\s*[{\[]|\}[ \t\r]*\n\s*\{")
_INDENTED_OBJECT = re.compile(rb'\s*\{[ \t\r]*\n\s*"')
# An object that holds the records in a list, as in {"version": 1, "data": [{"text": ...}]}.
_WRAPPER = re.compile(rb'\s*\{(?:[^\[{}]|\{[^{}]*\})*?"(\w+)"\s*:\s*\[\s*\{')
_LONGEST_INT = 600
_SPACE = re.compile(r"(?:\xef\xbb\xbf)?[ \t\r\n]*")
_OPENING = re.compile(r"\[[ \t\r\n]*(?:(\])|(?=[^ \t\r\n]))")
_SEPARATOR = re.compile(r"[ \t\r\n]*(?:,|(\]))")
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")
# Only the items' ends matter here, and int() would refuse a very long number.
_DECODER = json.JSONDecoder(parse_int=len)


class JsonLines(Syntax):
    def check_start(self, data: bytes, head: bytes) -> None:
        if _is_one_array(head):
            raise bad_input("it is one JSON array, not JSON Lines. Pass --input-format json.")
        if _INDENTED_OBJECT.match(head):
            fix = self._unwrapping(head) or "Convert it with: jq -c ."
            raise bad_input(f"its JSON is spread over lines, not one object a line. {fix}")
        super().check_start(data, head)

    def parse(self, data: bytes, *, checked: bool) -> Batch:
        options = self.options
        is_one_field = not (options.keep_fields or options.joins_fields)
        if is_one_field and not checked and (records := _unquoted(data, options.text_field)):
            return Batch(records, END_OF_TEXT)
        lines = data.removesuffix(LINE_FEED).split(LINE_FEED) if data else []
        builder = BatchBuilder(options.on_error)
        text_of = _field_reader(options.text_field)
        for number, line in enumerate(lines):
            try:
                if is_one_field:
                    builder.add(number, text_of(line).encode())
                elif options.conversation_fields and not options.keep_fields:
                    if line := line.removeprefix(BOM_UTF8).strip():
                        self._add_checked(builder, number, line)
                else:
                    record = msgspec.json.decode(line)
                    text = self._text_in(record, line.decode())
                    builder.add(number, text.encode(), self._kept_values(record))
            except (ValueError, RecursionError, NoTextError):
                self._add_unusual(builder, number, line)
        return builder.finish(len(lines))

    def _text_in(self, record: Any, line: str) -> str:
        options = self.options
        if options.conversation_fields:
            return line
        if not isinstance(record, dict):
            raise NoTextError(f"the record is {kind_of(record)}, not an object", "Repair it")
        values = options.find_fields(partial(_value_in, record), partial(_names, record))
        return options.text_of(values)

    def _unwrapping(self, start: bytes) -> str | None:
        """Return the fix for a file whose records are a list inside one object, if it is such."""
        found = f'"{self.options.text_field}"'.encode() in start and _WRAPPER.match(
            start[:HEAD_SIZE]
        )
        if not found or (key := found[1].decode()) in ("messages", "conversations"):
            return None
        return f"""If the records are in {key!r}, convert the file with jq -c '."{key}"[]'"""

    def _kept_values(self, record: Any) -> list[Any]:
        return [_value_in(record, field) for field in self.options.keep_fields]

    def _add_unusual(self, builder: BatchBuilder, number: int, line: bytes) -> None:
        """Add a line that msgspec refused. Python's parser also takes NaN, and names the fault."""
        invalid = None
        try:
            line.decode()
        except UnicodeDecodeError as error:
            invalid = self._invalid(number, error)[1:]
        # Files that were joined with cat have byte order marks inside.
        source = line.decode("utf-8-sig", "replace")
        if not source.strip():
            return
        record = text = None
        try:
            record = _parsed(source)
            text = self._text_in(record, source)
        except NoTextError as error:
            invalid = invalid or (error.args[0], self._unwrapping(line) or error.args[1])
        values = self._kept_values(record)
        repaired = list(map(_without_surrogates, values))
        if text is not None:
            if (whole := _without_surrogates(text)) is not text:
                invalid = "the text has a lone surrogate, which is not Unicode", "Repair it"
            elif any(map(is_not, repaired, values)):
                invalid = "a kept field has a lone surrogate, which is not Unicode", "Repair it"
            text = whole.encode()
        if invalid:
            builder.add_bad(number, invalid[0], invalid[1], text, repaired)
        else:
            builder.add(number, text or b"", values)


def _is_one_array(head: bytes) -> bool:
    return bool(_ARRAY.match(head) and not _SEVERAL_VALUES.search(head))


def _without_surrogates(value: Any) -> Any:
    """Replace the lone surrogates in a JSON value. Return the same object if there are none."""
    if value is MISSING:
        return value
    source = marked_utf8(json.dumps(value, ensure_ascii=False))
    return json.loads(source.decode(errors="replace")) if UNDECODABLE in source else value


def _unquoted(data: bytes, field: str) -> bytes | None:
    """Extract the texts with the kernel, UTF-8 unchecked. Return None if a line is unusual."""
    try:
        from tokenize_corpus.kernel import _kernel
    except ImportError:
        return None
    return _kernel.json_texts(data, field.split("."))


@cache
def _field_reader(field: str) -> Callable[[bytes], str]:
    """Return a function that parses a line, but builds only `field`, as the kernel does."""
    names = field.split(".")
    shape: Any = str
    try:
        for name in reversed(names):
            shape = msgspec.defstruct("Level", [("inner", shape)], rename={"inner": name}, gc=False)
    except ValueError:  # It takes no name with a quote, a backslash or a control character.
        return _refuse
    decode, inner = msgspec.json.Decoder(shape).decode, attrgetter(".".join(["inner"] * len(names)))
    return lambda line: inner(decode(line))


def _refuse(_: bytes) -> str:
    raise ValueError


def _parsed(source: str) -> Any:
    try:
        # int() refuses very long numbers.
        return json.loads(source, parse_int=lambda n: int(n) if len(n) < _LONGEST_INT else float(n))
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise NoTextError(f"invalid JSON ({cause} at column {error.colno})", "Repair it") from None
    except RecursionError:
        raise NoTextError("the JSON is nested too deeply", "Repair it") from None


def _value_in(record: Any, field: str) -> Any:
    value = record
    try:
        for name in field.split("."):
            value = value[name]
    except (KeyError, TypeError):
        return record.get(field, MISSING) if isinstance(record, dict) else MISSING
    return value


def _names(record: dict[str, Any]) -> list[str]:
    return [
        name
        for key, value in record.items()
        for name in ([f"{key}.{k}" for k in value] if value and isinstance(value, dict) else [key])
    ]


class JsonArray(JsonLines):
    has_ranges = False

    def opened(self, name: str, blocks: ByteBlocks) -> tuple[Syntax, ByteBlocks]:
        return self, _ArrayReader(name, self.options).lines(blocks)

    def check_start(self, data: bytes, head: bytes) -> None:
        return


def starts_an_array(head: bytes) -> bool:
    """Judge a file's first bytes, which may be in UTF-16 or UTF-32."""
    return _is_one_array(head.replace(b"\0", b"").lstrip(BOM_UTF8 + b"\xfe\xff"))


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
