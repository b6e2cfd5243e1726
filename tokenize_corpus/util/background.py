"""Runs one call that releases the GIL in a thread of its own.

A ThreadPoolExecutor will not do, since it refuses all work once the program's main thread is over.
"""

import threading
from collections.abc import Callable


class Background(threading.Thread):
    """The call starts at once."""

    def __init__(self, call: Callable[[], object]) -> None:
        super().__init__()
        self._call = call
        self._error: BaseException | None = None
        self.start()

    def run(self) -> None:
        try:
            self._call()
        except BaseException as error:
            self._error = error

    def finish(self) -> None:
        """Wait until the thread is gone, which makes it safe to fork. Raise the call's error."""
        self.join()
        if self._error:
            raise self._error
