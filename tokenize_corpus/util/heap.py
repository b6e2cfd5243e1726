"""Tunes the C library's allocator and Python's garbage collector."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_KEPT_BUFFER = 32 << 20


def keep_buffers_in_the_heap() -> None:
    """Otherwise glibc gives large buffers back, and each new one costs a fault for every page.

    This is only for a process that is ours to tune.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BUFFER)
        mallopt(_M_TRIM_THRESHOLD, 4 * _LARGEST_KEPT_BUFFER)


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
