"""Space-joined pieces or ids. The lines arrive finished, and compressed, from the workers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tokenize_corpus.core.compression import Compression
from tokenize_corpus.sinks.files import OutputFile
from tokenize_corpus.sinks.rows import Rows

_READ_SIZE = 1 << 20


class TextWriter:
    def __init__(self, file: OutputFile, compression: Compression | None = None) -> None:
        self._file = file
        self._compression = compression

    def write(self, rendered: bytes) -> None:
        self._file.write(rendered)

    def finish(self) -> None:
        if self._compression and not self._file.checksum.size:  # No bytes are no valid archive.
            self._file.write(self._compression.compress(b""))


def rows_of_lines(lines: bytes) -> Rows:
    rows = lines.split(b"\n")[:-1]
    return Rows(rows, lines.count(b" ") + len(rows) - rows.count(b""))


def read_lines(path: Path, compression: Compression | None = None) -> Iterator[bytes]:
    """Blocks of whole lines."""
    with path.open("rb") as file:
        blocks = iter(partial(file.read, _READ_SIZE), b"")
        begun: list[bytes] = []
        for block in compression.decompress(blocks) if compression else blocks:
            whole, line_feed, rest = block.rpartition(b"\n")
            if line_feed:
                yield b"".join([*begun, whole, line_feed])
                begun.clear()
            begun.append(rest)
