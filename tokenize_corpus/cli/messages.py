"""Lines for the user, on standard error."""

import sys
from contextlib import suppress


def say(line: str) -> None:
    """Control characters in file names and tokens are shown, not sent to the terminal."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    if sys.stderr:  # Else print would fall back on standard output, among the tokens.
        with suppress(OSError):  # A lost log is no reason to lose the run.
            print(shown, file=sys.stderr, flush=True)
