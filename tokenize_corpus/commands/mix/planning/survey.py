"""Counts what a stretch has for each split. It reads only the index, unless the mix has splits."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from tokenize_corpus.commands.mix.documents import Array
from tokenize_corpus.commands.mix.hashes import split_numbers
from tokenize_corpus.commands.mix.planning.length_rules import LengthRules, Parts
from tokenize_corpus.commands.mix.planning.sample import RANKS, ranks_of
from tokenize_corpus.commands.mix.sources.stretches import Stretch
from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.rows import Rows


class Survey(Struct):
    # By the split's number: what the length rules leave. Each part of a document counts as one.
    documents: list[int]
    tokens: list[int]
    short_records: int = 0
    long_records: int = 0
    dropped_tokens: int = 0
    # The training tokens of each rank, as int64. It is empty if the mix takes no samples.
    rank_tokens: bytes = b""


class Judged(NamedTuple):
    """A block of documents, with the number and the split of each, and their parts."""

    block: Rows
    numbers: Array
    splits: Array
    parts: Parts
    # The fraction of the stretch that is done after it.
    fraction_done: float

    def training_tokens(self) -> Array:
        tokens: Array = self.parts.kept_tokens() * (self.splits == 0)
        return tokens


def rules_of(stretch: Stretch, settings: MixSettings) -> LengthRules:
    return LengthRules(settings.min_length, settings.max_length, settings.overflow, *stretch.frame)


def judged_blocks(stretch: Stretch, settings: MixSettings, *, with_ids: bool) -> Iterator[Judged]:
    """Without `with_ids`, a block has its ids only if they decide the splits."""
    rules, first, records = rules_of(stretch, settings), stretch.first, stretch.records
    fractions = [fraction for _, fraction in settings.splits]
    without_ids = (Rows(np.empty(0), lengths) for lengths in stretch.lengths())
    for block in stretch.blocks() if with_ids or fractions or stretch.new_frame else without_ids:
        numbers = np.arange(first, first := first + len(block.lengths))
        splits = np.zeros_like(numbers)
        if fractions:
            splits = split_numbers(block, fractions, stretch.frame)
        done = (first - stretch.first) / records
        yield Judged(block, numbers, splits, rules.parts_of(block.lengths), done)


def survey_of(stretch: Stretch, settings: MixSettings, advance: Callable[[float], None]) -> Survey:
    """Call `advance` after each block, with the fraction of the stretch that is done."""
    rules, split_count = rules_of(stretch, settings), len(settings.split_names)
    totals, rank_tokens = np.zeros((2, split_count), np.int64), np.zeros(RANKS, np.int64)
    takes_samples = settings.is_weighted or settings.max_tokens
    survey = Survey([], [])
    for judged in judged_blocks(stretch, settings, with_ids=False):
        block, numbers, splits, parts, fraction_done = judged
        lengths = block.lengths
        totals[0] += _sums(splits[parts.document], parts.is_kept, split_count)
        totals[1] += _sums(splits, parts.kept_tokens(), split_count)
        if settings.min_length or settings.max_length:
            survey.short_records += int((lengths < (settings.min_length or 0)).sum())
            survey.long_records += int((lengths > (settings.max_length or np.inf)).sum())
            survey.dropped_tokens += rules.dropped_tokens(lengths, parts)
        if takes_samples:
            ranks = ranks_of(settings.seed, stretch.source, numbers)
            rank_tokens += _sums(ranks, judged.training_tokens(), RANKS)
        advance(fraction_done)
    survey.documents, survey.tokens = totals.tolist()
    survey.rank_tokens = rank_tokens.tobytes() if takes_samples else b""
    return survey


def documents_of_rank(
    stretch: Stretch, settings: MixSettings, rank: int
) -> Iterator[tuple[int, int]]:
    """Yield the number and the training tokens of each document that has this rank."""
    for judged in judged_blocks(stretch, settings, with_ids=False):
        has_rank = ranks_of(settings.seed, stretch.source, judged.numbers) == rank
        numbers, tokens = judged.numbers[has_rank], judged.training_tokens()[has_rank]
        yield from zip(numbers.tolist(), tokens.tolist(), strict=True)


def _sums(groups: Array, values: Array, count: int) -> Array:
    return np.bincount(groups, values, count).astype(np.int64)
