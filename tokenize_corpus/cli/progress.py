"""Progress on standard error: a bar on a terminal, an occasional plain line in a log."""

import sys
import time
from collections.abc import Callable, Container
from contextlib import suppress
from datetime import timedelta
from typing import Self

from tokenize_corpus.cli.terminal import say
from tokenize_corpus.run.results import Progress
from tokenize_corpus.util.display import format_size, visible

_BAR_INTERVAL = 0.1
_FIRST_LINE_AFTER = 10.0
_LINE_INTERVAL = 60.0


class StatusDisplay:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._on_terminal = bool(sys.stderr and sys.stderr.isatty())
        self._started = self._due = 0.0
        self._bar: _Bar | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.close()
        self._bar = None

    def restart(self) -> None:
        self.__exit__()
        self._started = self._clock()
        self._due = self._started + (0 if self._on_terminal else _FIRST_LINE_AFTER)

    def seconds_if_due(self) -> float | None:
        """Return the seconds since the start if it is time to draw again, and otherwise None."""
        if (now := self._clock()) < self._due:
            return None
        self._due = now + (_BAR_INTERVAL if self._on_terminal else _LINE_INTERVAL)
        return now - self._started

    def draw(self, done: int, total: int | None, status: str) -> None:
        if self._on_terminal:
            self._bar = self._bar or _Bar(total)
            self._bar.draw(done, status)
        else:
            say(status)


class ProgressDisplay(StatusDisplay):
    def __init__(
        self, flags: Container[str], *models: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """On a terminal, name the `models` that the run waits for, until it has begun."""
        super().__init__(clock)
        self._is_quiet, self._has_begun = "quiet" in flags, False
        if models and self._on_terminal and not self._is_quiet:
            self.draw(0, None, visible(f"loading {', '.join(models)}"))

    def show(self, progress: Progress) -> None:
        if self._is_quiet:
            return
        if not self._has_begun:
            self.restart()
            # Hints come first, and not after hours of work that the user would then want to redo.
            for hint in progress.hints:
                say(f"hint: {hint}")
            if progress.resumed_bytes:
                say(f"resuming after {format_size(progress.resumed_bytes)}")
            self._has_begun = True
        elif (seconds := self.seconds_if_due()) is not None:
            done, total = progress.input_bytes, progress.total_bytes
            self.draw(done, total, reading_status(done, total, progress.resumed_bytes, seconds))


class _Bar:
    def __init__(self, total: int | None) -> None:
        from rich import console, progress

        self._progress = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}", markup=False),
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


def reading_status(done: int, total: int | None, resumed: int, seconds: float) -> str:
    rate = (done - resumed) / max(seconds, 1e-6)
    speed = f"{rate / 1e6:.1f} MB/s"
    if not total or not rate:
        return f"{format_size(done)}, {speed}"
    left = timedelta(seconds=round((total - done) / rate))
    return f"{done / total:.0%} of {format_size(total)}, {speed}, {left} left"
