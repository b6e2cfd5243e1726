"""Sizes in bytes, as people write them."""

import re
from decimal import Decimal

from tokenize_corpus.util.errors import UsageError

_PREFIXES = "kmgt"
_SIZE = re.compile(rf"(\d+(?:\.\d+)?) ?(?:([{_PREFIXES}])(i)?)?b?", re.IGNORECASE | re.ASCII)


def parse_size(size: int | str, option: str) -> int:
    if match := _SIZE.fullmatch(str(size).strip()):
        number, prefix, binary = match.groups()
        power = _PREFIXES.index(prefix.lower()) + 1 if prefix else 0
        if count := int(Decimal(number) * (1024 if binary else 1000) ** power):
            return count
    raise UsageError(
        f"{option} {size}: not a size. Give at least one byte, as in 4MB, 512KiB or 100."
    )


def format_size(count: float) -> str:
    for power, unit in ((4, "TB"), (3, "GB"), (2, "MB"), (1, "kB")):
        if count >= 1000**power:
            return f"{count / 1000**power:.1f} {unit}"
    return f"{count:.0f} B"
