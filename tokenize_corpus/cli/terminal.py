"""Lines for the user: messages on standard error, reports on standard output, and tables."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from tokenize_corpus.storage.unstaged import open_stream
from tokenize_corpus.util.display import visible
from tokenize_corpus.util.paths import STANDARD_STREAM

_WRITE_SIZE = 1 << 16
_BAR_WIDTH = 40


def say(*lines: str) -> None:
    for line in lines if sys.stderr else ():  # Otherwise print would write among the tokens.
        with suppress(OSError):  # A lost log is no reason to lose the run.
            print(visible(line), file=sys.stderr, flush=True)


def warn(*warnings: str) -> None:
    say(*(f"warning: {warning}" for warning in warnings))


def show(lines: Iterable[str]) -> None:
    write_lines(map(visible, lines))


def show_json(content: object) -> None:
    write_lines([json.dumps(content, indent=2, default=str)])


def write_lines(lines: Iterable[str]) -> None:
    """Write the lines to standard output unchanged, in UTF-8 whatever the locale."""
    with open_stream(STANDARD_STREAM) as file:
        waiting = bytearray()
        for line in lines:
            waiting += f"{line}\n".encode()
            if len(waiting) >= _WRITE_SIZE:
                file.write(bytes(waiting))
                waiting.clear()
        file.write(bytes(waiting))


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def labelled(rows: Mapping[str, str]) -> Iterator[str]:
    """Return a line for each label and its value, leaving out those with no value."""
    return (f"  {label:<10} {value}" for label, value in rows.items() if value)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> Iterator[str]:
    """Yield a table's lines. The first `left` columns are aligned left, and the others right."""
    from rich.cells import cell_len

    cells = [list(map(visible, row)) for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [row[i] + gap if i < left else gap + row[i] for i, gap in enumerate(gaps)]
        yield "  ".join(padded).rstrip()


def bar(share: float) -> str:
    return "█" * math.ceil(share * _BAR_WIDTH)
