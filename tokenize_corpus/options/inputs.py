"""What a user can say about how inputs are read."""

import codecs
import re
from collections.abc import Sequence
from functools import cache
from typing import ClassVar, Literal, NamedTuple

from tokenize_corpus.options.base import Option, Plain, option, optional, setting
from tokenize_corpus.options.checks import OneOf, size, text
from tokenize_corpus.options.rules import RulesOption
from tokenize_corpus.util.errors import UsageError

RecordKind = Literal["line", "paragraph", "file"]
OnError = Literal["stop", "replace", "skip"]
Quoting = Literal["standard", "backslash", "none"]

UTF8 = "utf-8"
DEFAULT_TEXT_FIELD = "text"
LONGEST_SEPARATOR = 100

# Templates are turned into patterns for the % operator, so a % must be doubled.
_ESCAPES = {"{{": "{", "}}": "}", "\\n": "\n", "\\t": "\t", "%": "%%"}
_TEMPLATE_SYNTAX = re.compile(r"\{\{|\}\}|\\[nt]|%|\{([^{}]+)\}|[{}]")


def _text_field(flag: str, given: str | None) -> str:
    return DEFAULT_TEXT_FIELD if given is None else given


class Template(NamedTuple):
    pattern: str
    # The field of each gap in the pattern, in order.
    fields: tuple[str, ...]


@cache
def parse_template(text: str) -> Template:
    fields = []

    def translated(found: re.Match[str]) -> str:
        if found[1]:
            fields.append(found[1])
            return "%s"
        if found[0] not in _ESCAPES:
            raise UsageError(
                f"--template: the {found[0]} at character {found.start() + 1} is not part of a "
                f"{{field}}. Name a field there, or write {found[0] * 2} for the brace itself."
            )
        return _ESCAPES[found[0]]

    pattern = _TEMPLATE_SYNTAX.sub(translated, text)
    if not fields:
        raise UsageError("--template names no field. Write each in braces, as in '{title} {body}'.")
    return Template(pattern, tuple(fields))


def _template(flag: str, given: str) -> str:
    parse_template(text(flag, given))
    return given


def _delimiter(flag: str, given: str) -> str:
    delimiter = "\t" if text(flag, given) in ("\\t", "tab") else given
    if len(delimiter) > 1 or delimiter in '"\r\n':
        raise UsageError(
            f"{flag} {given!r}: give one character that is no quote or line break, "
            "or \\t for a tab."
        )
    return delimiter


def _separator(flag: str, given: str) -> str:
    line = text(flag, given)
    if not line.strip() or {"\r", "\n"} & set(line) or len(line.encode()) > LONGEST_SEPARATOR:
        raise UsageError(
            f"{flag} {given!r}: give one line of at most {LONGEST_SEPARATOR} bytes. "
            "To cut at blank lines, pass --record paragraph."
        )
    return line


def _column_names(flag: str, given: str | Sequence[str]) -> tuple[str, ...]:
    names = given.split(",") if isinstance(given, str) else given
    return tuple(name and text(flag, name).strip() for name in names)


def _codec_name(flag: str, encoding: str) -> str:
    try:
        "".encode(encoding)  # Unlike a look-up, this refuses such codecs as hex and zlib.
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError, TypeError):
        raise UsageError(
            f"{flag} {encoding}: no such encoding. "
            "Use Python's name for it, such as latin-1, cp1252, utf-16 or shift_jis."
        ) from None


class InputOptions(RulesOption):
    heading: ClassVar[str] = "Input"

    input_format: Plain[str | None] = optional(
        text, "F", "The format of every input. By default its suffix decides."
    )
    text_field: Option[str | None, str] = setting(
        _text_field,
        "F",
        "The field or column that holds the text, as in meta.body.",
        default=DEFAULT_TEXT_FIELD,
    )
    template: Plain[str | None] = setting(
        _template,
        "T",
        "Make a record of several fields, as in '{title?}\\n{body}'. "
        "A field with a ? is empty where it is missing or null.",
    )
    delimiter: Plain[str | None] = setting(
        _delimiter,
        "C",
        "The character between a table's cells. By default , ; tab or |, as its header shows.",
    )
    quoting: Plain[Quoting] = setting(
        OneOf(Quoting),
        help='How a quote is written inside a quoted cell: as "" (standard), or as \\" '
        "(backslash). With none, every quote is text.",
        default="standard",
    )
    columns: Option[str | Sequence[str] | None, tuple[str, ...]] = setting(
        _column_names,
        "A,B,C",
        "The names of the columns of a table that has no header.",
        default=(),
    )
    record: Plain[RecordKind] = setting(
        OneOf(RecordKind),
        help="What one record of a text file is. Without this option, a source file is one record. "
        "With file, every file is read as text.",
        default="line",
    )
    separator: Plain[str | None] = setting(
        _separator, "S", "A record of a text file is the lines between those that are just S."
    )
    encoding: Plain[str] = setting(
        _codec_name, "E", "The character encoding of text, JSON and tables.", default=UTF8
    )
    on_error: Plain[OnError] = setting(
        OneOf(OnError), help="What to do with a bad record.", default="stop"
    )
    max_record_size: Option[int | str, int] = option(
        size, "SIZE", "A larger record stops the run.", default="256MB"
    )

    @property
    def guesses_record(self) -> bool:
        """Whether a file's name and start may settle, or put in doubt, what a record of it is."""
        return not (self.is_raw or self.was_passed("record") or self.separator)

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.separator and self.was_passed("record"):
            raise UsageError("--separator says what a record is. Leave out --record.")
        if self.template is not None and self.was_passed("text_field"):
            raise UsageError("--template names its own fields. Leave out --text-field.")
