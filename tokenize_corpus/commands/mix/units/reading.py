"""The units that read the sources: to survey them, to check them, or to scatter them."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec import Struct

from tokenize_corpus.commands.mix.documents import Array, bounds_of
from tokenize_corpus.commands.mix.planning.selection import Selection
from tokenize_corpus.commands.mix.planning.survey import survey_of
from tokenize_corpus.commands.mix.sources.source import SourceFile
from tokenize_corpus.commands.mix.sources.stretches import Stretch, check_file
from tokenize_corpus.commands.mix.units.buckets import BucketFile, BucketWriter, bucket_numbers
from tokenize_corpus.commands.mix.units.order import Advance, Order
from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.storage.receipts import Receipt, Written
from tokenize_corpus.storage.staging import Attempt


@dataclass(frozen=True, kw_only=True)
class SurveyOrder(Order):
    """Its receipt's findings are a `Survey`."""

    stretch: Stretch
    settings: MixSettings

    def identity(self) -> object:
        return [self.stretch.identity, self.settings.recorded()]

    def do(self, attempt: Attempt | None, kept: list[Receipt], advance: Advance) -> Receipt:
        survey = survey_of(self.stretch, self.settings, advance)
        return Receipt(True, self.digest, findings=msgspec.to_builtins(survey))


@dataclass(frozen=True, kw_only=True)
class CheckOrder(Order):
    """Checks a file that several stretches share, since none of them reads the whole of it."""

    file: SourceFile

    def identity(self) -> object:
        return self.file.identity

    def do(self, attempt: Attempt | None, kept: list[Receipt], advance: Advance) -> Receipt:
        check_file(self.file)
        return Receipt(True, self.digest)


class Scattered(Struct):
    file: BucketFile
    # The documents of each bucket, and then the tokens of each, as int64.
    packed_totals: bytes

    @property
    def totals(self) -> Array:
        return np.frombuffer(self.packed_totals, np.int64).reshape(2, -1)


@dataclass(frozen=True, kw_only=True)
class ScatterOrder(Order):
    """Writes what is taken from a stretch to one file of buckets. Its findings are `Scattered`."""

    selection: Selection
    # How many buckets each split has. In the file, they follow one another.
    buckets: Sequence[int]

    def identity(self) -> object:
        return [self.selection.identity, self.buckets]

    def do(self, attempt: Attempt | None, kept: list[Receipt], advance: Advance) -> Receipt:
        assert attempt
        # Whatever a crash damages is found when it is gathered, so nothing waits for the disk.
        file, counts = attempt.create("buckets", durable=False), np.array(self.buckets)
        writer, first_buckets = BucketWriter(file, sum(self.buckets)), bounds_of(counts)
        for selected in self.selection.blocks():
            for documents, splits in self.selection.with_keys(selected):
                within_split = bucket_numbers(documents.headers["key"], counts[splits])
                writer.add(documents, first_buckets[splits] + within_split)
            advance(selected.judged.fraction_done)
        bucket_file, totals = writer.finish()
        file.finish()
        findings = msgspec.to_builtins(Scattered(bucket_file, totals.tobytes()))
        return Receipt(True, self.digest, Written([], scratch=[file.entry()]), findings=findings)
