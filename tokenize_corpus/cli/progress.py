"""Progress on standard error: a bar on a terminal, an occasional plain line in a log."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Self

from tokenize_corpus.cli.messages import say
from tokenize_corpus.commands.results import Progress
from tokenize_corpus.core.sizes import format_size

_BAR_INTERVAL = 0.1
_FIRST_LINE_AFTER = 10.0
_LINE_INTERVAL = 60.0


class ProgressDisplay:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._on_terminal = bool(sys.stderr and sys.stderr.isatty())
        self._started: float | None = None
        self._due = 0.0
        self._bar: _Bar | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.close()

    def show(self, progress: Progress) -> None:
        now = self._clock()
        if self._started is None:
            # Now, and not after hours of work that one would then want to redo.
            for hint in progress.hints:
                say(f"hint: {hint}")
            if progress.resumed_bytes:
                say(f"resuming after {format_size(progress.resumed_bytes)}")
            self._started = now
            self._due = now + (0 if self._on_terminal else _FIRST_LINE_AFTER)
        elif now >= self._due:
            self._due = now + (_BAR_INTERVAL if self._on_terminal else _LINE_INTERVAL)
            status = _status(progress, now - self._started)
            if self._on_terminal:
                self._bar = self._bar or _Bar(progress.total_bytes)
                self._bar.draw(progress.input_bytes, status)
            else:
                say(status)


class _Bar:
    def __init__(self, total: int | None) -> None:
        from rich import console, progress

        self._progress = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}"),
            console=console.Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._progress.add_task("", total=total)

    def draw(self, done: int, status: str) -> None:
        with suppress(OSError):  # The terminal may have gone.
            self._progress.update(self._task, completed=done, description=status)
            self._progress.start()
            self._progress.refresh()

    def close(self) -> None:
        with suppress(OSError):
            self._progress.stop()


def _status(progress: Progress, seconds: float) -> str:
    done, total = progress.input_bytes, progress.total_bytes
    rate = (done - progress.resumed_bytes) / max(seconds, 1e-6)
    speed = f"{rate / 1e6:.1f} MB/s"
    if not total or not rate:
        return f"{format_size(done)}, {speed}"
    left = timedelta(seconds=round((total - done) / rate))
    return f"{done / total:.0%} of {format_size(total)}, {speed}, {left} left"
