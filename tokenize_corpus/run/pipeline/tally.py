"""The running account of some work: how far it is, and what each input has given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from tokenize_corpus.inputs.batches import FAULTS_KEPT, Faults
from tokenize_corpus.inputs.readers.base import Input, InputFormat
from tokenize_corpus.rows import Counts
from tokenize_corpus.run.results import ReadResult
from tokenize_corpus.storage.manifest import BadRecord
from tokenize_corpus.storage.receipts import InputTally, Receipt, tallies_in
from tokenize_corpus.util.errors import InputError, RecordError
from tokenize_corpus.util.records import Cursor

_WARNINGS_SHOWN = 5


class Origins(NamedTuple):
    """Where a part's rows came from: their lines within its chunk, and the kept fields."""

    lines: Sequence[int]
    values: list[Any]


class Part(NamedTuple):
    """A worker's answer for one chunk."""

    shard: int
    end: Cursor
    stored: int
    rendered: Any
    counts: Counts
    lines: int
    faults: Faults
    warning: str | None
    origins: Origins | None


class Failure(NamedTuple):
    """A worker's answer for a chunk with a fault."""

    input_index: int
    error: InputError | RecordError


class Tally:
    """Adds up parts. `lines_before`, which can be slow, counts the lines before the first."""

    def __init__(self, sources: Sequence[Input], lines_before: Callable[[], int] = int) -> None:
        self._lines_before = cache(lines_before)
        self.sources = sources
        self.inputs = [InputTally() for _ in sources]
        self.cursor = Cursor()
        self.counts = Counts()
        self.stored = self.bad_records = 0
        # The input in which the job met a fault.
        self.blamed: int | None = None
        self.column_types: str | None = None
        self._first_unsaved = 0

    def add(self, part: Part) -> None:
        faults = part.faults
        first_bad = [(line + 1, problem) for line, problem in faults.first]
        added = InputTally(
            part.stored,
            part.lines,
            part.counts,
            faults.count,
            faults.skipped,
            faults.textless,
            first_bad,
            part.warning,
        )
        self.absorb(part.end.input, {0: added}, None)
        self.cursor = part.end

    def absorb(
        self,
        first_input: int,
        inputs: Mapping[int, InputTally],
        lines_before: Callable[[], int] | None,
    ) -> None:
        """Add a unit's tally. `lines_before` is for a unit that does not follow the last one."""
        for position, added in inputs.items():
            total = self.inputs[first_input + position]
            if wanted := added.first_bad[: max(FAULTS_KEPT - self.bad_records, 0)]:
                before = lines_before() if lines_before and not position else total.lines
                total.first_bad += [(before + line, problem) for line, problem in wanted]
            for name in ("lines", "counts", "bad_records", "bad_skipped", "textless"):
                setattr(total, name, getattr(total, name) + getattr(added, name))
            # Each unit counts these from the input's start, as does a resumed compressed file.
            self.stored += max(added.stored - total.stored, 0)
            total.stored = max(total.stored, added.stored)
            total.warning = total.warning or added.warning
            self.counts += added.counts
            self.bad_records += added.bad_records

    def lines_done(self, input_index: int) -> int:
        return self.inputs[input_index].lines + (0 if input_index else self._lines_before())

    def place(self, input_index: int, line_in_chunk: int) -> str:
        """Name the file and the line, for a line of the chunk that is to be added next."""
        source = self.sources[input_index]
        number = self.lines_done(input_index) + line_in_chunk + 1
        return f"{source.name}, {source.format.record_noun} {number}"

    def changes(self) -> dict[int, InputTally]:
        """Return the tallies of the inputs that have been read from since the last call."""
        changed = range(self._first_unsaved, self.cursor.input + 1)
        self._first_unsaved = self.cursor.input
        return {index: self.inputs[index] for index in changed}

    def restore(self, receipts: Sequence[Receipt]) -> None:
        if receipts:
            self.cursor, self.column_types = receipts[-1].cursor, receipts[-1].column_types
        self.absorb(0, tallies_in(receipts), None)
        self._first_unsaved = self.cursor.input

    def first_bad_records(self) -> list[BadRecord]:
        return [
            BadRecord(index, self.sources[index].name, line, problem)
            for index, read in enumerate(self.inputs)
            for line, problem in read.first_bad
        ]

    def bad_record_places(self) -> tuple[str, ...]:
        return places_of(self.first_bad_records(), [source.format for source in self.sources])

    def result(self, *warnings: str) -> ReadResult:
        """The inputs' own warnings follow those that are given."""
        return ReadResult(
            bad_records=self.bad_records,
            first_bad_records=self.bad_record_places(),
            warnings=(*warnings, *self.warnings()),
        )

    def no_text_problem(self, *, is_chat: bool = False) -> str | None:
        """Return an error's message if every record was bad: the field or the format is wrong."""
        in_use = [read for read in self.inputs if read.counts.records_read or read.bad_records]
        if not in_use or not all(read.has_no_text for read in in_use):
            return None
        if is_chat:
            return f"no conversation can be used. {self.bad_record_places()[0]}."
        return (
            f"no record has any text. {self.bad_record_places()[0]}. "
            "Check --input-format, and --text-field or --template."
        )

    def warnings(self) -> list[str]:
        warnings = [
            f"{source.name}: {read.warning or 'none of its records has any text.'}"
            for source, read in zip(self.sources, self.inputs, strict=True)
            if read.warning or read.has_no_text
        ]
        if more := warnings[_WARNINGS_SHOWN:]:
            warnings[_WARNINGS_SHOWN:] = [f"there are warnings for {len(more):,} more inputs."]
        return warnings


def places_of(records: Iterable[BadRecord], formats: Sequence[InputFormat]) -> tuple[str, ...]:
    """Describe each bad record. `formats` has that of each input."""
    return tuple(f"{r.name}, {formats[r.input].record_noun} {r.line}: {r.problem}" for r in records)
