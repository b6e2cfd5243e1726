"""The options of `mix`."""

import json
from dataclasses import asdict
from functools import partial
from typing import Any

import click

from tokenize_corpus.cli.display.messages import say, show
from tokenize_corpus.cli.display.mixing import summary_lines
from tokenize_corpus.cli.display.progress import ProgressDisplay
from tokenize_corpus.cli.grouped_help import GroupedCommand
from tokenize_corpus.cli.options import HELP_SETTINGS, QUIET, debug_option, option
from tokenize_corpus.commands.mix.arguments import CHOICES, checked_count
from tokenize_corpus.commands.mix.command import DEFAULT_SHARD_TOKENS, mix
from tokenize_corpus.util.remote import without_secrets

_EXAMPLES = """\
Examples:
  Shuffle the documents of two sources together:
    tokenize-corpus mix tok/web tok/code run1/
  Ten billion tokens, four fifths from the web, and a validation split:
    tokenize-corpus mix web=tok/web code=tok/code --weight web=0.8 --weight code=0.2 \\
        --max-tokens 10B --split valid=0.001 run1/
  Megatron files from elsewhere, converted in their order:
    tokenize-corpus mix --model gpt2 --no-shuffle --format llmc pile_text_document llmc/

A count of tokens may end in k, M, B or T.
A run that was stopped carries on when the same command is given again.
"""

_amounts = partial(option, "Amounts")
_documents = partial(option, "Documents")
_output = partial(option, "Output")
_tokenizer = partial(option, "Tokenizer (by default the sources' own)")
_running = partial(option, "Running (never changes the output)")

_OPTIONS = [
    _amounts(
        "--weight",
        "LABEL=W",
        "This source's share of the tokens, relative to the other weights. Give one for each.",
        multiple=True,
    ),
    _amounts("--alpha", "A", "Weight each source by its size to the power A.", type=float),
    _amounts(
        "--max-tokens",
        "N",
        "The budget of the training split. By default the most that the weights and the epochs "
        "allow; without weights, every document once.",
    ),
    _amounts("--max-epochs", "E", "How often a document may be used.", type=int, default=1),
    _amounts(
        "--split",
        "NAME=FRACTION",
        "Hold out this part of the documents, as OUTPUT/NAME beside OUTPUT/train. Repeatable.",
        multiple=True,
    ),
    _documents("--seed", "S", "Of the order, and of a partial epoch.", type=int, default=0),
    _documents("--no-shuffle", None, "Keep the order given, to merge or convert."),
    _documents("--min-length", "N", "Drop documents with fewer tokens, BOS and EOS included."),
    _documents("--max-length", "N", "Apply --overflow to documents with more tokens."),
    _documents(
        "--overflow",
        "|".join(CHOICES["--overflow"]),
        "What becomes of a long document. Each part gets the BOS and EOS again.",
        default="split",
    ),
    _output("--format", None, "Any that holds ids. By default the first source's."),
    _output("--dtype", None, "Of a binary file's ids. By default the narrowest that fits."),
    _output("--pack", "N", "Put the documents into rows of N tokens."),
    _output(
        "--pack-mode",
        "|".join(CHOICES["--pack-mode"]),
        "best-fit cuts no document that fits a row, and pads the rows.",
        default="concat",
    ),
    _output("--pack-tail", None, "What concat does with a shard's short last row.", default="keep"),
    _output("--shard-tokens", "N", "About so many in each shard.", default=DEFAULT_SHARD_TOKENS),
    _output(
        "--overwrite",
        None,
        "Replace a file that is not ours, a finished folder, or another job's unfinished work.",
    ),
    _tokenizer("--model", "M", "What foreign files were made with, or where a tokenizer is now."),
    _tokenizer("--pattern", "P", "That of foreign files, if --model is a tiktoken ranks file."),
    _tokenizer("--id-layout", None, "The numbering of foreign files."),
    _tokenizer("--bos-token", "T", "The token that foreign documents start with."),
    _tokenizer("--eos-token", "T", "The token that foreign documents end with."),
    _running("--workers", "N", "Worker processes. By default one for each usable CPU.", type=int),
    _running("--scheduler", "ADDRESS", "Have a Dask cluster do the work."),
    _running("--task", "I/N", "Do share I, from 0, of N, of a stage. A run without it finishes."),
    option("Other", "--dry-run", None, "Show the plan and the disk needed, and write nothing."),
    option("Other", "--json", None, "Print the plan, or the result, as JSON."),
    QUIET,
]


@click.command(
    cls=GroupedCommand, params=[*_OPTIONS], epilog=_EXAMPLES, context_settings=HELP_SETTINGS
)
@click.argument("paths", nargs=-1, metavar="[LABEL=]SOURCE... OUTPUT")
@debug_option
def mix_command(paths: tuple[str, ...], quiet: bool, **options: Any) -> None:
    """Shuffle, weight, split and pack tokenized sources into a training set.

    A SOURCE is an unpacked output of this tool that holds ids, or Megatron files from elsewhere (a
    prefix or a folder, with --model). Its label is its name, unless one is given.
    """
    if len(paths) < 2:
        raise click.UsageError("give at least one SOURCE, and then OUTPUT.")
    as_json = options.pop("json")
    with ProgressDisplay() as display:
        result = mix(paths[:-1], paths[-1], progress=None if quiet else display.show, **options)
    lines = summary_lines(
        result,
        without_secrets(paths[-1]),
        pack=checked_count("--pack", options["pack"]),
        pack_mode=options["pack_mode"],
        is_dry_run=options["dry_run"],
    )
    if as_json:
        show(json.dumps(asdict(result), indent=2, default=str).splitlines())
    elif options["dry_run"]:
        show(lines)
    elif not quiet:
        for line in lines:
            say(line)
    for warning in result.warnings:
        say(f"warning: {warning}")
