"""Writes docs/options.md from the declarations of the options. `make format` runs it."""

from pathlib import Path

import click

from tokenize_corpus.cli.main import COMMANDS, command_named

PAGE = Path(__file__).parent.parent / "docs" / "options.md"
OPENING = """\
# Options

This page is generated from the code, and says what `--help` says. In Python, each option is a
keyword of the command's function, with underscores for dashes. `--json`, `--check`, `--quiet` and
`--debug` only change what is printed, and are no keywords.

A SIZE is a number of bytes with an optional unit: `100`, `4MB` (powers of 1,000) or `512KiB`
(powers of 1,024). An option that takes one value is refused if it is given twice.
"""


def section(name, as_for_encode):
    command = command_named(name)
    flags = [flag for flag in command.params if isinstance(flag, click.Option)]
    shared = [flag for flag in flags if (flag.opts[0], flag.help) in as_for_encode]
    yield f"\n## {name}\n\n`tokenize-corpus {name} [OPTIONS] {command.params[0].metavar}`\n"
    if own := [flag for flag in flags if flag not in shared]:
        yield "\n| option | meaning |\n|---|---|\n"
    for flag in own:
        usage = " ".join(filter(None, [flag.opts[0], flag.metavar])).replace("|", "\\|")
        meaning = flag.help.replace("|", "\\|").replace("<", "\\<")
        yield f"| `{usage}` | {meaning}{' Required.' * flag.required} |\n"
    if shared:
        yield f"\nAs for `encode`: {', '.join(f'`{flag.opts[0]}`' for flag in shared)}.\n"


def content():
    flags = command_named("encode").params[1:]
    as_for_encode = {(flag.opts[0], flag.help) for flag in flags}
    sections = (section(name, () if name == "encode" else as_for_encode) for name in COMMANDS)
    return OPENING + "".join(line for lines in sections for line in lines)


if __name__ == "__main__":
    PAGE.write_text(content())
