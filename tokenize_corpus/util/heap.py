"""Tunes the C library's allocator, in a process that is ours to tune."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_KEPT_BUFFER = 32 << 20


def keep_buffers_in_the_heap() -> None:
    """Otherwise glibc gives large buffers back, and each new one costs a fault for every page."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BUFFER)
        mallopt(_M_TRIM_THRESHOLD, 4 * _LARGEST_KEPT_BUFFER)
