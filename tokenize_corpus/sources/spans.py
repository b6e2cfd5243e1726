"""What a worker is handed: the records that start within some range of one input."""

import os
from dataclasses import dataclass
from typing import Protocol

from tokenize_corpus.core.errors import InputError, RecordError
from tokenize_corpus.sources.batches import Batch
from tokenize_corpus.sources.inputs import StoredFile, unreadable
from tokenize_corpus.sources.options import UTF8
from tokenize_corpus.sources.signatures import HEAD_SIZE, check_signature
from tokenize_corpus.sources.syntax import LOOKAHEAD, RECORD_SLACK, Syntax, batch_of

_SCAN_SIZE = 1 << 14


class Span(Protocol):
    def read(self, *, checked: bool) -> Batch:
        """Unless `checked`, the caller must look for invalid UTF-8, and then read again."""


@dataclass(frozen=True)
class CarriedSpan:
    """Bytes that the parent had to read, on their way to a worker."""

    syntax: Syntax
    data: bytes
    # The first bytes of a text, if this span opens it.
    head: bytes | None
    cut_short: bool = False

    def read(self, *, checked: bool) -> Batch:
        return batch_of(
            self.syntax, self.data, self.head, cut_short=self.cut_short, checked=checked
        )


@dataclass(frozen=True)
class FailedSpan:
    """A failure to read, which waits its turn so that the work before it is kept."""

    error: InputError | RecordError

    def read(self, *, checked: bool) -> Batch:
        raise self.error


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
            with self.file.path.open("rb") as file:
                if not self.start:
                    head = file.read(HEAD_SIZE)
                    check_signature(head, UTF8)
                first, last, cut_short = self._bounds(file.fileno())
                file.seek(first)
                data = file.read(last - first)
                self.file.check_unchanged(file.fileno())
        except OSError as error:
            raise unreadable(self.file.path, error) from error
        return batch_of(self.syntax, data, head, cut_short=cut_short, checked=checked)

    def _bounds(self, descriptor: int) -> tuple[int, int, bool]:
        """Of a record that is far too long, only the start is taken in."""
        first = self._cut_from(descriptor, self.start, self.end) if self.start else 0
        if first >= self.end:
            return first, first, False
        latest_start = self.end if self.syntax.has_cuts else 0
        too_far = latest_start + self.syntax.options.max_record_size + RECORD_SLACK
        last = self._cut_from(descriptor, self.end, too_far)
        if last >= too_far:
            return first, min(latest_start + HEAD_SIZE, too_far - 1), True
        return first, last, False

    def _cut_from(self, descriptor: int, start: int, limit: int) -> int:
        """The first cut from `start` on, or some place from `limit` on if none comes before it."""
        position = start - 1
        while position < limit:
            block = os.pread(descriptor, _SCAN_SIZE, position)
            if cut := self.syntax.cut_after(block, 0):
                return position + cut
            if len(block) < _SCAN_SIZE:
                return position + len(block)
            position += _SCAN_SIZE - LOOKAHEAD
        return max(position, start)
