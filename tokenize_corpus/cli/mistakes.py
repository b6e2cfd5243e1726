"""Recognises the mistakes that new users make on the command line."""

import difflib
import os
from collections import Counter
from collections.abc import Iterator, Sequence

import click

from tokenize_corpus.util.errors import Advice

# Other tools have these names for our options.
_OTHER_NAMES = dict.fromkeys(("--tokenizer", "--tokenizer-name", "--tokenizer-model"), "--model")
# These options look repeatable, and are not.
_FIXES_FOR_REPEATS = {
    "--text-field": "To join several fields, use --template '{title} {body}'.",
    "--against": "To weigh more than two tokenizers, give each to count as a --model.",
    "--columns": "Give all names at once, as in --columns id,text.",
}
_LEAST_LIKENESS = 0.75


def repeats(context: click.Context, arguments: Sequence[str]) -> Iterator[str]:
    """Yield a warning for each option whose earlier values were dropped."""
    _, _, order = context.command.make_parser(context).parse_args(list(arguments))
    for name, count in Counter(parameter.opts[0] for parameter in order).items():
        if count > 1 and (fix := _FIXES_FOR_REPEATS.get(name)):
            yield f"{name} was given {count} times, and only the last one counts. {fix}"


def misnamed_option(error: click.NoSuchOption, command: click.Command) -> click.NoSuchOption:
    """Suggest the option that is meant, where the one that is spelled most alike would mislead."""
    meant = _OTHER_NAMES.get(error.option_name.replace("_", "-"), "")
    if not any(meant in parameter.opts for parameter in command.params):
        return error
    message = f"No such option '{error.option_name}'. Did you mean '{meant}'?"
    return click.NoSuchOption(error.option_name, message, ctx=error.ctx)


def mistyped_command(word: str, commands: Sequence[str]) -> Iterator[Advice]:
    """Yield advice if the first argument is no file, but nearly the name of a command."""
    if not (word.startswith("-") or "." in word or "/" in word or os.path.lexists(word)):
        for alike in difflib.get_close_matches(word.lower(), commands, 1, _LEAST_LIKENESS):
            yield Advice(f"{word} is neither a file nor a command. Did you mean {alike}?")
