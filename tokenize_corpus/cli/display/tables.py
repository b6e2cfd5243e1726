"""Plain-text tables, whose columns line up whatever the script."""

import math
from collections.abc import Iterator, Mapping, Sequence

from tokenize_corpus.util.visible import visible

_BAR_WIDTH = 40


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
