"""The options of `encode`."""

from functools import partial
from typing import Any

import click

from tokenize_corpus.cli.grouped_help import GroupedCommand, GroupedOption
from tokenize_corpus.cli.options import HELP_SETTINGS, debug_option
from tokenize_corpus.cli.progress import ProgressDisplay
from tokenize_corpus.cli.summary import show_summary, show_warnings
from tokenize_corpus.commands.encode import (
    CHOICES,
    DEFAULT_CHUNK_SIZE,
    DEFAULT_MAX_RECORD_SIZE,
    DEFAULT_SHARD_SIZE,
    encode,
)
from tokenize_corpus.core.version import VERSION
from tokenize_corpus.encoders.options import DEFAULT_MODEL
from tokenize_corpus.sources.options import UTF8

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
Other commands, each with its own --help: verify, inspect, decode, export.
Exit status: 0 done, 1 bad data or I/O, 2 bad usage, 130 interrupted.
"""


def _option(group: str, name: str, metavar: str | None, text: str, **more: Any) -> GroupedOption:
    if name in CHOICES:
        metavar = "|".join(CHOICES[name])
    return GroupedOption(
        group, name, metavar=metavar, is_flag=not metavar, help=text, show_default=True, **more
    )


_tokenizer = partial(_option, "Tokenizer")
_input = partial(_option, "Input")
_output = partial(_option, "Output")
_speed = partial(_option, "Speed (never changes the output)")
_other = partial(_option, "Other")

_OPTIONS = [
    _tokenizer(
        "--model",
        "M",
        "A .model file, a tokenizer.json, a folder, or a hub name with optional @revision.",
        default=DEFAULT_MODEL,
    ),
    _tokenizer(
        "--backend", None, "Whose result the output equals. By default spm for a .model, else hf."
    ),
    _tokenizer("--special-token", "T", "Keep T whole. Repeatable.", multiple=True),
    _tokenizer(
        "--id-layout",
        None,
        "Numbering of a SentencePiece model. By default that of its tokenizer.json; "
        "for a bare .model, spm under spm and xlmr under hf.",
    ),
    _tokenizer("--literal-specials", None, "Spell out control tokens such as <s> in the text."),
    _input("--input-format", None, "By default told by the extension, and else text."),
    _input(
        "--text-field",
        "F",
        "The text's field in JSON Lines or Parquet, as in meta.body. By default text.",
    ),
    _input("--record", None, "What one record of a text file is.", default="line"),
    _input("--encoding", "E", "Of text and JSON Lines.", default=UTF8),
    _input("--on-error", None, "What to do with a bad record.", default="stop"),
    _input(
        "--max-record-size",
        "SIZE",
        "A larger record stops the run.",
        default=DEFAULT_MAX_RECORD_SIZE,
    ),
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
    _output("--bos", None, "Put one BOS token before each record."),
    _output("--eos", None, "Put one EOS token after each record."),
    _output("--bos-token", "T", "Use T as BOS. Implies --bos."),
    _output("--eos-token", "T", "Use T as EOS. Implies --eos."),
    _output("--skip-empty", None, "Drop, and count, records that give no token."),
    _output("--shard-size", "SIZE", "Input that goes into one shard.", default=DEFAULT_SHARD_SIZE),
    _output(
        "--overwrite",
        None,
        "Replace a file that is not ours, a finished folder, or another job's unfinished work.",
    ),
    _speed("--workers", "N", "Worker processes. By default one for each usable CPU.", type=int),
    _speed(
        "--chunk-size",
        "SIZE",
        "Input handed to a worker at a time, as in 4MB, 512KiB or 100.",
        default=DEFAULT_CHUNK_SIZE,
    ),
    _speed("--engine", None, "fast refuses a tokenizer that it cannot do exactly.", default="auto"),
    _other("--quiet", None, "Print only errors and warnings."),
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
    """Tokenize a corpus exactly as SentencePiece or Hugging Face would.

    An INPUT is a file, a folder, a glob or a pipe: text, JSON Lines or Parquet, plain or
    compressed. OUTPUT is a file, or a folder for shards. - is standard input or output.
    """
    if len(paths) < 2:
        raise click.UsageError("give at least one INPUT, and then OUTPUT.")
    with ProgressDisplay() as display:
        result = encode(paths[:-1], paths[-1], progress=None if quiet else display.show, **options)
    if not quiet:
        show_summary(result, paths[-1], options["per_file"], options["pack"])
    show_warnings(result, options["on_error"])
