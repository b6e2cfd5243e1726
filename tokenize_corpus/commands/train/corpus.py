"""The text to train on, by language: counted in one reading, and drawn from in a second."""

import pickle
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cached_property, partial
from operator import mul
from typing import IO, NamedTuple

from tokenize_corpus.commands.train.results import LanguageCounts
from tokenize_corpus.commands.train.sampling import (
    Amount,
    Balance,
    Draw,
    Drawn,
    Sample,
    whole_characters,
)
from tokenize_corpus.inputs.first_look import first_records
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.rows import Counts
from tokenize_corpus.run.pipeline.parts import Processed, parts_of
from tokenize_corpus.run.pipeline.tally import Tally
from tokenize_corpus.storage.files import using_scratch
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.lazy import np
from tokenize_corpus.util.records import END_OF_TEXT, Records

_CHUNK_SIZE = 1 << 20
# The tokenizer is tried on this much of each language.
_TRIAL_RECORDS = 500
_TRIAL_RECORD_SIZE = 2000
# Only a record that starts with one of these bytes can be blank.
_STARTS_OF_SPACES = frozenset(b"\t\n\v\f\r\x1c\x1d\x1e\x1f \xc2\xe1\xe2\xe3")


class _Texts(NamedTuple):
    """A chunk's records that are not blank. The first two are empty if only counts are wanted."""

    data: bytes
    lengths: list[int]
    bytes_found: int
    bytes_cut: int
    # Each character that occurs, if they were asked for.
    characters: str


