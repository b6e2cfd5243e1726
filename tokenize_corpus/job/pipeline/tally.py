"""The running account of a job: how far it is, and what each input has given."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any, NamedTuple

from tokenize_corpus.core.errors import InputError, RecordError
from tokenize_corpus.core.tokens import Counts
from tokenize_corpus.sources.batches import FAULTS_KEPT, Faults
from tokenize_corpus.sources.plan import Cursor
from tokenize_corpus.sources.readers.base import Input


class Origins(NamedTuple):
    """For the rows of a part: their lines within its chunk, and a column for each kept field."""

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


@dataclass
class InputTally:
    # Of the input's own bytes, which may be compressed.
    stored: int = 0
    lines: int = 0
    counts: Counts = field(default_factory=Counts)
    bad_records: int = 0
    bad_skipped: int = 0
    textless: int = 0
    # Line and problem, for the first few bad records of the whole job.
    first_bad: list[tuple[int, str]] = field(default_factory=list)
    warning: str | None = None

    @property
    def has_no_text(self) -> bool:
        return 0 < self.textless == self.counts.records_read + self.bad_skipped


class Tally:
    """`lines_before` counts the first input's lines that lie before the work, which can be slow."""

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
        own, faults = self.inputs[part.end.input], part.faults
        wanted = max(FAULTS_KEPT - self.bad_records, 0)
        own.first_bad += [(own.lines + line + 1, what) for line, what in faults.first[:wanted]]
        own.bad_records += faults.count
        own.bad_skipped += faults.skipped
        own.textless += faults.textless
        own.warning = own.warning or part.warning
        own.lines += part.lines
        own.counts += part.counts
        # A compressed file that is resumed is read again from its start.
        self.stored += max(part.stored - own.stored, 0)
        own.stored = max(part.stored, own.stored)
        self.bad_records += faults.count
        self.counts += part.counts
        self.cursor = part.end

    def absorb(
        self, first_input: int, saved: list[dict[str, Any]], lines_before: Callable[[], int] | None
    ) -> None:
        """Adds the tally of a unit. `lines_before` is for one that does not follow the last."""
        for index, state in enumerate(saved, first_input):
            own, counts = self.inputs[index], Counts(**state["counts"])
            if wanted := state["first_bad"][: max(FAULTS_KEPT - self.bad_records, 0)]:
                before = lines_before() if lines_before and index == first_input else own.lines
                own.first_bad += [(before + line, problem) for line, problem in wanted]
            for name in ("lines", "bad_records", "bad_skipped", "textless"):
                setattr(own, name, getattr(own, name) + state[name])
            own.stored = max(own.stored, state["stored"])
            own.warning = own.warning or state["warning"]
            own.counts += counts
            self.counts += counts
            self.bad_records += state["bad_records"]

    def lines_done(self, input_index: int) -> int:
        return self.inputs[input_index].lines + (0 if input_index else self._lines_before())

    def place(self, input_index: int, line_in_chunk: int) -> str:
        """For a chunk that is not added yet."""
        source = self.sources[input_index]
        number = self.lines_done(input_index) + line_in_chunk + 1
        return f"{source.name}, {source.format.record_noun} {number}"

    def save(self) -> dict[str, Any]:
        """What has changed since the last call."""
        changed = range(self._first_unsaved, self.cursor.input + 1)
        self._first_unsaved = self.cursor.input
        return {
            "cursor": self.cursor._asdict(),
            "inputs": [[index, asdict(self.inputs[index])] for index in changed],
            "column_types": self.column_types,
        }

    def restore(self, saved: list[dict[str, Any]]) -> None:
        for state in saved:
            self.cursor = Cursor(**state["cursor"])
            self.column_types = state["column_types"]
            for index, own in state["inputs"]:
                self.inputs[index] = InputTally(**own | {"counts": Counts(**own["counts"])})
        self._first_unsaved = self.cursor.input
        self.counts = sum((own.counts for own in self.inputs), Counts())
        self.stored = sum(own.stored for own in self.inputs)
        self.bad_records = sum(own.bad_records for own in self.inputs)
