"""JSON Lines: the text of a record is one field of the object on its line."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from operator import attrgetter
from typing import Any

from tokenize_corpus.core.errors import InputError, RecordError
from tokenize_corpus.core.records import END_OF_TEXT, LINE_FEED
from tokenize_corpus.sources.batches import UNDECODABLE, Batch, BatchBuilder, marked_utf8
from tokenize_corpus.sources.fields import FIX_THE_FIELD, no_such_field
from tokenize_corpus.sources.syntax import Syntax

_ARRAY = re.compile(rb"\s*\[")
# One bad line among others, and not a file that is one array.
_ARRAY_LINE = re.compile(rb"\s*\[.*\][ \t\r]*\n\s*[{\[]")
_INDENTED_OBJECT = re.compile(rb'\s*\{[ \t\r]*\n\s*"')
_KINDS = {
    dict: "an object",
    list: "an array",
    bool: "a boolean",
    float: "a number",
    str: "a string",
}


class _NoTextError(Exception):
    """Its arguments are the problem and the fix."""


class JsonLines(Syntax):
    def check_start(self, data: bytes, head: bytes) -> None:
        if _ARRAY.match(head) and not _ARRAY_LINE.match(head):
            problem = "it is one JSON array, not JSON Lines. Convert it with: jq -c '.[]'"
        elif _INDENTED_OBJECT.match(head):
            problem = (
                "its JSON is spread over lines, not one object a line. Convert it with: jq -c ."
            )
        else:
            super().check_start(data, head)
            return
        raise RecordError(InputError, 0, problem)

    def parse(self, data: bytes, *, checked: bool) -> Batch:
        if not checked and (records := _unquoted(data, self.options.text_field)):
            return Batch(records, END_OF_TEXT)
        lines = data.split(LINE_FEED)
        if not lines[-1]:
            lines.pop()
        decoder, text_of = _quick_parser(self.options.text_field, str)
        decode = decoder.decode if decoder else _refuse
        try:
            texts = map(str.encode, map(text_of, map(decode, lines)))
            return Batch(END_OF_TEXT.join([*texts, b""]), END_OF_TEXT)
        except (ValueError, RecursionError):
            pass
        builder = BatchBuilder(self.options.on_error)
        for number, line in enumerate(lines):
            if line.strip():
                try:
                    builder.add(number, text_of(decode(line)).encode())
                except (ValueError, RecursionError):
                    self._add_unusual(builder, number, line)
        return builder.finish(len(lines))

    def _add_unusual(self, builder: BatchBuilder, number: int, line: bytes) -> None:
        """The standard parser also takes what Python writes and JSON forbids, such as NaN."""
        invalid = None
        try:
            line.decode()
        except UnicodeDecodeError as error:
            invalid = self._invalid(number, error)[1:]
        # Files that were joined with cat have byte order marks inside.
        source = line.decode("utf-8-sig", "replace")
        if not source.strip():
            return
        try:
            text = marked_utf8(_text_in(source, self.options.text_field))
        except _NoTextError as error:
            builder.add_bad(number, *(invalid or error.args))
            return
        if UNDECODABLE in text:
            text = text.decode(errors="replace").encode()
            invalid = "the text has a lone surrogate, which is not Unicode", "Repair it"
        if invalid:
            builder.add_bad(number, *invalid, text)
        else:
            builder.add(number, text)


def _unquoted(data: bytes, field: str) -> bytes | None:
    """The quickest way, for a chunk with nothing unusual in it. It leaves invalid UTF-8 in."""
    import msgspec

    decoder, value_of = _quick_parser(field, msgspec.Raw)
    if not decoder or not (kernel := _kernel()):
        return None
    try:
        values = LINE_FEED.join(map(value_of, decoder.decode_lines(data)))
    except (ValueError, RecursionError):
        return None
    records: bytes | None = kernel.unquote_lines(data, values, END_OF_TEXT[0])
    return records


@cache
def _kernel() -> Any:
    with suppress(ImportError):
        from tokenize_corpus.native import _kernel

        return _kernel
    return None


@cache
def _quick_parser(field: str, shape: Any) -> tuple[Any, Callable[[Any], Any]]:
    """It builds the one field, and skips over all others."""
    import msgspec

    names = field.split(".")
    try:
        for name in reversed(names):
            shape = msgspec.defstruct("Level", [("inner", shape)], rename={"inner": name}, gc=False)
        decoder = msgspec.json.Decoder(shape)
    except ValueError:  # It takes no name with a quote, a backslash or a control character.
        decoder = None
    return decoder, attrgetter(".".join(["inner"] * len(names)))


def _refuse(_: bytes) -> Any:
    raise ValueError


def _text_in(source: str, field: str) -> str:
    try:
        record = json.loads(source, parse_int=float)  # int() refuses very long numbers.
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise _NoTextError(f"invalid JSON ({cause} at column {error.colno})", "Repair it") from None
    except RecursionError:
        raise _NoTextError("the JSON is nested too deeply", "Repair it") from None
    if not isinstance(record, dict):
        raise _NoTextError(f"the line is {_kind(record)}, not an object", "Repair it")
    value: Any = record
    try:
        for name in field.split("."):
            value = value[name]
    except (KeyError, TypeError):
        if field not in record:
            raise _NoTextError(no_such_field(field, _names(record)), FIX_THE_FIELD) from None
        value = record[field]
    if not isinstance(value, str):
        raise _NoTextError(f"the field {field!r} is {_kind(value)}, not a string", FIX_THE_FIELD)
    return value


def _kind(value: object) -> str:
    return _KINDS.get(type(value), "null")


def _names(record: dict[str, Any]) -> list[str]:
    return [
        name
        for key, value in record.items()
        for name in ([f"{key}.{k}" for k in value] if value and isinstance(value, dict) else [key])
    ]
