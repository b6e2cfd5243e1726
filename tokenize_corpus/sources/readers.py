"""The kinds of input, and how each is cut into spans."""

import os
import select
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path

from tokenize_corpus.core.errors import InputError
from tokenize_corpus.core.records import END_OF_TEXT, LINE_FEED, Records
from tokenize_corpus.sources.chunks import (
    CarriedSpan,
    Cutter,
    FileSpan,
    Span,
    lines_as_records,
    unreadable,
)

_READ_SIZE = 1 << 20
_PATIENCE_MS = 50


class Input(ABC):
    name: str
    record_noun = "line"
    # What the operating system knows of it, to tell whether an output is the same file.
    status: os.stat_result | None = None
    # These are known for a plain file only.
    path: Path | None = None
    size: int | None = None
    mtime_ns: int | None = None

    @abstractmethod
    def spans(self, offset: int, cutter: Cutter) -> Iterator[Span | None]:
        """Cut the input, which starts at `offset`. None means that no span is ready yet."""


class FileInput(Input):
    path: Path
    size: int
    mtime_ns: int

    def __init__(self, name: str, status: os.stat_result) -> None:
        self.name = name
        self.status = status
        self.path = Path(name).resolve()
        self.size = status.st_size
        self.mtime_ns = status.st_mtime_ns

    def spans(self, offset: int, cutter: Cutter) -> Iterator[Span]:
        start = 0
        while start < self.size:
            size = min(cutter.room_at(offset + start), self.size - start)
            yield FileSpan(self.path, self.size, self.mtime_ns, offset, start, size)
            start += size


class StreamInput(Input):
    """A pipe or a device, by its path or its descriptor."""

    def __init__(self, name: str, source: str | int) -> None:
        self.name = name
        self.status = os.stat(source)  # noqa: PTH116 (Path takes no descriptor)
        self._source = source

    def spans(self, offset: int, cutter: Cutter) -> Iterator[Span | None]:
        waiting = bytearray()
        position = offset
        searched = 0
        for block in self._blocks():
            waiting += block
            while end := waiting.find(LINE_FEED, max(searched, cutter.room_at(position) - 1)) + 1:
                yield self._span(waiting[:end], position, offset)
                del waiting[:end]
                position += end
                searched = 0
            searched = len(waiting)
            # Give way, so that a slow producer does not keep us from noticing a failure.
            yield None
        if waiting:
            yield self._span(waiting, position, offset)

    @staticmethod
    def _span(lines: bytearray, position: int, input_offset: int) -> Span:
        records = lines_as_records(bytes(lines), position, first=position == input_offset)
        return CarriedSpan(records, len(lines))

    def _blocks(self) -> Iterator[bytes]:
        """What the stream has to give, or nothing after a short wait."""
        owned = isinstance(self._source, str)
        try:
            with open(self._source, "rb", buffering=0, closefd=owned) as stream:
                poller = select.poll()
                poller.register(stream, select.POLLIN)
                while True:
                    if not poller.poll(_PATIENCE_MS):
                        yield b""
                    elif block := os.read(stream.fileno(), _READ_SIZE):
                        yield block
                    else:
                        return
        except OSError as error:
            raise unreadable(self.name, error) from error


class TextsInput(Input):
    """Strings from Python. Each is one record, whatever it holds."""

    name = "the given texts"
    record_noun = "item"

    def __init__(self, texts: Iterable[object]) -> None:
        self._texts = texts

    def spans(self, offset: int, cutter: Cutter) -> Iterator[Span]:
        data = bytearray()
        room = cutter.room_at(offset)
        for number, text in enumerate(self._texts, 1):
            if not isinstance(text, str):
                raise InputError(
                    f"{self.name}, item {number}: found {type(text).__name__}. Pass strings only."
                )
            # A lone surrogate passes here, to be reported like any other invalid UTF-8.
            data += text.encode(errors="surrogatepass")
            data += END_OF_TEXT
            if len(data) >= room:
                yield CarriedSpan(Records(bytes(data), END_OF_TEXT, offset), len(data))
                offset += len(data)
                room = cutter.room_at(offset)
                data.clear()
        if data:
            yield CarriedSpan(Records(bytes(data), END_OF_TEXT, offset), len(data))
