"""The options of `decode`."""

import sys

import click

from tokenize_corpus.cli.display.messages import show, write_lines
from tokenize_corpus.cli.options import HELP_SETTINGS, debug_option, moved_model_option
from tokenize_corpus.commands.decode import decode


@click.command(context_settings=HELP_SETTINGS)
@click.argument("output")
@moved_model_option
@debug_option
def decode_command(output: str, model: str | None) -> None:
    """Print the text of each record of OUTPUT, as its tokenizer decodes it."""
    write = show if sys.stdout and sys.stdout.isatty() else write_lines
    write(decode(output, model=model))
