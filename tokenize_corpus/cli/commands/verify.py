"""The options of `verify`."""

from typing import Any

import click

from tokenize_corpus.cli.display.messages import say
from tokenize_corpus.cli.display.progress import ProgressDisplay
from tokenize_corpus.cli.options import HELP_SETTINGS, debug_option, moved_model_option
from tokenize_corpus.commands.verify.command import verify
from tokenize_corpus.util.remote import without_secrets


@click.command(context_settings=HELP_SETTINGS)
@click.argument("output")
@click.option("--deep", is_flag=True, help="Also make it again from its inputs, and compare.")
@moved_model_option
@click.option("--workers", metavar="N", type=int, help="By default one for each usable CPU.")
@click.option("--quiet", is_flag=True, help="Print only errors.")
@debug_option
def verify_command(output: str, quiet: bool, **options: Any) -> None:
    """Check the files, checksums and counts of OUTPUT against its manifest.

    The exit status is 1 if anything differs.
    """
    with ProgressDisplay() as display:
        result = verify(output, progress=None if quiet else display.show, **options)
    if not quiet:
        verdict = "matches its manifest" + (f" and {result.compared_with}" if result.deep else "")
        files = "1 file" if len(result.files) == 1 else f"{len(result.files):,} files"
        name = without_secrets(output)
        say(f"{name} {verdict}: {files}, {result.records:,} records, {result.tokens:,} tokens")
