"""JSON Lines: the text of a record is one field of the object on its line."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from operator import attrgetter, is_not
from typing import Any

from tokenize_corpus.inputs.batches import (
    FIX_THE_FIELD,
    UNDECODABLE,
    Batch,
    BatchBuilder,
    NoTextError,
    kind_of,
    marked_utf8,
    no_such_field,
)
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.syntax import Syntax
from tokenize_corpus.inputs.readers.text import TextInput
from tokenize_corpus.util.errors import InputError, RecordError
from tokenize_corpus.util.records import END_OF_TEXT, LINE_FEED, MISSING

_ARRAY = re.compile(rb"\s*\[")
# One bad line among others, and not a file that is one array.
_ARRAY_LINE = re.compile(rb"\s*\[.*\][ \t\r]*\n\s*[{\[]")
_INDENTED_OBJECT = re.compile(rb'\s*\{[ \t\r]*\n\s*"')
_LONGEST_INT = 600


class JsonLinesInput(TextInput):
    name = "jsonl"
    suffixes: tuple[str, ...] = (".json", ".jsonl", ".ndjson")
    has_fields = True

    def syntax(self, options: ReadOptions) -> Syntax:
        return JsonLines(options)


class JsonLines(Syntax):
    def check_start(self, data: bytes, head: bytes) -> None:
        if is_one_array(head):
            problem = "it is one JSON array, not JSON Lines. Pass --input-format json."
        elif _INDENTED_OBJECT.match(head):
            problem = (
                "its JSON is spread over lines, not one object a line. Convert it with: jq -c ."
            )
        else:
            super().check_start(data, head)
            return
        raise RecordError(InputError, 0, problem)

    def parse(self, data: bytes, *, checked: bool) -> Batch:
        is_whole = bool(self.options.keep_fields or self.options.template)
        if not (checked or is_whole) and (records := _unquoted(data, self.options.text_field)):
            return Batch(records, END_OF_TEXT)
        lines = data.split(LINE_FEED)
        if not lines[-1]:
            lines.pop()
        if is_whole:
            return self._parse_whole(lines)
        decoder, text_of = _quick_parser(self.options.text_field)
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

    def _parse_whole(self, lines: list[bytes]) -> Batch:
        from msgspec.json import decode

        builder = BatchBuilder(self.options.on_error)
        for number, line in enumerate(lines):
            try:
                record = decode(line)
                text = _text_in(record, self.options).encode()
                builder.add(number, text, self._kept_values(record))
            except (ValueError, RecursionError, NoTextError):
                self._add_unusual(builder, number, line)
        return builder.finish(len(lines))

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
            text = _text_in(record, self.options)
        except NoTextError as error:
            invalid = invalid or error.args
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


def is_one_array(head: bytes) -> bool:
    return bool(_ARRAY.match(head) and not _ARRAY_LINE.match(head))


def _without_surrogates(value: Any) -> Any:
    """Replace the lone surrogates in a JSON value. Return the same object if there are none."""
    if value is MISSING:
        return value
    source = marked_utf8(json.dumps(value, ensure_ascii=False))
    return json.loads(source.decode(errors="replace")) if UNDECODABLE in source else value


def _unquoted(data: bytes, field: str) -> bytes | None:
    """Extract the texts with the kernel, UTF-8 unchecked. Return None if a line is unusual."""
    kernel = _kernel()
    texts: bytes | None = kernel.json_texts(data, field.split(".")) if kernel else None
    return texts


@cache
def _kernel() -> Any:
    with suppress(ImportError):
        from tokenize_corpus.kernel import _kernel

        return _kernel
    return None


@cache
def _quick_parser(field: str) -> tuple[Any, Callable[[Any], Any]]:
    """Return a decoder that builds only `field`, and a function that gets it from the result."""
    import msgspec

    names = field.split(".")
    shape: Any = str
    try:
        for name in reversed(names):
            shape = msgspec.defstruct("Level", [("inner", shape)], rename={"inner": name}, gc=False)
        decoder = msgspec.json.Decoder(shape)
    except ValueError:  # It takes no name with a quote, a backslash or a control character.
        decoder = None
    return decoder, attrgetter(".".join(["inner"] * len(names)))


def _refuse(_: bytes) -> Any:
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


def _text_in(record: Any, options: ReadOptions) -> str:
    if not isinstance(record, dict):
        raise NoTextError(f"the record is {kind_of(record)}, not an object", "Repair it")
    fields = options.text_fields
    values = [_value_in(record, field) for field in fields]
    if MISSING in values:
        problem = no_such_field(fields[values.index(MISSING)], _names(record))
        raise NoTextError(problem, options.field_fix)
    if template := options.parsed_template:
        return template.filled(values)
    if not isinstance(text := values[0], str):
        problem = f"the field {fields[0]!r} is {kind_of(text)}, not a string"
        raise NoTextError(problem, FIX_THE_FIELD)
    return text


def _names(record: dict[str, Any]) -> list[str]:
    return [
        name
        for key, value in record.items()
        for name in ([f"{key}.{k}" for k in value] if value and isinstance(value, dict) else [key])
    ]
