"""Keeps Ctrl-C and its kin out of steps that must not be cut in half."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def stop_signals_held() -> Iterator[None]:
    """Deliver stop signals only after the block. With a mask, a library's thread would get them."""
    arrived: list[int] = []
    handlers = {}
    try:
        # Handlers run in the main thread only, so no other is at risk.
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                if signal.getsignal(number) is not None:  # None: not Python's to restore.
                    handlers[number] = signal.signal(number, lambda n, _: arrived.append(n))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for held in arrived:
            signal.raise_signal(held)
