"""What the commands' options have in common."""

from functools import partial
from typing import Any

import click

from tokenize_corpus.cli.grouped_help import GroupedOption
from tokenize_corpus.commands.arguments import CHOICES
from tokenize_corpus.commands.input_arguments import DEFAULT_MAX_RECORD_SIZE
from tokenize_corpus.options.settings import UTF8
from tokenize_corpus.tokenizer.options import DEFAULT_MODEL

HELP_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}

moved_model_option = click.option(
    "--model", metavar="M", help="Where the tokenizer is, if it has moved."
)
debug_option = click.option(
    "--debug", is_flag=True, expose_value=False, help="Print a traceback with an error."
)


def option(group: str, name: str, metavar: str | None, text: str, **more: Any) -> GroupedOption:
    """Make an option under the heading `group`. Without a `metavar` or choices, it is a flag."""
    metavar = metavar or "|".join(CHOICES.get(name, ())) or None
    return GroupedOption(
        group, name, metavar=metavar, is_flag=not metavar, help=text, show_default=True, **more
    )


def framing_options(group: str) -> list[GroupedOption]:
    return [
        option(group, "--bos", None, "Put one BOS token before each record."),
        option(group, "--eos", None, "Put one EOS token after each record."),
        option(group, "--bos-token", "T", "Use T as BOS. Implies --bos."),
        option(group, "--eos-token", "T", "Use T as EOS. Implies --eos."),
        option(group, "--skip-empty", None, "Drop, and count, records that give no token."),
    ]


_input = partial(option, "Input")
_speed = partial(option, "Speed (never changes the output)")

MODEL = option(
    "Tokenizer",
    "--model",
    "M",
    "A tokenizer's file or folder, a tiktoken encoding, or a hub name with optional @revision.",
    default=DEFAULT_MODEL,
)
BACKEND = option(
    "Tokenizer",
    "--backend",
    None,
    "Whose result the output equals. By default spm for a SentencePiece .model, "
    "tiktoken for an encoding, a ranks file or tekken.json, and else hf.",
)
PATTERN = option(
    "Tokenizer",
    "--pattern",
    "P",
    "For a tiktoken ranks file: llama3, llama4, qwen2, an encoding's name or a regular expression.",
)
SPECIAL_TOKEN = option(
    "Tokenizer", "--special-token", "T", "Keep T whole. Repeatable.", multiple=True
)
LITERAL_SPECIALS = option(
    "Tokenizer", "--literal-specials", None, "Spell out control tokens such as <s> in the text."
)
QUIET = option("Other", "--quiet", None, "Print only errors and warnings.")
INPUT_OPTIONS = [
    _input("--input-format", None, "By default told by the extension, and else text."),
    _input(
        "--text-field",
        "F",
        "The field or column that holds the text, as in meta.body. By default text.",
    ),
    _input("--template", "T", "Make a record of several fields, as in '{title}\\n{body}'."),
    _input("--delimiter", "C", "Of a table. By default , ; tab or |, as its header shows."),
    _input("--quoting", None, "Of a table. With none, a quote is text.", default="standard"),
    _input("--columns", "A,B,C", "The names of the columns of a table that has no header."),
    _input("--record", None, "What one record of a text file is.", default="line"),
    _input("--encoding", "E", "Of text, JSON and tables.", default=UTF8),
    _input("--on-error", None, "What to do with a bad record.", default="stop"),
    _input(
        "--max-record-size",
        "SIZE",
        "A larger record stops the run.",
        default=DEFAULT_MAX_RECORD_SIZE,
    ),
]
SPEED_OPTIONS = [
    _speed("--workers", "N", "Worker processes. By default one for each usable CPU.", type=int),
    _speed(
        "--chunk-size",
        "SIZE",
        "Input handed to a worker at a time, as in 4MB or 512KiB. By default 1MiB; 8MiB for URLs.",
    ),
    _speed("--engine", None, "fast refuses a tokenizer that it cannot do exactly.", default="auto"),
]
