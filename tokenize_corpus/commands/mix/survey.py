"""Counts what each stretch has for each split. It reads only the index, where that is enough."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from tokenize_corpus.commands.mix.hashes import RANKS, ranks_of, split_numbers
from tokenize_corpus.commands.mix.lengths import LengthRules, Parts
from tokenize_corpus.commands.mix.sources.stretches import Stretch
from tokenize_corpus.rows import Array, Rows
from tokenize_corpus.run.orders import Order, UnitRun
from tokenize_corpus.storage.mix_record import MixRecord
from tokenize_corpus.storage.receipts import Receipt


class Level(Struct):
    """The training documents that earlier stages have used equally often."""

    uses: int
    documents: int
    tokens: int
    # The tokens of each rank, as int64. It is empty if the mix takes no samples.
    rank_tokens: bytes


class Survey(Struct):
    """Counts are of what the length rules leave. Each part of a document counts as one."""

    # By the split's number.
    documents: list[int]
    tokens: list[int]
    levels: list[Level]
    short_records: int = 0
    long_records: int = 0
    dropped_tokens: int = 0


class Block(NamedTuple):
    """Some consecutive documents. Each array has a value for each of them."""

    rows: Rows
    # Among all documents with their label.
    numbers: Array
    splits: Array
    # How often earlier stages have used them.
    uses: Array
    parts: Parts
    # The fraction of the stretch that is done after this block.
    fraction_done: float

    def training_tokens(self) -> Array:
        tokens: Array = self.parts.kept_tokens() * (self.splits == 0)
        return tokens


@dataclass(frozen=True)
class Candidates:
    """The documents of one stretch, with all that decides which of them a split may take."""

    stretch: Stretch
    rules: LengthRules
    seed: int | str
    # Of the held-out splits.
    fractions: tuple[float, ...]
    takes_samples: bool

    @classmethod
    def of(cls, stretch: Stretch, mix: MixRecord) -> "Candidates":
        settings = mix.settings
        limits = settings.min_length, settings.max_length, settings.overflow
        return cls(
            stretch,
            LengthRules(*limits, *stretch.frame),
            settings.seed,
            tuple(fraction for _, fraction in settings.splits),
            takes_samples=bool(settings.is_weighted or settings.max_tokens),
        )

    @property
    def identity(self) -> list[object]:
        sampling = self.seed, self.fractions, self.takes_samples
        return [self.stretch.identity, astuple(self.rules), sampling]

    @property
    def needs_ids(self) -> bool:
        """Whether the documents' lengths are not enough to survey them."""
        return bool(self.fractions or self.stretch.new_frame)

    def blocks(self, *, with_ids: bool) -> Iterator[Block]:
        stretch, done = self.stretch, 0
        without_ids = (Rows(np.empty(0), lengths) for lengths in stretch.lengths())
        for rows in stretch.blocks() if with_ids or self.needs_ids else without_ids:
            places = np.arange(done, done := done + len(rows))
            splits = uses = np.zeros_like(places)
            if self.fractions:
                splits = split_numbers(rows, self.fractions, stretch.frame)
            parts = self.rules.parts_of(rows.lengths)
            yield Block(rows, stretch.first + places, splits, uses, parts, done / stretch.records)

    def ranks_of(self, numbers: Array) -> Array:
        return ranks_of(self.seed, self.stretch.source, numbers)

    def documents_of_rank(self, rank: int, most_uses: int) -> Iterator[tuple[int, int]]:
        """Yield the number and the training tokens of each document that has this rank."""
        for block in self.blocks(with_ids=False):
            is_wanted = (self.ranks_of(block.numbers) == rank) & (block.uses <= most_uses)
            numbers, tokens = block.numbers[is_wanted], block.training_tokens()[is_wanted]
            yield from zip(numbers.tolist(), tokens.tolist(), strict=True)


@dataclass(frozen=True, kw_only=True)
class SurveyOrder(Order):
    """Its receipt's findings are a `Survey`."""

    candidates: Candidates

    def identity(self) -> object:
        return self.candidates.identity

    def do(self, run: UnitRun) -> Receipt:
        candidates, survey = self.candidates, Survey([], [], [])
        rules, split_count = candidates.rules, len(candidates.fractions) + 1
        totals = np.zeros((2, split_count), np.int64)
        # By the number of uses: the tokens of each rank, and then the number of documents.
        levels: dict[int, Array] = defaultdict(lambda: np.zeros(RANKS + 1, np.int64))
        for block in candidates.blocks(with_ids=False):
            lengths, splits, parts = block.rows.lengths, block.splits, block.parts
            kept_parts, kept_tokens = parts.sums(parts.is_kept), parts.kept_tokens()
            totals += [_sums(splits, each, split_count) for each in (kept_parts, kept_tokens)]
            if rules.min_length or rules.max_length:
                survey.short_records += int((lengths < (rules.min_length or 0)).sum())
                survey.long_records += int((lengths > (rules.max_length or np.inf)).sum())
                survey.dropped_tokens += rules.dropped_tokens(lengths, parts)
            ranks = candidates.ranks_of(block.numbers) if candidates.takes_samples else splits * 0
            for uses in np.flatnonzero(np.bincount(block.uses)).tolist():
                is_in_level = (block.uses == uses) & (splits == 0)
                levels[uses][:RANKS] += _sums(ranks, kept_tokens * is_in_level, RANKS)
                levels[uses][RANKS] += kept_parts @ is_in_level
            run.advance(block.fraction_done)
        survey.documents, survey.tokens = totals.tolist()
        for uses, counts in sorted(levels.items()):
            by_rank = counts[:RANKS].tobytes() if candidates.takes_samples else b""
            survey.levels.append(
                Level(uses, int(counts[RANKS]), int(counts[:RANKS].sum()), by_rank)
            )
        return self.receipt(survey)


def _sums(groups: Array, values: Array, count: int) -> Array:
    return np.bincount(groups, values, count).astype(np.int64)
