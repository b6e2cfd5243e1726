"""The units that read the sources: to survey them, to check them, or to scatter them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from tokenize_corpus.commands.mix.documents import Array, bounds_of
from tokenize_corpus.commands.mix.planning.selection import Selection
from tokenize_corpus.commands.mix.planning.survey import survey_of
from tokenize_corpus.commands.mix.sources.source import SourceFile
from tokenize_corpus.commands.mix.sources.stretches import Stretch, check_file
from tokenize_corpus.commands.mix.units.buckets import BucketFile, BucketWriter, bucket_numbers
from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.run.orders import Order, UnitRun
from tokenize_corpus.storage.receipts import Receipt


@dataclass(frozen=True, kw_only=True)
class SurveyOrder(Order):
    """Its receipt's findings are a `Survey`."""

    stretch: Stretch
    settings: MixSettings

    def identity(self) -> object:
        return [self.stretch.identity, self.settings.recorded()]

    def do(self, run: UnitRun) -> Receipt:
        return self.receipt(survey_of(self.stretch, self.settings, run.advance))


@dataclass(frozen=True, kw_only=True)
class CheckOrder(Order):
    """Checks a file that several stretches share, since none of them reads the whole of it."""

    file: SourceFile

    def identity(self) -> object:
        return self.file.identity

    def do(self, run: UnitRun) -> Receipt:
        check_file(self.file)
        return self.receipt()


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

    def do(self, run: UnitRun) -> Receipt:
        # Whatever a crash damages is found when it is gathered, so nothing waits for the disk.
        file, counts = run.attempt.create("buckets", durable=False), np.array(self.buckets)
        writer, first_buckets = BucketWriter(file, sum(self.buckets)), bounds_of(counts)
        for selected in self.selection.blocks():
            for documents, splits in self.selection.with_keys(selected):
                within_split = bucket_numbers(documents.headers["key"], counts[splits])
                writer.add(documents, first_buckets[splits] + within_split)
            run.advance(selected.judged.fraction_done)
        bucket_file, totals = writer.finish()
        file.finish()
        return self.receipt(Scattered(bucket_file, totals.tobytes()), [file.entry()])
