"""The command line of `compare`, and what it prints."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import click

from tokenize_corpus.cli.flags import command
from tokenize_corpus.cli.progress import ProgressDisplay
from tokenize_corpus.cli.summary import show_warnings
from tokenize_corpus.cli.terminal import bar, indented, show_json, table, write_lines
from tokenize_corpus.commands.compare.command import CompareOptions, compare
from tokenize_corpus.commands.compare.findings import CompareResult, Example, Probe
from tokenize_corpus.commands.compare.report import headline, shown, tables, token_title
from tokenize_corpus.options.tokenizer import DEFAULT_MODEL

_EXAMPLES = """\
Examples:
  Raw SentencePiece, and Hugging Face with a token added:
    tokenize-corpus compare --model swiss.model --special-token '<medium>' corpus.txt
  Which of two vocabularies fits each language better:
    tokenize-corpus compare --model sweep/bpe --against sweep/unigram de.txt fr.txt
"""
_EXAMPLES_SHOWN = 3
_COLOURS = ("cyan", "yellow")


@command(CompareOptions, "[INPUT...]", "json", "check", "quiet", examples=_EXAMPLES)
def compare_command(paths: tuple[str, ...], given: dict[str, Any], flags: set[str]) -> None:
    """Show where SentencePiece and Hugging Face disagree, why, and what to do.

    An INPUT is as for encode. With none, built-in probes are compared.
    """
    models = filter(None, [given.get("model", DEFAULT_MODEL), given.get("against")])
    with ProgressDisplay(flags, *models) as display:
        result = compare(paths or None, progress=display.show, **given)
    show_warnings(result, given)
    if given.get("html") != "-":
        show_json(asdict(result)) if "json" in flags else write_lines(report_lines(result))
    if "check" in flags and result.differing:
        raise click.exceptions.Exit(1)


def report_lines(result: CompareResult) -> Iterator[str]:
    lines, on_terminal = list(_lines(result)), sys.stdout and sys.stdout.isatty()
    if on_terminal and len(lines) >= shutil.get_terminal_size().lines:
        lines += ["", *_conclusion(result)]  # The first one has scrolled out of sight.
    coloured = on_terminal and not os.environ.get("NO_COLOR")
    return iter(lines) if coloured else map(click.unstyle, lines)


def _conclusion(result: CompareResult) -> Iterator[str]:
    yield click.style(headline(result), bold=True)
    if not result.same_vocabulary:
        yield "The vocabularies differ, so no other cause is looked for."
    if result.advice:
        yield from _section("Advice", [shown(line) for line in result.advice])


def _lines(result: CompareResult) -> Iterator[str]:
    labels = [side.label for side in result.sides]
    yield from _conclusion(result)
    for title, headings, rows, texts in tables(result):
        yield from _section(title, table(headings, [[*map(shown, row)] for row in rows], texts))
    for special in result.special_tokens:
        yield from _section(token_title(result, special), _probes(special.probes, labels))
    if result.probes:
        yield from _section("Built-in probes", _probes(result.probes, labels))
    elif result.causes:
        rows = [[cause, f"{count:,}"] for cause, count in result.causes.items()]
        heading, *lines = table(["cause", "records"], rows)
        bars = (bar(count / result.differing) for count in result.causes.values())
        yield from _section("Causes", [heading, *map("{}  {}".format, lines, bars)])
        for cause in result.causes:
            examples = [e for e in result.examples if e.cause == cause][:_EXAMPLES_SHOWN]
            yield from _section(cause, (line for e in examples for line in _example(e, labels)))


def _section(title: str, lines: Iterator[str] | list[str]) -> Iterator[str]:
    yield ""
    yield click.style(shown(title), bold=True)
    yield from indented(lines)


def _joined(pieces: Sequence[str]) -> str:
    return " ".join(shown(piece).replace(" ", "\\x20") for piece in pieces)


def _example(example: Example, labels: Sequence[str]) -> Iterator[str]:
    from rich.cells import cell_len

    yield f"{shown(example.file)}, line {example.line}: {shown(example.text)}"
    sides = _joined(example.left), _joined(example.right)
    for label, pieces, colour in zip(labels, sides, _COLOURS, strict=True):
        gap = " " * (max(map(cell_len, sides)) - cell_len(pieces))
        parts = (
            _joined(example.before),
            f"[{click.style(pieces, colour)}{gap}]",
            _joined(example.after),
        )
        yield f"  {label:<4}{' '.join(filter(None, parts))}"
    yield click.style(f"  {shown(example.evidence)}", dim=True)


def _probes(probes: Sequence[Probe], labels: Sequence[str]) -> Iterator[str]:
    rows = [
        [p.name, shown(p.text), _joined(p.left), _joined(p.right), ", ".join(p.causes)]
        for p in probes
    ]
    heading, *lines = table(["", "text", *labels, "cause"], rows, 5)
    yield heading
    for probe, line in zip(probes, lines, strict=True):
        is_same = probe.left == probe.right
        yield click.style(line, dim=True) if is_same else click.style(line, "yellow")