class Corpus:
    """Reads the inputs by language. `report` is told the stage, and the bytes read in it.

    A record over `longest` bytes reaches the trainer in parts.
    """

    def __init__(
        self,
        inputs: Sequence[Input],
        labels: Sequence[str],
        reading: ReadOptions,
        balance: Balance,
        longest: int,
        workers: int,
        report: Callable[[str, int], None],
    ) -> None:
        self.languages = {label: LanguageCounts(label=label) for label in labels}
        self.labels = labels
        # The starts of some records of each language, from all over its text.
        self.trials: dict[str, list[bytes]] = {}
        # All the characters of the inputs, if `count` was asked for them.
        self.characters: set[str] = set()
        # Whether the sample holds all of every record.
        self.is_used_whole = not balance.truncate
        self.tally = Tally(inputs)
        self.capped_by: str | None = None
        self.workers = workers
        self._plan = Plan(inputs, reading, _CHUNK_SIZE)
        self._balance = balance
        self._longest = longest
        self._report = report
        self._spool: IO[bytes] | None = None

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def starts(self) -> dict[str, list[bytes]]:
        """Return some of each language's first records, which takes no reading of it all."""
        label_of = dict(zip(map(id, self._plan.inputs), self.labels, strict=True))
        starts: dict[str, list[bytes]] = {}
        for source, texts, _ in first_records(self._plan):
            for text in filter(str.strip, texts):
                starts.setdefault(label_of[id(source)], []).append(text.encode())
        return starts

    def count(self, *, with_characters: bool) -> None:
        if not all(source.file or source.format.name == "dataset" for source in self._plan.inputs):
            with using_scratch():
                self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        chunks = self._read("counting", self.tally, bool(self._spool), with_characters)
        for label, counts, texts in chunks:
            self.characters.update(texts.characters)
            language = self.languages[label]
            language.records_found += counts.records
            language.blank_records += counts.skipped_records
            language.bytes_found += texts.bytes_found
            language.bytes_cut += texts.bytes_cut
            if self._spool:
                with using_scratch():
                    pickle.dump((label, counts, texts), self._spool)
                    self._spool.flush()
        empty = [label for label, own in self.languages.items() if not own.records_found]
        if len(empty) == len(self.languages):
            raise InputError(
                f"there is no text to train on in {', '.join(empty)}. Check the inputs, "
                "and for a format with fields, --text-field."
            )
        if empty:
            raise InputError(f"{empty[0]} has no text. Check its input, or leave it out.")

    @cached_property
    def sample(self) -> Sample:
        """The drawn records, shuffled and in memory, as the libraries need them."""
        return Sample(self.draw(), self._balance.seed)

    def draw(self) -> Generator[Drawn, None, None]:
        """Read the inputs again, and yield each chunk's records with how often each is used."""
        languages, seed = self.languages.values(), self._balance.seed
        found = [Amount(own.records_found, own.bytes_found - own.bytes_cut) for own in languages]
        quotas, self.capped_by = self._balance.quotas(found)
        draws = {}
        for number, (own, quota) in enumerate(zip(languages, quotas, strict=True)):
            own.records_used = own.bytes_used = own.records_split = 0
            self.trials[own.label], among = [], own.records_found
            trial = Draw(min(_TRIAL_RECORDS, among), among, f"trial {number}")
            draws[own.label] = Draw(quota.records, among, f"{seed} {number}"), trial, quota.bytes
        for label, _, (data, lengths, *_) in self._read_again():
            own, (draw, trial, budget) = self.languages[label], draws[label]
            if any(tried := trial.times(len(lengths))):
                records = Drawn(data, tried).records()
                self.trials[label] += (whole_characters(r, _TRIAL_RECORD_SIZE) for r, _ in records)
            times = draw.times(len(lengths))
            if (size := sum(map(mul, times, lengths))) > budget - own.bytes_used:
                # The draw has met longer records than the mean that the quota went by.
                size = _fit(times, lengths, budget - own.bytes_used)
            self.is_used_whole &= all(times)
            own.records_used += sum(times)
            own.bytes_used += size
            drawn = Drawn(data, times, max(lengths, default=0))
            if drawn.longest > self._longest:
                own.records_split += sum(n for r, n in drawn.records() if len(r) > self._longest)
            if size:
                yield drawn
        self._refuse_unused()

    def _refuse_unused(self) -> None:
        if unused := [own.label for own in self.languages.values() if not own.records_used]:
            option = self.capped_by or (
                "--fraction" if self._balance.fraction < 1 else "--max-bytes"
            )
            raise InputError(
                f"the sample has no room for any record of {unused[0]}. "
                f"Raise {option}, lower --alpha, or leave that input out."
            )

    def _read_again(self) -> Iterator[tuple[str, Counts, _Texts]]:
        if not self._spool:
            yield from self._read("sampling", Tally(self._plan.inputs), with_data=True)
            return
        self._spool.seek(0)
        while self._spool.peek(1):  # type: ignore[attr-defined]
            yield pickle.load(self._spool)

    def _read(
        self, stage: str, tally: Tally, with_data: bool, with_characters: bool = False
    ) -> Iterator[tuple[str, Counts, _Texts]]:
        process = partial(_texts_of, self._balance.truncate, with_data, with_characters)
        with parts_of(self._plan, process, tally, self.workers) as parts:
            for part in parts:
                tally.add(part)
                self._report(stage, tally.stored)
                yield self.labels[part.end.input], part.counts, part.rendered


def _fit(times: list[int], lengths: list[int], room: int) -> int:
    """Lower `times` so that the records fit in `room` bytes, and return the bytes they take."""
    left = room
    for index, length in enumerate(lengths):
        times[index] = min(times[index], left // length)
        left -= times[index] * length
    return room - left


def _texts_of(
    truncate: int | None, with_data: bool, with_characters: bool, records: Records
) -> Processed:
    texts = records.checked_bytes()
    kept = [t for t in texts if t and (t[0] not in _STARTS_OF_SPACES or t.decode().strip())]
    found = sum(map(len, kept))
    characters = _characters_in(b"".join(kept).decode()) if with_characters else ""
    if truncate:
        kept = [whole_characters(record, truncate) for record in kept]
    lengths = list(map(len, kept))
    data = (END_OF_TEXT.join([*kept, b""]), lengths) if with_data else (b"", [])
    counts = Counts(records=len(kept), skipped_records=len(texts) - len(kept))
    return Processed(_Texts(*data, found, found - sum(lengths), characters), counts)


def _characters_in(text: str) -> str:
    """Return each character once. A set would make an object of every one."""
    counts = np.bincount(np.frombuffer(text.encode("utf-32-le"), "<u4"))
    return "".join(map(chr, np.flatnonzero(counts)))
