"""The input options as the readers use them, and how they make a record's text of its fields."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from tokenize_corpus.options.base import Plain, derived
from tokenize_corpus.options.inputs import InputOptions, parse_template
from tokenize_corpus.options.rules import FIRST_RULES
from tokenize_corpus.util.errors import NoTextError
from tokenize_corpus.util.records import MISSING

_NAMES_SHOWN = 20
_LONGEST_NAME = 60
_KINDS = {dict: "an object", list: "an array", bool: "a boolean", str: "a string"}
_CONVERSATIONS = ({"messages"}, {"conversations"}, {"instruction"}, {"prompt", "completion"})
_PASS_CHAT = "For conversations, pass --chat. Else check --text-field"


class ReadOptions(InputOptions):
    # The names of the fields that become columns of the output.
    keep_fields: Plain[tuple[str, ...]] = derived(default=())
    # If there are any, a record is a JSON object with at least those of them that it has.
    conversation_fields: Plain[tuple[str, ...]] = derived(default=())
    # Inputs that an earlier run has accepted are not refused for what they seem to be.
    were_accepted: Plain[bool] = derived(default=False)

    @property
    def has_first_rules(self) -> bool:
        return self.rules == FIRST_RULES

    @property
    def joins_fields(self) -> bool:
        return bool(self.template or self.conversation_fields)

    @property
    def text_fields(self) -> tuple[str, ...]:
        """The fields that make a record's text. A template may name one more than once."""
        if self.template:
            return parse_template(self.template).fields
        return self.conversation_fields or (self.text_field,)

    @property
    def field_fix(self) -> str:
        return "Check --template" if self.template else "Check --text-field"

    @property
    def fix_for_list(self) -> str:
        return self.field_fix if self.template else _PASS_CHAT

    def find_fields(
        self, find: Callable[[str], Any], names: Callable[[], list[str]], noun: str = "field"
    ) -> list[Any]:
        """Return what `find` gives for each of `text_fields`, such as its value or its column.

        That is MISSING for a field that is absent and may be. For any other, raise NoTextError,
        which lists the `names` that there are.
        """
        fields = self.text_fields
        found = list(map(find, fields))
        for number, field in enumerate(fields if MISSING in found else ()):
            if found[number] is MISSING and self._is_optional(field):
                found[number] = find(field[:-1])
            elif found[number] is MISSING and not (
                self.conversation_fields and found.count(MISSING) < len(found)
            ):
                raise self._no_such_field(field, names(), noun)
        return found

    def text_of(self, values: Sequence[object]) -> str:
        """Return the record for these values of `text_fields`, or raise NoTextError."""
        if self.template:
            pattern, fields = parse_template(self.template)
            return pattern % tuple(map(self._spelled, fields, values))
        if self.conversation_fields:
            pairs = zip(self.conversation_fields, values, strict=True)
            present = {
                field: value for field, value in pairs if value is not None and value is not MISSING
            }
            try:
                return msgspec.json.encode(present).decode()
            except (TypeError, UnicodeError) as error:
                raise NoTextError(f"the record is no JSON ({error})", "Repair it") from None
        if isinstance(text := values[0], str):
            return text
        fix = self.fix_for_list if isinstance(text, list) else self.field_fix
        raise NoTextError(f"the field {self.text_field!r} is {kind_of(text)}, not a string", fix)

    def _is_optional(self, field: str) -> bool:
        return bool(self.template) and field.endswith("?") and not self.has_first_rules

    def _spelled(self, field: str, value: object) -> str:
        if isinstance(value, str):
            return value
        if (value is None or value is MISSING) and self._is_optional(field):
            return ""
        if value is None or isinstance(value, dict | list):
            fix = self.field_fix + f", where {{{field}?}} would allow that" * (value is None)
            raise NoTextError(f"the field {field!r} is {kind_of(value)}", fix)
        return json.dumps(value) if isinstance(value, bool | float) else str(value)

    def _no_such_field(self, field: str, names: list[str], noun: str) -> NoTextError:
        shown = [name[:_LONGEST_NAME] for name in names[:_NAMES_SHOWN]]
        shown += ["..."] * (len(names) > _NAMES_SHOWN)
        problem = f"there is no {noun} {field!r} (found: {', '.join(shown) or 'none'})"
        if not self.joins_fields and any(layout <= set(names) for layout in _CONVERSATIONS):
            return NoTextError(problem, _PASS_CHAT)
        return NoTextError(problem, self.field_fix)


def kind_of(value: object) -> str:
    return _KINDS.get(type(value), "null" if value is None else "a number")
