"""The words of messages about a field that is not there, or holds no text."""

_NAMES_SHOWN = 20
_LONGEST_NAME = 60
_KINDS = {
    dict: "an object",
    list: "an array",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    str: "a string",
}

FIX_THE_FIELD = "Check --text-field"
FIX_THE_TEMPLATE = "Check --template"


class NoTextError(Exception):
    """A record has no text. The arguments are the problem and the fix."""


def kind_of(value: object) -> str:
    return _KINDS.get(type(value), "null")


def no_such_field(field: str, found: list[str], noun: str = "field") -> str:
    shown = [name[:_LONGEST_NAME] for name in found[:_NAMES_SHOWN]]
    more = ["..."] if found[_NAMES_SHOWN:] else []
    return f"there is no {noun} {field!r} (found: {', '.join(shown + more) or 'none'})"
