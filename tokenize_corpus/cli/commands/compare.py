"""The options of `compare`."""

import json
from dataclasses import asdict
from functools import partial
from typing import Any

import click

from tokenize_corpus.cli import options
from tokenize_corpus.cli.display.comparison import report_lines
from tokenize_corpus.cli.display.messages import write_lines
from tokenize_corpus.cli.display.progress import ProgressDisplay
from tokenize_corpus.cli.display.summary import show_warnings
from tokenize_corpus.cli.grouped_help import GroupedCommand
from tokenize_corpus.cli.options import HELP_SETTINGS, debug_option, option
from tokenize_corpus.commands.compare.command import compare

_EXAMPLES = """\
Examples:
  Raw SentencePiece, and Hugging Face with a token added:
    tokenize-corpus compare --model swiss.model --special-token '<medium>' corpus.txt
  Which of two vocabularies fits each language better:
    tokenize-corpus compare --model sweep/bpe --against sweep/unigram de.txt fr.txt
"""

_tokenizer = partial(option, "Tokenizer")
_report = partial(option, "Report")

_OPTIONS = [
    options.MODEL,
    options.PATTERN,
    options.SPECIAL_TOKEN,
    _tokenizer("--id-layout", None, "Of the Hugging Face side, or with --against, of --model."),
    _tokenizer("--against", "M2", "Compare --model with this one, each as encode would run it."),
    _tokenizer("--backend", None, "With --against: that of --model."),
    _tokenizer("--against-backend", None, "That of --against."),
    _tokenizer("--against-pattern", "P", "The --pattern of --against."),
    _report("--json", None, "Print the report as JSON."),
    _report("--html", "FILE", "Also write it as one page."),
    _report("--overwrite", None, "Replace a FILE that is no such page."),
    _report("--check", None, "Exit with 1 if any record differs."),
    *options.INPUT_OPTIONS,
    *options.SPEED_OPTIONS,
    option("Other", "--quiet", None, "Show no progress."),
]


@click.command(
    cls=GroupedCommand, params=[*_OPTIONS], epilog=_EXAMPLES, context_settings=HELP_SETTINGS
)
@click.argument("inputs", nargs=-1, metavar="[INPUT...]")
@debug_option
def compare_command(inputs: tuple[str, ...], quiet: bool, check: bool, **given: Any) -> None:
    """Show where SentencePiece and Hugging Face disagree, why, and what to do.

    An INPUT is as for encode. With none, built-in probes are compared.
    """
    as_json = given.pop("json")
    with ProgressDisplay() as display:
        if not quiet:
            display.loading(*filter(None, [given["model"], given["against"]]))
        result = compare(inputs or None, progress=None if quiet else display.show, **given)
    show_warnings(result, given["on_error"])
    if given["html"] != "-":
        write_lines([json.dumps(asdict(result), indent=2)] if as_json else report_lines(result))
    if check and result.differing:
        raise click.exceptions.Exit(1)
