"""Makes a command's flags, and its --help, from the declarations of its options."""

from collections.abc import Callable
from typing import Any

import click

from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.inputs.readers.formats import INPUT_FORMAT_NAMES
from tokenize_corpus.options.base import REQUIRED, Option, Options
from tokenize_corpus.util.errors import UsageError

Handler = Callable[[tuple[str, ...], dict[str, Any], set[str]], None]

# The tables of formats lie above the declarations, which therefore cannot list these choices.
_CHOICES = {"format": FORMATS, "input_format": INPUT_FORMAT_NAMES}
# Any other heading comes before these.
_LAST_HEADINGS = ["Input", "Output", "Running", "Other"]
# These flags only say what is printed, so they are no keywords.
_DISPLAY_FLAGS = {
    "json": "Print the result as JSON.",
    "check": "Exit with 1 if any record differs.",
    "quiet": "Print no progress and no summary.",
    "debug": "Print a traceback with an error.",
}
_INSTEAD_OF_REPEATING = {
    "--text-field": "To join several fields, use --template '{title} {body}'.",
    "--against": "To weigh more than two tokenizers, give each to count as a --model.",
    "--columns": "Give all names at once, as in --columns id,text.",
}


class _Command(click.Command):
    """Its --help lists the options under headings, and leaves the examples as they are written."""

    headings: dict[str | None, str]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                groups.setdefault(self.headings.get(parameter.name, "Other"), []).append(row)
        first = [heading for heading in groups if heading not in _LAST_HEADINGS]
        for heading in filter(groups.get, [*first, *_LAST_HEADINGS]):
            with formatter.section(heading):
                formatter.write_dl(groups[heading])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(f"\n{self.epilog}" if self.epilog else "")


def command(
    options: type[Options], arguments: str, *display_flags: str, examples: str = ""
) -> Callable[[Handler], click.Command]:
    """Make a command of a handler, whose docstring opens the --help.

    The handler gets the positional `arguments`, the keywords for the options that were given, and
    those of `display_flags` that were.
    """
    fields = [field for field in options.fields.values() if field.help]
    switches = [name for name in _DISPLAY_FLAGS if name in (*display_flags, "debug")]
    takes_many = "..." in arguments

    def decorate(handler: Handler) -> click.Command:
        def call(paths: Any, **given: Any) -> None:
            keywords = {str(f.keyword): _value(f, given[f.name]) for f in fields if given[f.name]}
            handler(paths if takes_many else (paths,), keywords, set(filter(given.get, switches)))

        made = _Command(
            None,
            {"help_option_names": ["-h", "--help"], "max_content_width": 100},
            call,
            [
                click.Argument(["paths"], nargs=-1 if takes_many else 1, metavar=arguments),
                *map(_flag, fields),
                *(click.Option([f"--{n}"], is_flag=True, help=_DISPLAY_FLAGS[n]) for n in switches),
            ],
            help=handler.__doc__,
            epilog=examples,
        )
        made.headings = {field.name: field.heading for field in fields}
        return made

    return decorate


def split_off_last(paths: tuple[str, ...], first: str, last: str) -> tuple[tuple[str, ...], str]:
    if len(paths) < 2:
        raise click.UsageError(f"give at least one {first}, and then {last}.")
    return paths[:-1], paths[-1]


def _flag(field: Option[Any, Any]) -> click.Option:
    choices = "|".join(_CHOICES.get(field.name, ()))
    value_name = choices or field.metavar or "|".join(getattr(field.check, "choices", ()))
    has_default = field.default not in (None, (), "", REQUIRED) and not field.is_switch
    notes = " Repeatable." * field.is_repeatable + f" By default {field.default}." * has_default
    return click.Option(
        [field.flag, field.name],
        metavar=value_name or None,
        help=f"{field.help}{notes}",
        is_flag=field.is_switch,
        multiple=not field.is_switch,
        required=field.default is REQUIRED,
    )


def _value(field: Option[Any, Any], given: Any) -> Any:
    if field.is_switch or field.is_repeatable:
        return given
    if len(given) > 1:
        fix = _INSTEAD_OF_REPEATING.get(field.flag, "Give it once.")
        raise UsageError(f"{field.flag} was given {len(given)} times, and takes one value. {fix}")
    return given[0]
