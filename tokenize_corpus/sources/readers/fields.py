"""The words of a message about a field that is not there."""

_NAMES_SHOWN = 20
_LONGEST_NAME = 60

FIX_THE_FIELD = "Check --text-field"


def no_such_field(field: str, found: list[str]) -> str:
    shown = [name[:_LONGEST_NAME] for name in found[:_NAMES_SHOWN]]
    more = ["..."] if found[_NAMES_SHOWN:] else []
    return f"there is no field {field!r} (found: {', '.join(shown + more) or 'none'})"
