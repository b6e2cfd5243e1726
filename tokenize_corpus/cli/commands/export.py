"""The options of `export`."""

from typing import Any

import click

from tokenize_corpus.cli import options
from tokenize_corpus.cli.display.messages import say
from tokenize_corpus.cli.display.progress import ProgressDisplay
from tokenize_corpus.cli.grouped_help import GroupedCommand
from tokenize_corpus.cli.options import HELP_SETTINGS, debug_option, option
from tokenize_corpus.commands.export import export

_FORMS = """\
Forms:
  hf            the folder that AutoTokenizer loads, or its tokenizer.json alone
  spm           a .model with each special token as a user-defined symbol
  fairseq-dict  the dict.txt that --format fairseq writes beside its data
"""
_OPTIONS = [
    options.MODEL,
    options.PATTERN,
    options.SPECIAL_TOKEN,
    option("Output", "--to", None, "The form.", required=True),
    option("Output", "--id-layout", None, "For hf. By default xlmr for a bare .model."),
    option("Output", "--overwrite", None, "Replace files that hold something else."),
    options.QUIET,
]


@click.command(
    cls=GroupedCommand, params=[*_OPTIONS], epilog=_FORMS, context_settings=HELP_SETTINGS
)
@click.argument("dest")
@debug_option
def export_command(dest: str, quiet: bool, **given: Any) -> None:
    """Write a tokenizer to DEST in another form."""
    with ProgressDisplay() as display:
        if not quiet and dest != "-":
            display.loading(given["model"])
        result = export(dest, **given)
    if not quiet:
        say(f"wrote {', '.join(map(str, result.files))}: {result.vocab_size:,} ids")
    for warning in result.warnings:
        say(f"warning: {warning}")
