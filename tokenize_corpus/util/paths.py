"""What the names of inputs and outputs tell us."""

import os
from collections.abc import Mapping
from pathlib import Path

StrPath = str | os.PathLike[str]
# What the operating system knows of each file that a run reads, by its name.
Statuses = Mapping[str, os.stat_result | None]

STANDARD_STREAM = "-"


def names_descriptor(path: Path) -> bool:
    """Tell whether `path` names an open descriptor. That is a stream, even if a file is behind."""
    path = path.absolute()
    return str(path) in {"/dev/stdin", "/dev/stdout", "/dev/stderr"} or any(
        path.match(pattern) for pattern in ("/dev/fd/*", "/proc/*/fd/*")
    )


def nearest_existing(path: Path) -> Path:
    """Return `path` if it exists, and otherwise the innermost folder above it that does."""
    return next(place for place in (path, *path.absolute().parents) if place.exists())
