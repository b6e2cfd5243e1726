"""The command line of `decode`, and what it prints."""

import sys
from typing import Any

from tokenize_corpus.cli.flags import command
from tokenize_corpus.cli.terminal import show, write_lines
from tokenize_corpus.commands.decode import decode
from tokenize_corpus.options.tokenizer import FinishedOutputOptions


@command(FinishedOutputOptions, "OUTPUT")
def decode_command(paths: tuple[str, ...], given: dict[str, Any], flags: set[str]) -> None:
    """Print the text of each record of OUTPUT, as its tokenizer decodes it."""
    write = show if sys.stdout and sys.stdout.isatty() else write_lines
    write(decode(paths[0], **given))
