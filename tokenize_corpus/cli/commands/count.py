"""The options of `count`, and its tables."""

import json
from collections.abc import Iterator
from dataclasses import asdict, astuple
from typing import Any

import click

from tokenize_corpus.cli import options
from tokenize_corpus.cli.display.messages import show
from tokenize_corpus.cli.display.progress import ProgressDisplay
from tokenize_corpus.cli.display.summary import show_warnings
from tokenize_corpus.cli.display.tables import table
from tokenize_corpus.cli.grouped_help import GroupedCommand
from tokenize_corpus.cli.options import HELP_SETTINGS, debug_option, option
from tokenize_corpus.commands.count.command import count
from tokenize_corpus.commands.count.results import CountResult, Figures, TokenizerCount
from tokenize_corpus.tokenizer.options import DEFAULT_MODEL
from tokenize_corpus.util.sizes import format_size

_EXAMPLES = """\
Examples:
  The tokens that encode would write:
    tokenize-corpus count --model swiss.model --eos corpus/
  Which of two tokenizers suits each language:
    tokenize-corpus count --model gpt2 --model FacebookAI/xlm-roberta-base de.txt fr.txt
"""
_HEADINGS = ["records", "bytes", "tokens", "bytes/token", "unknown", "p50", "p90", "p99", "longest"]
_INPUTS_SHOWN = 40

_OPTIONS = [
    option(
        "Tokenizer",
        "--model",
        "M",
        f"As for encode. Repeatable.  [default: {DEFAULT_MODEL}]",
        multiple=True,
    ),
    options.BACKEND,
    options.PATTERN,
    options.SPECIAL_TOKEN,
    options.LITERAL_SPECIALS,
    *options.framing_options("Tokenizer"),
    *options.INPUT_OPTIONS,
    *options.SPEED_OPTIONS,
    option("Other", "--json", None, "Print the figures as JSON."),
    option("Other", "--quiet", None, "Show no progress."),
]


@click.command(
    cls=GroupedCommand, params=[*_OPTIONS], epilog=_EXAMPLES, context_settings=HELP_SETTINGS
)
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@debug_option
def count_command(
    inputs: tuple[str, ...], model: tuple[str, ...], quiet: bool, **given: Any
) -> None:
    """Count the tokens of a corpus under each tokenizer, and write nothing.

    An INPUT is as for encode. It is read once for all tokenizers, so it may be a pipe.
    """
    as_json, models = given.pop("json"), model or (DEFAULT_MODEL,)
    with ProgressDisplay() as display:
        if not quiet:
            display.loading(*models)
        result = count(inputs, model=models, progress=None if quiet else display.show, **given)
    show(json.dumps(asdict(result), indent=2).splitlines() if as_json else _report(result))
    show_warnings(result, given["on_error"])


def _report(result: CountResult) -> Iterator[str]:
    for number, tokenizer in enumerate(result.tokenizers):
        if number:
            yield ""
        yield (
            f"{tokenizer.model} ({tokenizer.backend}, {tokenizer.vocab_size:,} ids): "
            f"{tokenizer.tokens:,} tokens{_against(tokenizer, result.tokenizers[0])}"
        )
        rows = [[entry.name, *_cells(entry)] for entry in tokenizer.inputs[:_INPUTS_SHOWN]]
        if more := len(tokenizer.inputs[_INPUTS_SHOWN:]):
            rows.append([f"{more:,} more in --json", *[""] * len(_HEADINGS)])
        if len(rows) > 1:
            rows.append(["all", *_cells(tokenizer)])
        yield from (f"  {line}" for line in table(["input", *_HEADINGS], rows))


def _against(tokenizer: TokenizerCount, first: TokenizerCount) -> str:
    if tokenizer is first or not first.tokens:
        return ""
    return f", {tokenizer.tokens / first.tokens:.2f} times as many as {first.model}"


def _cells(figures: Figures) -> list[str]:
    lengths = astuple(figures.lengths)[1:] if figures.lengths else ()
    return [
        f"{figures.records:,}",
        format_size(figures.bytes),
        f"{figures.tokens:,}",
        f"{figures.bytes_per_token:.2f}",
        f"{figures.unknown_rate:.3%}",
        *([f"{length:,}" for length in lengths] or ["-"] * 4),
    ]
