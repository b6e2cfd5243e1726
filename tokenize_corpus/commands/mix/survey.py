"""Counts what each stretch has for each split. It reads only the index, where that is enough."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from tokenize_corpus.commands.mix.buckets import Bucket
from tokenize_corpus.commands.mix.hashes import RANKS, ranks_of, split_numbers
from tokenize_corpus.commands.mix.lengths import LengthRules, Parts
from tokenize_corpus.commands.mix.sources.stretches import Stretch
from tokenize_corpus.rows import Array, Rows, offsets_of
from tokenize_corpus.run.orders import Order, UnitRun
from tokenize_corpus.storage.mix_record import REASONS, MixRecord
from tokenize_corpus.storage.receipts import Receipt

# The mark of a document that an earlier stage held out. Any other mark counts its uses.
HELD_OUT = 255


class Marks(NamedTuple):
    """A byte for each document of a stretch, in a scratch file."""

    bucket: Bucket
    # It stands for the bytes.
    digest: str

    def values(self) -> Array:
        (rows,) = self.bucket.slices()
        return rows.ids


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
    # By the reason for their removal.
    removed_records: list[int]
    removed_tokens: int = 0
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
    # Why they are removed, or 0.
    reasons: Array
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
    uses: Marks | None = None
    reasons: Marks | None = None

    @classmethod
    def of(cls, stretch: Stretch, mix: MixRecord, row_length: int | None = None) -> "Candidates":
        """`row_length` is that of --pack, which no conversation may exceed."""
        settings, longest = mix.settings, mix.settings.max_length
        if stretch.has_conversations:
            longest = min(filter(None, (longest, row_length)), default=None)
        return cls(
            stretch,
            LengthRules(settings.min_length, longest, settings.overflow, *stretch.frame),
            # Each stage of a run draws anew.
            f"{settings.seed}/{mix.stage}" if mix.after else settings.seed,
            tuple(fraction for _, fraction in settings.splits),
            takes_samples=bool(settings.is_weighted or settings.max_tokens),
        )

    @property
    def identity(self) -> list[object]:
        sampling = self.seed, self.fractions, self.takes_samples
        marks = [each and each.digest for each in (self.uses, self.reasons)]
        return [self.stretch.identity, astuple(self.rules), sampling, marks]

    @property
    def needs_ids(self) -> bool:
        """Whether the documents' lengths are not enough to survey them."""
        return bool(self.fractions or self.stretch.new_frame or self._cuts_masks)

    @property
    def _cuts_masks(self) -> bool:
        return self.stretch.keeps_mask and self.rules.overflow == "truncate"

    def blocks(self, *, with_ids: bool) -> Iterator[Block]:
        stretch, done = self.stretch, 0
        marks = [each.values() if each else None for each in (self.uses, self.reasons)]
        without_ids = (Rows(np.empty(0), lengths) for lengths in stretch.lengths())
        for rows in stretch.blocks() if with_ids or self.needs_ids else without_ids:
            places = np.arange(done, done := done + len(rows))
            splits = zeros = np.zeros_like(places)
            uses, reasons = (zeros if own is None else zeros + own[places] for own in marks)
            if self.fractions:
                splits = split_numbers(rows, self.fractions, stretch.frame)
            parts = self.rules.parts_of(rows.lengths)
            if self._cuts_masks and rows.tokens:  # Cutting may leave nothing to train on.
                trained = offsets_of(rows.trained)[offsets_of(parts.length)]
                parts = parts._replace(is_kept=parts.is_kept & (np.diff(trained) > 0))
            if self.uses or self.reasons:
                # Whatever its hash says now, a document stays on the side where it has been.
                keeps_side = (uses == 0) | ((uses == HELD_OUT) == (splits > 0))
                is_left = (keeps_side & (reasons == 0))[parts.document]
                parts = parts._replace(is_kept=parts.is_kept & is_left)
            numbers = stretch.first + places
            yield Block(rows, numbers, splits, uses, reasons, parts, done / stretch.records)

    def ranks_of(self, numbers: Array) -> Array:
        return ranks_of(self.seed, self.stretch.source, numbers)

    def documents_of_rank(self, rank: int, most_uses: int) -> Iterator[tuple[int, int]]:
        """Yield the number and the training tokens of each document that has this rank."""
        for block in self.blocks(with_ids=False):
            is_wanted = (self.ranks_of(block.numbers) == rank) & (block.uses <= most_uses)
            numbers, tokens = block.numbers[is_wanted], block.training_tokens()[is_wanted]
            yield from zip(numbers.tolist(), tokens.tolist(), strict=True)

    def survey(self, advance: Callable[[float], None]) -> Survey:
        """Call `advance` after each block, with the fraction of the stretch that is done."""
        survey, rules, split_count = Survey([], [], [], []), self.rules, len(self.fractions) + 1
        totals, removed = np.zeros((2, split_count), np.int64), np.zeros(len(REASONS), np.int64)
        # By the number of uses: the tokens of each rank, and then the number of documents.
        levels: dict[int, Array] = defaultdict(lambda: np.zeros(RANKS + 1, np.int64))
        for block in self.blocks(with_ids=False):
            lengths, splits, parts = block.rows.lengths, block.splits, block.parts
            kept_parts, kept_tokens = parts.sums(parts.is_kept), parts.kept_tokens()
            totals += [_sums(splits, each, split_count) for each in (kept_parts, kept_tokens)]
            removed += _sums(block.reasons, is_removed := block.reasons > 0, len(REASONS))
            survey.removed_tokens += (removed_tokens := int(lengths[is_removed].sum()))
            if rules.min_length or rules.max_length:
                left = lengths[~is_removed]
                survey.short_records += int((left < (rules.min_length or 0)).sum())
                survey.long_records += int((left > (rules.max_length or np.inf)).sum())
                survey.dropped_tokens += rules.dropped_tokens(lengths, parts) - removed_tokens
            ranks = self.ranks_of(block.numbers) if self.takes_samples else splits * 0
            is_for_training = (splits == 0) & (kept_parts > 0)
            for uses in np.flatnonzero(_sums(block.uses, is_for_training, HELD_OUT + 1)).tolist():
                is_in_level = is_for_training & (block.uses == uses)
                levels[uses][:RANKS] += _sums(ranks, kept_tokens * is_in_level, RANKS)
                levels[uses][RANKS] += kept_parts.sum(where=is_in_level)
            advance(block.fraction_done)
        survey.documents, survey.tokens = totals.tolist()
        survey.removed_records = removed.tolist()
        for uses, counts in sorted(levels.items()):
            by_rank, documents = counts[:RANKS], int(counts[RANKS])
            packed = by_rank.tobytes() if self.takes_samples else b""
            survey.levels.append(Level(uses, documents, int(by_rank.sum()), packed))
        return survey


@dataclass(frozen=True, kw_only=True)
class SurveyOrder(Order):
    """Its receipt's findings are a `Survey`."""

    candidates: Candidates

    def identity(self) -> object:
        return self.candidates.identity

    def do(self, run: UnitRun) -> Receipt:
        return self.receipt(self.candidates.survey(run.advance))


def _sums(groups: Array, values: Array, count: int) -> Array:
    if groups.any():
        return np.bincount(groups, values, count).astype(np.int64)
    return np.pad([values.sum()], (0, count - 1))  # Adding up one group is much quicker.
