"""Decompresses in a thread, ahead of the reader. The libraries release the GIL while they work."""

import os
import shutil
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import cache, partial
from typing import IO, NamedTuple

from tokenize_corpus.inputs.batches import ByteBlock, ByteBlocks
from tokenize_corpus.inputs.readers.base import Segment

_MEMORY_BYTES = 8 << 20
_SPOOL_BYTES = 1 << 30
_PATIENCE_SECONDS = 0.002
# A thread may be waiting out a server's rate limit, which must not hold up Ctrl-C.
_CLOSING_SECONDS = 5


class _Spooled(NamedTuple):
    # This reads the block back from the file.
    read: Callable[[], bytes]
    stored: int


def _spool_share(count: int) -> int:
    """Return what each of `count` readers may spool: together, a quarter of the free space."""
    try:
        return min(_SPOOL_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4 // count)
    except OSError:
        return 0


class _ReadAhead:
    """Holds a few blocks in memory. Until its turn comes, it puts more in a nameless file."""

    def __init__(self, blocks: Generator[ByteBlock], spool_bytes: int) -> None:
        self._changed = threading.Condition()
        self._ready: deque[ByteBlock | _Spooled | BaseException | None] = deque()
        self._in_memory = 0
        self._spool: IO[bytes] | None = None
        self._spool_room = spool_bytes
        self._closed = False
        self._thread = threading.Thread(target=self._produce, args=[blocks], daemon=True)
        self._thread.start()

    def blocks(self) -> ByteBlocks:
        self._spool_room = 0
        stored = 0
        while True:
            with self._changed:
                is_ready = self._changed.wait_for(lambda: self._ready, _PATIENCE_SECONDS)
                item = self._ready.popleft() if is_ready else ByteBlock(b"", stored)
                if isinstance(item, ByteBlock):
                    self._in_memory -= len(item.data)
                    self._changed.notify_all()
            if item is None:
                return
            if isinstance(item, BaseException):
                raise item
            stored = item.stored
            yield item if isinstance(item, ByteBlock) else ByteBlock(item.read(), stored)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join(_CLOSING_SECONDS)
        if self._spool:
            self._spool.close()

    def _produce(self, blocks: Generator[ByteBlock]) -> None:
        ending = None
        try:
            with closing(blocks):
                for block in blocks:
                    if block.data:
                        self._put(block)
                    if self._closed:
                        break
        except BaseException as error:
            ending = error
        with self._changed:
            self._ready.append(ending)
            self._changed.notify_all()

    def _put(self, block: ByteBlock) -> None:
        spooled = self._store(block) if self._in_memory >= _MEMORY_BYTES else None
        with self._changed:
            if not spooled:
                self._changed.wait_for(lambda: self._in_memory < _MEMORY_BYTES or self._closed)
                self._in_memory += len(block.data)
            self._ready.append(spooled or block)
            self._changed.notify_all()

    def _store(self, block: ByteBlock) -> _Spooled | None:
        if self._spool_room <= 0:
            return None
        with suppress(OSError):  # With no room to spool, we only wait our turn.
            self._spool = self._spool or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            start = self._spool.tell()
            if start < self._spool_room and self._spool.write(block.data) == len(block.data):
                read = partial(os.pread, self._spool.fileno(), len(block.data), start)
                return _Spooled(read, block.stored)
        return None


def unpacked_ahead(segments: Iterator[Segment], count: int) -> Generator[Segment, None, None]:
    """Yield the same segments. While one is in use, up to `count` of them are being unpacked."""
    upcoming: deque[tuple[Segment, _ReadAhead | None]] = deque()
    share = cache(partial(_spool_share, count))
    try:
        while True:
            while len(upcoming) < count and (segment := next(segments, None)):
                reader = None
                if segment.packed and isinstance(segment.content, Generator):
                    reader = _ReadAhead(segment.content, share() if upcoming else 0)
                    segment.content = reader.blocks()
                upcoming.append((segment, reader))
            if not upcoming:
                return
            segment, reader = upcoming[0]
            yield segment
            if reader:
                reader.close()
            upcoming.popleft()
    finally:
        for _, reader in upcoming:
            if reader:
                reader.close()
