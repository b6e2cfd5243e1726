"""The command line of `encode`, and what it prints."""

from typing import Any

import click

from tokenize_corpus.cli.flags import command, split_off_last
from tokenize_corpus.cli.progress import ProgressDisplay
from tokenize_corpus.cli.summary import show_summary, show_warnings
from tokenize_corpus.commands.encode.command import EncodeOptions, encode
from tokenize_corpus.options.tokenizer import DEFAULT_MODEL
from tokenize_corpus.util.errors import without_secrets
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
Other commands, each with its own --help:
  count, mix, verify, inspect, decode, train, compare, export
Exit status: 0 done, 1 bad data or I/O, 2 bad usage, 130 interrupted.
"""


@click.version_option(VERSION, message="tokenize-corpus %(version)s")
@command(EncodeOptions, "INPUT... OUTPUT", "quiet", examples=_EXAMPLES)
def encode_command(paths: tuple[str, ...], given: dict[str, Any], flags: set[str]) -> None:
    """Tokenize a corpus exactly as SentencePiece, Hugging Face or tiktoken would.

    An INPUT is a file, a folder, a glob, a URL or a pipe: text, JSON Lines, CSV, Parquet or
    Arrow. OUTPUT is a file, or a folder for shards. - is standard input or output.
    """
    inputs, output = split_off_last(paths, "INPUT", "OUTPUT")
    with ProgressDisplay(flags, given.get("model", DEFAULT_MODEL)) as display:
        result = encode(inputs, output, progress=display.show, **given)
    if "quiet" not in flags:
        show_summary(result, without_secrets(output), given)
    show_warnings(result, given)
