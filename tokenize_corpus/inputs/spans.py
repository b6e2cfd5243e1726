"""A span is what a worker is handed: the records that start within a range of one input."""

from dataclasses import dataclass
from typing import BinaryIO

from tokenize_corpus.inputs.batches import Batch, BatchBuilder
from tokenize_corpus.inputs.readers.syntax import LOOKAHEAD, RECORD_SLACK, Syntax
from tokenize_corpus.inputs.signatures import HEAD_SIZE
from tokenize_corpus.util.errors import InputError, RecordError, unreadable
from tokenize_corpus.util.stored_files import StoredFile

_SCAN_SIZE = 1 << 14
_READ_BEYOND = 1 << 17
_COUNT_SIZE = 1 << 23

# The last place up to which a file's lines were counted, and their number.
_counted: dict[StoredFile, tuple[int, int]] = {}


@dataclass(frozen=True)
class CarriedSpan:
    """Bytes that the parent had to read, on their way to a worker."""

    syntax: Syntax
    data: bytes
    # The first bytes of a text, if this span opens it.
    head: bytes | None
    cut_short: bool = False

    def read(self, *, checked: bool) -> Batch:
        return self.syntax.batch(self.data, self.head, cut_short=self.cut_short, checked=checked)


@dataclass(frozen=True)
class FailedSpan:
    """A failure to read, which waits its turn so that the work before it is kept."""

    error: InputError | RecordError

    def read(self, *, checked: bool) -> Batch:
        raise self.error


@dataclass(frozen=True)
class DamagedSpan:
    """A file that is one record, and cannot be unpacked. It spoils no other record."""

    syntax: Syntax

    def read(self, *, checked: bool) -> Batch:
        builder = BatchBuilder(self.syntax.options.on_error)
        builder.add_bad(0, "it is damaged, or not compressed as its name says", "Get a whole copy")
        return builder.finish(0)


@dataclass(frozen=True)
class FileSpan:
    """A byte range, which the worker reads itself."""

    syntax: Syntax
    file: StoredFile
    start: int
    end: int

    def read(self, *, checked: bool) -> Batch:
        head = None
        try:
            with self.file.open(self.end - self.start + _READ_BEYOND) as file:
                if not self.start:
                    head = file.read(HEAD_SIZE)
                    self.syntax.check_signature(head)
                first, last, cut_short = self._bounds(file)
                file.seek(first)
                data = file.read(last - first)
                self.file.check_unchanged(file)
        except OSError as error:
            raise unreadable(self.file.path, error) from error
        return self.syntax.batch(data, head, cut_short=cut_short, checked=checked)

    def lines_before(self) -> int:
        """Count the lines before this span, going on from an earlier count if there is one."""
        try:
            with self.file.open(_COUNT_SIZE) as file:
                first = self._cut_from(file, self.start, self.file.size) if self.start else 0
                position, lines = _counted.get(self.file, (0, 0))
                if position > first:
                    position = lines = 0
                file.seek(position)
                while block := file.read(min(_COUNT_SIZE, first - file.tell())):
                    lines += block.count(b"\n")
        except OSError as error:
            raise unreadable(self.file.path, error) from error
        _counted.clear()
        _counted[self.file] = first, lines
        return lines

    def _bounds(self, file: BinaryIO) -> tuple[int, int, bool]:
        """Return the records' start and end, and whether the last was cut short as too long."""
        first = self._cut_from(file, self.start, self.end) if self.start else 0
        if first >= self.end:
            return first, first, False
        latest_start = self.end if self.syntax.has_cuts else 0
        too_far = latest_start + self.syntax.options.max_record_size + RECORD_SLACK
        last = self._cut_from(file, self.end, too_far)
        if last >= too_far:
            return first, min(latest_start + HEAD_SIZE, too_far - 1), True
        return first, last, False

    def _cut_from(self, file: BinaryIO, start: int, limit: int) -> int:
        """Find the first record end from `start` on. Give up at some place from `limit` on."""
        position = start - 1
        while position < limit:
            file.seek(position)
            block = file.read(_SCAN_SIZE)
            if cut := self.syntax.cut_after(block, 0):
                return position + cut
            if len(block) < _SCAN_SIZE:
                return position + len(block)
            position += _SCAN_SIZE - LOOKAHEAD
        return max(position, start)


# Its `read` returns the records. Unless they are `checked`, they may hold invalid UTF-8.
Span = CarriedSpan | DamagedSpan | FailedSpan | FileSpan
