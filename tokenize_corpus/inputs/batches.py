"""A batch is the records of one chunk. This module builds it, and handles its bad records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokenize_corpus.options.inputs import OnError
from tokenize_corpus.util.errors import bad_input
from tokenize_corpus.util.records import END_OF_TEXT

FAULTS_KEPT = 10


class ByteBlock(NamedTuple):
    """Bytes of an input on their way into chunks."""

    # Empty when a stream has nothing to give yet.
    data: bytes
    # How many of the input's stored bytes have been read so far.
    stored: int


ByteBlocks = Iterator[ByteBlock]


class Fault(NamedTuple):
    # Lines are counted from 0 within the chunk.
    line: int
    problem: str


@dataclass
class Faults:
    """The bad records that were replaced or skipped."""

    count: int = 0
    # This many of them had no text to repair.
    textless: int = 0
    skipped: int = 0
    first: list[Fault] = field(default_factory=list)


@dataclass
class Batch:
    # These two fields mean what they do in Records.
    data: bytes
    terminator: bytes
    # Both are None where each line is a record.
    line_count: int | None = None
    record_lines: list[int] | None = None
    faults: Faults = field(default_factory=Faults)
    # For each record of JSON Lines, the values of the fields that are kept.
    values: Sequence[Sequence[Any]] = ()
    warning: str | None = None

    def line_of(self, record: int) -> int:
        return record if self.record_lines is None else self.record_lines[record]


class BatchBuilder:
    """Takes records one by one, and does with the bad ones what `on_error` says."""

    def __init__(self, on_error: OnError) -> None:
        self._on_error = on_error
        self._texts: list[bytes] = []
        self._lines: list[int] = []
        self._values: list[Sequence[Any]] = []
        self._faults = Faults()

    def add(self, line: int, text: bytes, values: Sequence[Any] = ()) -> None:
        if values:
            self._values.append(values)
        self._texts.append(text)
        self._lines.append(line)

    def add_bad(
        self,
        line: int,
        problem: str,
        fix: str,
        repaired: bytes | None = None,
        values: Sequence[Any] = (),
    ) -> None:
        """Stop at, skip or replace a bad record. Its replacement is `repaired`, or else empty."""
        if self._on_error == "stop":
            raise bad_input(f"{problem}. {fix}, or pass --on-error replace or skip.", line)
        faults = self._faults
        faults.count += 1
        faults.textless += repaired is None
        if len(faults.first) < FAULTS_KEPT:
            faults.first.append(Fault(line, problem))
        if self._on_error == "replace":
            self.add(line, repaired or b"", values)
        else:
            faults.skipped += 1

    def finish(self, line_count: int) -> Batch:
        data = END_OF_TEXT.join([*self._texts, b""])
        return Batch(data, END_OF_TEXT, line_count, self._lines, self._faults, self._values)
