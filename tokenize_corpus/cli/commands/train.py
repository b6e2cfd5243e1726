"""The options of `train`."""

from functools import partial
from typing import Any

import click

from tokenize_corpus.cli import options
from tokenize_corpus.cli.display.summary import show_warnings
from tokenize_corpus.cli.display.training import TrainDisplay, show_trained
from tokenize_corpus.cli.grouped_help import GroupedCommand
from tokenize_corpus.cli.options import HELP_SETTINGS, debug_option, option
from tokenize_corpus.commands.train.command import DEFAULT_MAX_BYTES, DEFAULT_MAX_RECORDS, train
from tokenize_corpus.commands.train.recipe import NORMALIZATION_RULES, SPLITTERS

_EXAMPLES = """\
Examples:
  Byte-level BPE:
    tokenize-corpus train --backend hf --algorithm bpe --vocab-size 32000 corpus/ out/
  SentencePiece Unigram, with the smaller language repeated:
    tokenize-corpus train --backend spm --algorithm unigram --vocab-size 32000 \\
        --alpha 0.3 de=de.txt rm=rm.txt out/
"""

_what = partial(option, "Tokenizer")
_sample = partial(option, "Sample")
_spm = partial(option, "For spm")
_hf = partial(option, "For hf")
_other = partial(option, "Other")

_OPTIONS = [
    _what("--backend", "hf|spm", "Whose trainer is used.", required=True),
    _what(
        "--algorithm",
        "A[,A]",
        "unigram or bpe; for hf also wordpiece or wordlevel. Several get a subfolder each.",
        required=True,
    ),
    _what("--vocab-size", "N", "Entries, special tokens included.", type=int, required=True),
    options.SPECIAL_TOKEN,
    _what("--num-threads", "N", "Of the trainer. By default 16 for spm, and all for hf.", type=int),
    _sample("--alpha", "A", "A language's share follows its records to this power.", default=1.0),
    _sample("--fraction", "F", "Scale every language's part by this.", default=1.0),
    _sample("--max-records", "N", "Scale the sample down to this.", default=DEFAULT_MAX_RECORDS),
    _sample("--max-bytes", "SIZE", "Likewise.", default=DEFAULT_MAX_BYTES),
    _sample("--truncate", "SIZE", "Use only this much of each record."),
    _sample("--seed", "S", "Of the draw and the shuffle.", default=0),
    _spm("--id-layout", None, "Of the tokenizer.json. By default xlmr."),
    _spm("--byte-fallback", None, "Spell unknown characters as bytes."),
    _spm(
        "--character-coverage", "C", "Share of text that is known. By default 0.9995.", type=float
    ),
    _spm(
        "--normalization-rule-name", "R", f"{', '.join(NORMALIZATION_RULES)}. By default the first."
    ),
    _spm("--split-digits", None, "Make each digit a piece."),
    _spm("--keep-whitespace", None, "Keep indentation and line breaks, as source code needs."),
    _spm("--max-sentence-length", "N", "Split records over N bytes. By default 4192.", type=int),
    _hf("--unicode-normalizer", None, "By default none."),
    _hf("--lowercase", None, "Lowercase the text."),
    _hf("--strip-accents", None, "Remove accents. Implies nfd."),
    _hf("--pre-tokenizer", "P[,P]", f"Steps, of: {', '.join(SPLITTERS)}.", multiple=True),
    *(
        _hf(f"--{role}-token", "T", f"The name of the {role} token.")
        for role in ("pad", "unk", "bos", "eos", "mask")
    ),
    _hf("--template-single", "T", "As in '[CLS] $A [SEP]'."),
    _hf("--template-pair", "T", "As in '[CLS] $A [SEP] $B:1 [SEP]:1'."),
    _hf("--min-frequency", "N", "Of a pair that is merged, or a word that is kept.", type=int),
    _hf("--limit-alphabet", "N", "Keep only the commonest characters.", type=int),
    _hf("--initial-alphabet", "CHARS", "Keep these characters, even if the text lacks them."),
    _hf("--continuing-subword-prefix", "P", "Marks a token inside a word, as ## does."),
    _hf("--end-of-word-suffix", "S", "Marks a token that ends a word."),
    *options.INPUT_OPTIONS,
    _other("--workers", "N", "Processes that read. By default one for each usable CPU.", type=int),
    _other("--wandb", "PROJECT", "Log the result and its settings as an artifact."),
    _other("--wandb-alias", "A", "An alias of that artifact. Repeatable.", multiple=True),
    _other("--overwrite", None, "Replace the tokenizer in OUTDIR."),
    options.QUIET,
]


@click.command(
    cls=GroupedCommand, params=[*_OPTIONS], epilog=_EXAMPLES, context_settings=HELP_SETTINGS
)
@click.argument("paths", nargs=-1, metavar="[LABEL=]INPUT... OUTDIR")
@debug_option
def train_command(paths: tuple[str, ...], quiet: bool, **given: Any) -> None:
    """Train a tokenizer with SentencePiece's or Hugging Face's own trainer.

    An INPUT is as for encode. Each is a language, unless several share a LABEL.
    """
    if len(paths) < 2:
        raise click.UsageError("give at least one INPUT, and then OUTDIR.")
    with TrainDisplay() as display:
        result = train(paths[:-1], paths[-1], progress=None if quiet else display.show, **given)
    for trained in () if quiet else result.tokenizers:
        show_trained(trained)
    show_warnings(result, given["on_error"])
