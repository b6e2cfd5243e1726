"""The text of a training, by language: counted in one reading, and drawn from in a second."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import IO, NamedTuple

from tokenize_corpus.commands.train.sampling import Amount, Balance, Draw, Sample, whole_characters
from tokenize_corpus.commands.train.trainer import Trainer
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.rows import Counts
from tokenize_corpus.run.pipeline.parts import Processed, parts_of
from tokenize_corpus.run.pipeline.tally import Tally
from tokenize_corpus.storage.files import using_scratch
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.records import END_OF_TEXT, Records

_CHUNK_SIZE = 1 << 20
# The tokenizer is tried on this much of each language.
_TRIAL_RECORDS = 500
_TRIAL_RECORD_SIZE = 2000


@dataclass
class Language:
    label: str
    records_found: int = 0
    bytes_found: int = 0
    blank_records: int = 0
    # Of `bytes_found`, those that `truncate` cuts off.
    bytes_cut: int = 0
    # Repeats count each time.
    records_used: int = 0
    bytes_used: int = 0
    # Of `records_used`, those that the trainer gets in several parts.
    records_split: int = 0
    trial: list[bytes] = field(default_factory=list)


class _Texts(NamedTuple):
    """A chunk's records that are not blank. `data` is empty if only the counts are wanted."""

    data: bytes
    bytes_found: int
    bytes_cut: int


class Corpus:
    """Reads the inputs by language. Each `report` is told how many bytes have been read."""

    def __init__(
        self,
        inputs: Sequence[Input],
        labels: Sequence[str],
        reading: ReadOptions,
        balance: Balance,
        trainer: Trainer,
        workers: int,
    ) -> None:
        self.languages = {label: Language(label) for label in labels}
        self.tally = Tally(inputs)
        self.capped_by: str | None = None
        self._labels = labels
        self._plan = Plan(inputs, reading, _CHUNK_SIZE)
        self._balance = balance
        self._trainer = trainer
        self._workers = workers
        self._spool: IO[bytes] | None = None

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def count(self, report: Callable[[int], None]) -> None:
        if not all(source.file or source.format.name == "dataset" for source in self._plan.inputs):
            with using_scratch():
                self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        for label, counts, texts in self._read(self.tally, report, with_data=bool(self._spool)):
            language = self.languages[label]
            language.records_found += counts.records
            language.blank_records += counts.skipped_records
            language.bytes_found += texts.bytes_found
            language.bytes_cut += texts.bytes_cut
            if self._spool:
                with using_scratch():
                    pickle.dump((label, texts.data), self._spool)
                    self._spool.flush()
        empty = [label for label, own in self.languages.items() if not own.records_found]
        if len(empty) == len(self.languages):
            raise InputError(
                f"there is no text to train on in {', '.join(empty)}. Check the inputs, "
                "and for a format with fields, --text-field."
            )
        if empty:
            raise InputError(f"{empty[0]} has no text. Check its input, or leave it out.")

    def draw(self, report: Callable[[int], None]) -> Sample:
        languages, seed = self.languages.values(), self._balance.seed
        found = [Amount(own.records_found, own.bytes_found - own.bytes_cut) for own in languages]
        quotas, self.capped_by = self._balance.quotas(found)
        sample, longest = Sample(), self._trainer.longest_sentence
        draws = {
            own.label: (
                Draw(quota.records, own.records_found, f"{seed} {number}"),
                Draw(min(_TRIAL_RECORDS, own.records_found), own.records_found, f"trial {number}"),
                quota.bytes,
            )
            for number, (own, quota) in enumerate(zip(languages, quotas, strict=True))
        }
        for label, data in self._read_again(report):
            own, (draw, trial, budget) = self.languages[label], draws[label]
            records = data.split(END_OF_TEXT)[:-1]
            tried = range(len(records)) if trial.each else trial.once_more(len(records))
            own.trial += (whole_characters(records[i], _TRIAL_RECORD_SIZE) for i in tried)
            more = dict.fromkeys(draw.once_more(len(records)), 1)
            for index in range(len(records)) if draw.each else more:
                record = records[index]
                # The draw may meet longer records than the mean that the quota went by.
                times = min(
                    draw.each + more.get(index, 0), (budget - own.bytes_used) // len(record)
                )
                if times:
                    sample.add(record, times)
                    own.records_used += times
                    own.bytes_used += len(record) * times
                    own.records_split += times if len(record) > longest else 0
        self._refuse_unused()
        sample.shuffle(seed)
        return sample

    def _refuse_unused(self) -> None:
        if unused := [own.label for own in self.languages.values() if not own.records_used]:
            option = self.capped_by or (
                "--fraction" if self._balance.fraction < 1 else "--max-bytes"
            )
            raise InputError(
                f"the sample has no room for any record of {unused[0]}. "
                f"Raise {option}, lower --alpha, or leave that input out."
            )

    def _read_again(self, report: Callable[[int], None]) -> Iterator[tuple[str, bytes]]:
        if not self._spool:
            for label, _, texts in self._read(Tally(self._plan.inputs), report, with_data=True):
                yield label, texts.data
            return
        self._spool.seek(0)
        while self._spool.peek(1):  # type: ignore[attr-defined]
            yield pickle.load(self._spool)

    def _read(
        self, tally: Tally, report: Callable[[int], None], *, with_data: bool
    ) -> Iterator[tuple[str, Counts, _Texts]]:
        process = partial(_texts_of, self._trainer, self._balance.truncate, with_data)
        with parts_of(self._plan, process, tally, self._workers) as parts:
            for part in parts:
                tally.add(part)
                report(tally.stored)
                yield self._labels[part.end.input], part.counts, part.rendered


def _texts_of(
    trainer: Trainer, truncate: int | None, with_data: bool, records: Records
) -> Processed:
    texts = records.texts()
    kept = [text.encode() for text in texts if text and not text.isspace()]
    found = sum(map(len, kept))
    if truncate:
        kept = [whole_characters(record, truncate) for record in kept]
    data = trainer.admitted(END_OF_TEXT.join([*kept, b""])) if with_data else b""
    counts = Counts(records=len(kept), skipped_records=len(texts) - len(kept))
    return Processed(_Texts(data, found, found - sum(map(len, kept))), counts)
