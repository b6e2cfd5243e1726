"""The words and tables of a report, which the terminal and the page both show."""

import re
import unicodedata
from typing import NamedTuple

from tokenize_corpus.commands.compare.findings import CompareResult, IdRange, SpecialToken
from tokenize_corpus.util.visible import visible

# Python calls these characters printable, but they draw nothing, or look like their composed form.
_HIDDEN = re.compile(
    "[\u0300-\u036f\u1100-\u11ff\u180b-\u180d\u2800\u3099\u309a\u3164\ufe00-\ufe0f\uffa0]"
)
_UNKNOWNS_SHOWN = 10


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]
    # How many columns, from the left, are text and not figures.
    texts: int


def shown(text: str) -> str:
    """Spell out invisible characters, and put a dotted circle under a mark that has no letter."""
    text = _HIDDEN.sub(lambda hidden: ascii(hidden[0])[1:-1], visible(text))
    return f"◌{text}" if text and unicodedata.category(text[0]).startswith("M") else text


def headline(result: CompareResult) -> str:
    noun = "built-in probes" if result.probes else "records"
    share = result.differing / (result.records or 1)
    return f"{result.differing:,} of {result.records:,} {noun} differ ({share:.2%})"


def token_title(result: CompareResult, special: SpecialToken) -> str:
    sides = zip(result.sides, special.ids, special.kinds, strict=True)
    states = (
        f"{side.label}: {kind}" + ("" if n is None else f", id {n}") for side, n, kind in sides
    )
    return f"{special.token} ({'; '.join(states)})"


def tables(result: CompareResult) -> list[Table]:
    labels = [side.label for side in result.sides]
    sides = [
        [
            *(side.label, side.model, f"{side.backend}, {side.engine} engine"),
            *(f"{side.vocab_size:,}", f"{side.tokens:,}", f"{side.unknown_tokens:,}"),
        ]
        for side in result.sides
    ]
    fits = [
        [
            *(fit.file, label, f"{fit.tokens:,}", f"{fit.tokens_per_word:.2f}"),
            *(f"{fit.bytes_per_token:.2f}", f"{fit.unknown_rate:.3%}"),
        ]
        for pair in zip(*(side.inputs for side in result.sides), strict=True)
        for label, fit in zip(labels, pair, strict=True)
    ]
    unknowns = [
        [side.label, text, f"{count:,}"]
        for side in result.sides
        for text, count in list(side.unknowns.items())[:_UNKNOWNS_SHOWN]
    ]
    every = [
        Table("Tokenizers", ["", "model", "backend", "ids", "tokens", "unknown"], sides, 3),
        Table(
            "Ids, which are not counted as a difference",
            ["pieces", *labels],
            list(map(_id_row, result.id_layout)),
            1,
        ),
        Table("Fit", ["input", "", "tokens", "tokens/word", "bytes/token", "unknown"], fits, 2),
        Table("The commonest unknowns", ["", "text", "count"], unknowns, 2),
    ]
    return [table for table in every if table.rows]


def _id_row(run: IdRange) -> list[str]:
    def ids(first: int | None) -> str:
        if first is None:
            return "none"
        return f"{first} to {first + run.count - 1}" if run.count > 1 else str(first)

    pieces = f"{run.count:,} from '{run.piece}' on" if run.count > 1 else run.piece
    return [pieces, ids(run.left), ids(run.right)]
