"""The report: the words and tables that the terminal shows too, and the page made of them.

The page has no script and loads nothing, and its policy forbids both.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from typing import NamedTuple

from tokenize_corpus.commands.compare.causes import CAUSES
from tokenize_corpus.commands.compare.findings import (
    CompareResult,
    Example,
    IdRange,
    Probe,
    SpecialToken,
)
from tokenize_corpus.util.display import visible

# Python calls these characters printable, but they draw nothing, or look like their composed form.
_HIDDEN = re.compile(
    "[\u0300-\u036f\u1100-\u11ff\u180b-\u180d\u2800\u3099\u309a\u3164\ufe00-\ufe0f\uffa0]"
)
_UNKNOWNS_SHOWN = 10
PAGE_START = "<!DOCTYPE html>\n<!-- tokenize-corpus compare -->"
_HEAD = f"""{PAGE_START}
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>tokenize-corpus compare</title>"""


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


def page_of(result: CompareResult) -> bytes:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    filters = (
        f"body:has(#cause-{n}:checked) article:not(.cause-{n}) {{ display: none; }}"
        for n in range(len(CAUSES))
    )
    return "\n".join([_HEAD, "<style>", style, *filters, "</style>", *_body(result), ""]).encode()


def _text(text: str) -> str:
    """Escape and isolate `text`, so that right-to-left text reorders nothing around it."""
    return f"<bdi>{escape(shown(text))}</bdi>"


def _body(result: CompareResult) -> Iterator[str]:
    labels = [side.label for side in result.sides]
    yield f"<h1>{headline(result)}</h1>"
    models = " against ".join(f"{side.label}: {_text(side.model)}" for side in result.sides)
    yield f"<p class=quiet>{models}</p>"
    for line in result.advice:
        start, _, rest = line.partition("`")
        flags, _, end = rest.rpartition("`")
        yield f"<p class=advice>{_text(start)}<code>{_text(flags)}</code>{_text(end)}</p>"
    if result.causes:
        yield from _chart(result)
        yield "<h2>Examples</h2><div class=cards>"
        yield from (_example(example, labels) for example in result.examples)
        yield "</div>"
    for table in tables(result):
        yield f"<h2>{table.title}</h2>"
        yield _table(table.headings, ([*map(_text, row)] for row in table.rows), table.texts)
    for special in result.special_tokens:
        yield f"<h2>{_text(token_title(result, special))}</h2>"
        yield _probes(special.probes, labels)
    if result.probes:
        yield "<h2>Built-in probes</h2>"
        yield _probes(result.probes, labels)


def _chart(result: CompareResult) -> Iterator[str]:
    yield "<h2>Records by cause <small>Choose one to filter the examples.</small></h2><form>"
    rows = [("all", "any cause", result.differing)]
    rows += [(f"cause-{CAUSES.index(c)}", c, count) for c, count in result.causes.items()]
    for key, name, count in rows:
        yield (
            f'<label class="{key}"><input type=radio name=cause id="{key}"'
            f"{' checked' * (key == 'all')}><span>{name}</span><span class=figure>{count:,}</span>"
            f'<span class=bar style="width: {count / result.differing:.1%}"></span></label>'
        )
    yield "</form>"


def _chips(pieces: Iterable[str], kind: str = "") -> str:
    return "".join(f'<span class="chip {kind}">{_text(piece)}</span>' for piece in pieces)


def _example(example: Example, labels: Sequence[str]) -> str:
    rows = "".join(
        f"<tr><th>{label}<td>{_chips(example.before)}<td>{_chips(pieces, kind)}"
        f"<td>{_chips(example.after)}"
        for label, pieces, kind in zip(
            labels, (example.left, example.right), ("left", "right"), strict=True
        )
    )
    return (
        f'<article class="cause-{CAUSES.index(example.cause)}"><h3>{example.cause} '
        f"<small>{_text(example.file)}, line {example.line}</small></h3>"
        f"<p class=source>{_text(example.text)}</p><table>{rows}</table>"
        f"<p class=quiet>{_text(example.evidence)}</p></article>"
    )


def _probes(probes: Sequence[Probe], labels: Sequence[str]) -> str:
    rows = (
        [
            *(probe.name, _text(probe.text)),
            _chips(probe.left, "left" * (probe.left != probe.right)),
            _chips(probe.right, "right" * (probe.left != probe.right)),
            ", ".join(probe.causes),
        ]
        for probe in probes
    )
    return _table(["", "text", *labels, "cause"], rows, 5)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], texts: int) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        kinds = (" class=figure" * (n >= texts) for n in range(len(cells)))
        return "<tr>" + "".join(f"<{tag}{k}>{cell}" for k, cell in zip(kinds, cells, strict=True))

    lines = [line("th", headings), *(line("td", row) for row in rows)]
    return f"<div class=wide><table class=list>{''.join(lines)}</table></div>"
