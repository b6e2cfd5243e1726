"""Lays out the units of a mix's three stages: survey, scatter and gather.

A shuffled split is its documents sorted by key. So the sizes chosen here decide only how the work
is divided, and change no byte of the output.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import msgspec

from tokenize_corpus.commands.mix.documents import id_type, memory_of
from tokenize_corpus.commands.mix.planning.plan import MixPlan, PlannedSplit
from tokenize_corpus.commands.mix.sources.source import SourceFile
from tokenize_corpus.commands.mix.sources.stretches import Stretch, unit_tokens
from tokenize_corpus.commands.mix.units.gather import GatherOrder, ShardRecipe
from tokenize_corpus.commands.mix.units.reading import (
    CheckOrder,
    Scattered,
    ScatterOrder,
    SurveyOrder,
)
from tokenize_corpus.commands.mix.units.segments import Bucket, Pass, Segment
from tokenize_corpus.run.orders import Order, digest_of
from tokenize_corpus.storage.mix_record import MixRecord
from tokenize_corpus.storage.receipts import Receipt

# A bucket on the border of two gathering units is read by both, so each unit should have several.
_BUCKETS_PER_UNIT = 4
BUCKET_MEMORY = 16 << 20
# With more, a run's slices would be too small to read quickly. The buckets grow instead.
_MOST_BUCKETS = 1024


@dataclass(frozen=True)
class Stages:
    mix: MixRecord
    stretches: Sequence[Stretch]
    recipe: ShardRecipe

    def survey(self) -> list[Order]:
        settings = self.mix.settings
        return [
            SurveyOrder(name=f"survey-{number}", size=each.size, stretch=each, settings=settings)
            for number, each in enumerate(self.stretches)
        ]

    def checks(self, plan: MixPlan) -> list[Order]:
        """Return a unit for each file that is used, and that no stretch reads whole."""
        files: dict[object, SourceFile] = {
            span.file.place: span.file
            for planned in plan.used_stretches()
            for span in planned.selection.stretch.spans
            if not span.is_whole and span.file.shard.entry.checksum
        }
        return [
            CheckOrder(name=f"check-{number}", size=0, file=file)
            for number, file in enumerate(files.values())
        ]

    def scatter(self, plan: MixPlan) -> list[Order]:
        buckets = list(map(self._bucket_count, plan.splits))
        return [
            ScatterOrder(name=f"scatter-{n}", size=s.stretch.size, selection=s, buckets=buckets)
            for n, s in enumerate(planned.selection for planned in plan.used_stretches())
        ]

    def gather(self, plan: MixPlan, scattered: Sequence[Receipt]) -> list[GatherOrder]:
        """`scattered` has the receipts of the stage before, if the mix is shuffled."""
        if self.mix.settings.shuffle:
            segments: Sequence[Sequence[Segment]] = self._buckets(plan, scattered)
        else:
            segments = [list(_passes(plan, number)) for number in range(len(plan.splits))]
        content = digest_of([planned.selection.identity for planned in plan.stretches])
        return [
            order
            for each in zip(plan.splits, segments, strict=True)
            for order in self._gather_split(*each, content)
        ]

    def _bucket_count(self, split: PlannedSplit) -> int:
        by_memory = -(-self._memory(split.documents, split.tokens) // BUCKET_MEMORY)
        return min(max(by_memory, (_gather_units(split) - 1) * _BUCKETS_PER_UNIT), _MOST_BUCKETS)

    def _memory(self, documents: int, tokens: int) -> int:
        return memory_of(documents, tokens * id_type(self.mix.id_bound).itemsize)

    def _buckets(self, plan: MixPlan, receipts: Sequence[Receipt]) -> list[list[Bucket]]:
        scattered = [msgspec.convert(receipt.findings, Scattered) for receipt in receipts]
        files = [each.file for each in scattered]
        documents, tokens = sum(
            (each.totals for each in scattered[1:]), scattered[0].totals
        ).tolist()
        memory = list(map(self._memory, documents, tokens))
        return [
            [
                Bucket(
                    files, number, stop - start, self.mix.id_bound, tokens[number], memory[number]
                )
                for number in range(start, stop)
            ]
            for start, stop in pairwise(accumulate(map(self._bucket_count, plan.splits), initial=0))
        ]

    def _gather_split(
        self, split: PlannedSplit, segments: Sequence[Segment], content: str
    ) -> Iterator[GatherOrder]:
        starts = list(accumulate((segment.tokens for segment in segments), initial=0))
        units = _gather_units(split)
        borders = [split.shards * unit // units for unit in range(units + 1)]
        for unit, shards in enumerate(pairwise(borders)):
            start, stop = map(split.shard_start, shards)
            # A segment that ends where the unit starts may end in empty documents, which are its.
            first, end = bisect_left(starts, start, lo=1) - 1, bisect_left(starts, stop)
            yield GatherOrder(
                name=f"gather-{split.name}-{unit}",
                size=stop - start,
                recipe=self.recipe,
                split=split,
                shards=range(*shards),
                segments=segments[first:end],
                first_position=starts[first],
                content_digest=content,
            )


def _gather_units(split: PlannedSplit) -> int:
    each = unit_tokens(split.tokens, _MOST_BUCKETS // _BUCKETS_PER_UNIT)
    return min(-(-split.tokens // each), split.shards)


def _passes(plan: MixPlan, split: int) -> Iterator[Pass]:
    """Yield the first epoch of all sources in the order given, then the second, and so on."""
    stretches, repeat = plan.stretches, 0
    while stretches := [each for each in stretches if repeat < each.passes(split)]:
        for each in stretches:
            yield Pass(each.selection, split, repeat, each.tokens_of_pass(split, repeat))
        repeat += 1
