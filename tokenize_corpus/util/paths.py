"""What the names of inputs and outputs tell us."""

import os
from pathlib import Path

StrPath = str | os.PathLike[str]

STANDARD_STREAM = "-"


def names_descriptor(path: Path) -> bool:
    """Tell whether `path` names an open descriptor. That is a stream, even if a file is behind."""
    path = path.absolute()
    return str(path) in {"/dev/stdin", "/dev/stdout", "/dev/stderr"} or any(
        path.match(pattern) for pattern in ("/dev/fd/*", "/proc/*/fd/*")
    )
