"""The options of `export`."""

from typing import Any, get_args

import click

from tokenize_corpus.cli.messages import say
from tokenize_corpus.cli.options import HELP_SETTINGS, debug_option
from tokenize_corpus.commands.export import ExportTarget, export
from tokenize_corpus.encoders.options import DEFAULT_MODEL


@click.command(context_settings=HELP_SETTINGS)
@click.argument("dest")
@click.option("--to", metavar="|".join(get_args(ExportTarget)), required=True, help="The form.")
@click.option(
    "--model", metavar="M", default=DEFAULT_MODEL, show_default=True, help="The tokenizer."
)
@click.option("--special-token", metavar="T", multiple=True, help="Keep T whole. Repeatable.")
@click.option("--overwrite", is_flag=True, help="Replace files that hold something else.")
@click.option("--quiet", is_flag=True, help="Print only errors.")
@debug_option
def export_command(dest: str, quiet: bool, **options: Any) -> None:
    """Write a tokenizer to DEST in another form.

    fairseq-dict is the dict.txt that --format fairseq writes beside its data.
    """
    result = export(dest, **options)
    if not quiet:
        say(f"wrote {', '.join(map(str, result.files))}: {result.vocab_size:,} ids")
