"""The options of `encode`."""

from functools import partial
from typing import Any

import click

from tokenize_corpus.cli.display.progress import ProgressDisplay
from tokenize_corpus.cli.display.summary import show_summary, show_warnings
from tokenize_corpus.cli.grouped_help import GroupedCommand
from tokenize_corpus.cli.options import (
    BACKEND,
    HELP_SETTINGS,
    INPUT_OPTIONS,
    LITERAL_SPECIALS,
    MODEL,
    PATTERN,
    QUIET,
    SPECIAL_TOKEN,
    SPEED_OPTIONS,
    debug_option,
    framing_options,
    option,
)
from tokenize_corpus.commands.encode.command import (
    DEFAULT_SHARD_SIZE,
    encode,
)
from tokenize_corpus.storage.manifest import DICTIONARY_NAME
from tokenize_corpus.util.remote import without_secrets
from tokenize_corpus.util.version import VERSION

_EXAMPLES = """\
Examples:
  Pieces, exactly as SentencePiece gives them:
    tokenize-corpus --backend spm --model swiss.model in.txt out.txt
  With tokens that are kept whole:
    tokenize-corpus --model swiss.model --special-token '<year>' in.txt out.txt
  XLM-R's ids, each record ending in EOS, as a folder of Parquet shards:
    tokenize-corpus --format parquet --eos de.txt fr.txt shards/
  The .bin and .idx that Megatron trains on:
    tokenize-corpus --format megatron --eos corpus/ train.bin
  Compressed JSON Lines, carrying on past broken records:
    tokenize-corpus --format ids --on-error skip 'c4/*.json.gz' ids.txt.zst

A run that was stopped carries on when the same command is given again.
Other commands, each with its own --help: count, verify, inspect, decode, train, compare, export.
Exit status: 0 done, 1 bad data or I/O, 2 bad usage, 130 interrupted.
"""


_tokenizer = partial(option, "Tokenizer")
_output = partial(option, "Output")

_OPTIONS = [
    MODEL,
    BACKEND,
    PATTERN,
    SPECIAL_TOKEN,
    _tokenizer(
        "--id-layout",
        None,
        "Numbering of a SentencePiece model. By default that of its tokenizer.json; "
        "for a bare .model, spm under spm and xlmr under hf.",
    ),
    LITERAL_SPECIALS,
    *INPUT_OPTIONS,
    _output("--format", None, "By default parquet if OUTPUT ends in .parquet, else pieces."),
    _output("--per-file", None, "Write one result for each input into the folder OUTPUT."),
    _output("--dtype", None, "Of a .bin file's ids. By default the narrowest that fits."),
    _output("--pack", "N", "Join records, in order, into rows of N tokens.", type=int),
    _output("--pack-tail", None, "What becomes of each shard's short last row.", default="keep"),
    _output(
        "--keep-field",
        "F[:TYPE]",
        "Carry this input field into a Parquet column. Repeatable.",
        multiple=True,
    ),
    _output("--provenance", None, "Add the Parquet columns source_file and source_line."),
    _output(
        "--dictionary-name", "NAME", "For fairseq, as in dict.de.txt.", default=DICTIONARY_NAME
    ),
    *framing_options("Output"),
    _output("--shard-size", "SIZE", "Input that goes into one shard.", default=DEFAULT_SHARD_SIZE),
    _output(
        "--overwrite",
        None,
        "Replace a file that is not ours, a finished folder, or another job's unfinished work.",
    ),
    *SPEED_OPTIONS,
    option("Many machines", "--scheduler", "ADDRESS", "Have a Dask cluster write the shards."),
    option(
        "Many machines", "--task", "I/N", "Do share I, from 0, of N. A run without it finishes."
    ),
    QUIET,
]


@click.command(
    cls=GroupedCommand,
    params=[*_OPTIONS],
    epilog=_EXAMPLES,
    context_settings=HELP_SETTINGS,
)
@click.argument("paths", nargs=-1, metavar="INPUT... OUTPUT")
@debug_option
@click.version_option(VERSION, message="tokenize-corpus %(version)s")
def encode_command(paths: tuple[str, ...], quiet: bool, **options: Any) -> None:
    """Tokenize a corpus exactly as SentencePiece, Hugging Face or tiktoken would.

    An INPUT is a file, a folder, a glob, a URL or a pipe: text, JSON Lines, CSV, Parquet or
    Arrow. OUTPUT is a file, or a folder for shards. - is standard input or output.
    """
    if len(paths) < 2:
        raise click.UsageError("give at least one INPUT, and then OUTPUT.")
    with ProgressDisplay() as display:
        if not quiet:
            display.loading(options["model"])
        result = encode(paths[:-1], paths[-1], progress=None if quiet else display.show, **options)
    if not quiet:
        show_summary(result, without_secrets(paths[-1]), options)
    show_warnings(result, options["on_error"])
