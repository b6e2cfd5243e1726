"""The command line of `count`, and what it prints."""

from collections.abc import Iterator
from dataclasses import asdict, astuple
from typing import Any

from tokenize_corpus.cli.flags import command
from tokenize_corpus.cli.progress import ProgressDisplay
from tokenize_corpus.cli.summary import show_warnings
from tokenize_corpus.cli.terminal import indented, show, show_json, table
from tokenize_corpus.commands.count import CountOptions, CountResult, Figures, TokenizerCount, count
from tokenize_corpus.options.tokenizer import DEFAULT_MODEL
from tokenize_corpus.util.display import format_size

_EXAMPLES = """\
Examples:
  The tokens that encode would write:
    tokenize-corpus count --model swiss.model --eos corpus/
  Which of two tokenizers suits each language:
    tokenize-corpus count --model gpt2 --model FacebookAI/xlm-roberta-base de.txt fr.txt
"""
_HEADINGS = ["records", "bytes", "tokens", "bytes/token", "unknown", "p50", "p90", "p99", "longest"]
_INPUTS_SHOWN = 40


@command(CountOptions, "[LABEL=]INPUT...", "json", "quiet", examples=_EXAMPLES)
def count_command(paths: tuple[str, ...], given: dict[str, Any], flags: set[str]) -> None:
    """Count the tokens of a corpus under each tokenizer, and write nothing.

    An INPUT is as for encode. It is read once for all tokenizers, so it may be a pipe.
    Inputs with the same LABEL are counted together.
    """
    with ProgressDisplay(flags, *given.get("model", [DEFAULT_MODEL])) as display:
        result = count(paths, progress=display.show, **given)
    show_json(asdict(result)) if "json" in flags else show(_report(result))
    show_warnings(result, given)


def _report(result: CountResult) -> Iterator[str]:
    for number, tokenizer in enumerate(result.tokenizers):
        if number:
            yield ""
        yield (
            f"{tokenizer.model} ({tokenizer.backend}, {tokenizer.vocab_size:,} ids): "
            f"{tokenizer.tokens:,} tokens{_against(tokenizer, result.tokenizers[0])}"
        )
        if (trained := tokenizer.trained_tokens) is not None:
            yield f"  {trained:,} of them are trained ({trained / tokenizer.tokens:.1%})"
        rows = [[entry.name, *_cells(entry)] for entry in tokenizer.inputs[:_INPUTS_SHOWN]]
        if more := len(tokenizer.inputs[_INPUTS_SHOWN:]):
            rows.append([f"{more:,} more in --json", *[""] * len(_HEADINGS)])
        if len(rows) > 1:
            rows.append(["all", *_cells(tokenizer)])
        yield from indented(table(["input", *_HEADINGS], rows))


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
