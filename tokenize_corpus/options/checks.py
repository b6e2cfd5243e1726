"""The checks that declarations of options name. Each returns the value as the code needs it."""

import math
import os
import re
from collections.abc import Iterable, Set
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, get_args

from tokenize_corpus.options.base import Check
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.remote import is_url

_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i)?)?b?", re.IGNORECASE | re.ASCII)
_COUNT = re.compile(r"([0-9][0-9_]{0,24}(?:\.[0-9]{1,18})?(?:e[0-9]{1,2})?)([kmbt]?)")
_LARGEST_COUNT = 10**18


class OneOf:
    """Accepts the given names, or the values of a `Literal` type. --help lists them."""

    def __init__(self, choices: Any) -> None:
        self.choices: tuple[str, ...] = get_args(choices) or tuple(choices)

    def __call__(self, flag: str, value: Any) -> str:
        if value not in self.choices:
            raise UsageError(
                f"{flag} {value}: no such choice. Use one of: {', '.join(self.choices)}."
            )
        return str(value)


def whole_number(least: int, most: int | None = None) -> Check:
    def check(flag: str, value: Any) -> int:
        with suppress(ValueError):
            if isinstance(value, Integral | str) and least <= int(value) <= (most or math.inf):
                return int(value)
        raise _out_of_range(flag, value, "plain whole number", least, most)

    return check


def real_number(least: float, most: int) -> Check:
    def check(flag: str, value: Any) -> float:
        with suppress(ValueError):
            if isinstance(value, Real | str) and least <= float(value) <= most:
                return float(value)
        raise _out_of_range(flag, value, "number", least, most)

    return check


def _out_of_range(flag: str, value: Any, kind: str, least: float, most: int | None) -> UsageError:
    span = f", {least:g} or more" if most is None else f" from {least:g} to {most:,}"
    return UsageError(f"{flag} {value}: give a {kind}{span}.")


def size(flag: str, value: object) -> int:
    """Read a number of bytes, which may end in a unit such as MB or KiB."""
    if match := _SIZE.fullmatch(str(value).strip()):
        digits, prefix, binary = match.groups()
        power = " kmgt".index((prefix or " ").lower())
        if count := int(Decimal(digits) * (1024 if binary else 1000) ** power):
            return count
    raise UsageError(
        f"{flag} {value}: not a size. Give at least one byte, as in 4MB, 512KiB or 100."
    )


def token_count(flag: str, value: object) -> int:
    """Read a whole number, which may end in k, M, B or T."""
    with suppress(ValueError):
        if match := _COUNT.fullmatch(str(value).strip().lower().replace("e+", "e")):
            count = Fraction(match[1]) * 1000 ** " kmbt".index(match[2] or " ")
            if count.denominator == 1 and 1 <= count <= _LARGEST_COUNT:
                return int(count)
    raise UsageError(
        f"{flag} {value}: not a number of tokens. Give a whole number, 1 or more, as in "
        "2048, 250M or 1.5T."
    )


def text(flag: str, value: object) -> str:
    # Bytes of the command line that are not UTF-8 arrive as surrogates.
    if not isinstance(value, str) or not value or any("\ud800" <= c <= "\udfff" for c in value):
        raise UsageError(f"{flag} {value!r}: it must be UTF-8 text, and not empty.")
    return value


def texts(flag: str, values: str | Iterable[str]) -> tuple[str, ...]:
    """Read one text, or several whose order matters. Repeats are left out."""
    if isinstance(values, Set):
        raise UsageError(f"{flag}: the order matters. Pass a list, not a set.")
    each = [values] if isinstance(values, str) else values
    return tuple(dict.fromkeys(text(flag, value) for value in each))


def comma_separated(flag: str, values: str | Iterable[str]) -> tuple[str, ...]:
    each = [values] if isinstance(values, str) else values
    return tuple(dict.fromkeys(name.strip() for value in each for name in value.split(",")))


def path_or_url(flag: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{flag} cannot be of type {type(value).__name__}. Give a name.")
    if not (name := str(os.fspath(value))):
        raise UsageError(f"{flag} is empty. Give a name.")
    return name


def path(flag: str, value: object) -> str:
    if is_url(value):
        raise UsageError(f"{flag} cannot be a URL. Give a path on this machine.")
    return path_or_url(flag, value)
