"""Reads what the plan takes from each stretch: in order, or into the buckets of a shuffle."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tokenize_corpus.commands.mix.buckets import Assigned, BucketOrder, bucket_numbers
from tokenize_corpus.commands.mix.hashes import Sample, seeded_hashes
from tokenize_corpus.commands.mix.origins import origin_codes
from tokenize_corpus.commands.mix.survey import Block, Candidates
from tokenize_corpus.rows import Array, Rows, offsets_of
from tokenize_corpus.run.orders import UnitRun
from tokenize_corpus.util.errors import InputError


class Selected(NamedTuple):
    """A block, with the split of each of its parts and the epochs that take it."""

    block: Block
    splits: Array
    first_epochs: Array
    end_epochs: Array

    def in_epoch(self, epoch: int) -> Array:
        is_taken: Array = (self.first_epochs <= epoch) & (epoch < self.end_epochs)
        return is_taken

    def epochs(self) -> range:
        return range(self.end_epochs.max(initial=0))


@dataclass(frozen=True)
class Selection:
    """What a mix takes from one stretch."""

    candidates: Candidates
    # Each training document ends up used so often, and once more if it is in the sample.
    epochs: int
    sample: Sample | None

    @property
    def identity(self) -> list[object]:
        return [self.candidates.identity, self.epochs, self.sample]

    def blocks(self, *, with_ids: bool = True) -> Iterator[Selected]:
        for block in self.candidates.blocks(with_ids=with_ids):
            numbers, parts, is_held_out = block.numbers, block.parts, block.splits > 0
            ends = np.full(len(numbers), self.epochs)
            if self.sample:
                ends += self.sample.holds(self.candidates.ranks_of(numbers), numbers)
            ends[is_held_out] = 1
            ends = ends[parts.document] * parts.is_kept
            if self.sample and self.sample.parts:
                is_partly_taken = numbers[parts.document] == self.sample.passed_over[0]
                ends += is_partly_taken & (parts.number < self.sample.parts)
            firsts = block.uses * ~is_held_out
            yield Selected(block, block.splits[parts.document], firsts[parts.document], ends)

    def in_order(self, split: int, epoch: int) -> Iterator[Rows]:
        for selected in self.blocks():
            is_taken = (selected.splits == split) & selected.in_epoch(epoch)
            yield self._parts_of(selected.block).where(is_taken)

    def with_keys(self, selected: Selected) -> Iterator[tuple[Rows, Array]]:
        """Yield every copy that is taken of a block's parts, with its key, and their splits."""
        block, rows = selected.block, self._parts_of(selected.block)
        for epoch in selected.epochs():
            seed = "order", self.candidates.seed, self.candidates.stretch.source, epoch
            keys = seeded_hashes(seed, block.numbers[block.parts.document], block.parts.number)
            is_taken = selected.in_epoch(epoch)
            yield rows.with_columns({"key": keys}).where(is_taken), selected.splits[is_taken]

    def _parts_of(self, block: Block) -> Rows:
        rules, stretch, parts = self.candidates.rules, self.candidates.stretch, block.parts
        if not rules.is_framed(block.rows, parts):
            raise InputError(
                f"a long document of {stretch.name} lacks the BOS or "
                "EOS that its first documents have, so it cannot be cut as they are. "
                "Pass --eos or --bos to give every document the same."
            )
        documents = block.numbers[parts.document] - stretch.first + stretch.start
        codes = origin_codes(documents, parts.number)
        return rules.cut(block.rows, parts).with_columns({"document": codes})


@dataclass(frozen=True)
class Pass:
    """Without a shuffle, a split is a series of passes over stretches, with no scratch file."""

    selection: Selection
    split: int
    epoch: int
    tokens: int

    def rows(self) -> Iterator[Rows]:
        return self.selection.in_order(self.split, self.epoch)


@dataclass(frozen=True, kw_only=True)
class ScatterOrder(BucketOrder):
    """Writes what is taken from a stretch to one file of buckets."""

    selection: Selection
    # How many buckets each split has. In the file, they follow one another.
    counts: Sequence[int]

    def identity(self) -> object:
        return [self.selection.identity, self.counts]

    def assigned(self, run: UnitRun) -> Iterator[Assigned]:
        counts = np.array(self.counts)
        first_buckets = offsets_of(counts)
        for selected in self.selection.blocks():
            for rows, splits in self.selection.with_keys(selected):
                within_split = bucket_numbers(rows.columns["key"], counts[splits])
                yield rows, first_buckets[splits] + within_split
            run.advance(selected.block.fraction_done)
