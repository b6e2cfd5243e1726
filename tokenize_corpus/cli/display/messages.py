"""Lines for the user: messages on standard error, and reports on standard output."""

import sys
from collections.abc import Iterable
from contextlib import suppress

from tokenize_corpus.storage.streams import open_stream
from tokenize_corpus.util.paths import STANDARD_STREAM
from tokenize_corpus.util.visible import visible

_WRITE_SIZE = 1 << 16


def say(line: str) -> None:
    if sys.stderr:  # Without standard error, print would write among the tokens.
        with suppress(OSError):  # A lost log is no reason to lose the run.
            print(visible(line), file=sys.stderr, flush=True)


def show(lines: Iterable[str]) -> None:
    write_lines(map(visible, lines))


def write_lines(lines: Iterable[str]) -> None:
    """Write the lines to standard output unchanged, in UTF-8 whatever the locale."""
    with open_stream(STANDARD_STREAM) as file:
        waiting = bytearray()
        for line in lines:
            waiting += f"{line}\n".encode()
            if len(waiting) >= _WRITE_SIZE:
                file.write(bytes(waiting))
                waiting.clear()
        file.write(bytes(waiting))
