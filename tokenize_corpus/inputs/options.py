"""The input options as the readers use them, and the template that makes a record of fields."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from tokenize_corpus.inputs.batches import FIX_THE_FIELD, FIX_THE_TEMPLATE, NoTextError, kind_of
from tokenize_corpus.options.base import Plain, derived
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.util.errors import UsageError

# Templates are turned into patterns for the % operator, so a % must be doubled.
_ESCAPES = {"{{": "{", "}}": "}", "\\n": "\n", "\\t": "\t", "%": "%%"}
_SYNTAX = re.compile(r"\{\{|\}\}|\\[nt]|%|\{([^{}]+)\}|[{}]")


class Template(NamedTuple):
    pattern: str
    # The field of each gap in the pattern, in order.
    fields: tuple[str, ...]

    def filled(self, values: Sequence[object]) -> str:
        """Return the record for these values of `fields`, or raise NoTextError."""
        return self.pattern % tuple(map(_as_text, self.fields, values))

    def filled_rows(self, columns: Sequence[Sequence[object]]) -> Iterator[str | NoTextError]:
        """Yield the record of each row of the fields' `columns`, or the reason why it has none."""
        for values in zip(*columns, strict=True):
            try:
                yield self.filled(values)
            except NoTextError as error:
                yield error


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

    pattern = _SYNTAX.sub(translated, text)
    if not fields:
        raise UsageError("--template names no field. Write each in braces, as in '{title} {body}'.")
    return Template(pattern, tuple(fields))


def _as_text(field: str, value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, bool | float):
        return json.dumps(value)
    if value is None or isinstance(value, dict | list):
        raise NoTextError(f"the field {field!r} is {kind_of(value)}", FIX_THE_TEMPLATE)
    return str(value)


class ReadOptions(InputOptions):
    # The names of the fields that become columns of the output.
    keep_fields: Plain[tuple[str, ...]] = derived(default=())
    # Inputs that an earlier run has accepted are not refused for what they seem to be.
    were_accepted: Plain[bool] = derived(default=False)

    @property
    def parsed_template(self) -> Template | None:
        return None if self.template is None else parse_template(self.template)

    @property
    def text_fields(self) -> tuple[str, ...]:
        """The fields that make a record's text. A template may name one more than once."""
        return template.fields if (template := self.parsed_template) else (self.text_field,)

    @property
    def field_fix(self) -> str:
        """The advice for a message about one of `text_fields`."""
        return FIX_THE_TEMPLATE if self.template else FIX_THE_FIELD
