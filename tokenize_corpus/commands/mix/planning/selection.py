"""Reads the documents that a plan takes from one stretch, cut by the length rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tokenize_corpus.commands.mix.documents import Array, Documents, documents_of
from tokenize_corpus.commands.mix.hashes import seeded_hashes
from tokenize_corpus.commands.mix.planning.sample import Sample, ranks_of
from tokenize_corpus.commands.mix.planning.survey import Judged, judged_blocks, rules_of
from tokenize_corpus.commands.mix.sources.stretches import Stretch
from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.util.errors import InputError


class Selected(NamedTuple):
    """A block's documents once they are cut, with the split of each and how often it is taken."""

    documents: Documents
    splits: Array
    copies: Array
    judged: Judged


@dataclass(frozen=True)
class Selection:
    stretch: Stretch
    settings: MixSettings
    # Each training document is taken this often, and once more if it is in the sample.
    epochs: int
    sample: Sample | None

    @property
    def identity(self) -> list[object]:
        return [self.stretch.identity, self.settings.for_one_stretch(), self.epochs, self.sample]

    def blocks(self) -> Iterator[Selected]:
        stretch, settings = self.stretch, self.settings
        rules = rules_of(stretch, settings)
        for judged in judged_blocks(stretch, settings, with_ids=True):
            block, numbers, splits, parts, _ = judged
            copies = np.full(len(numbers), self.epochs)
            if self.sample:
                ranks = ranks_of(settings.seed, stretch.source, numbers)
                copies += self.sample.holds(ranks, numbers)
            copies[splits > 0] = 1
            if not rules.is_framed(block, parts):
                raise InputError(
                    f"a long document of {stretch.spans[0].file.shard.store.label} lacks the BOS "
                    "or EOS that its first documents have, so it cannot be cut as they are. "
                    "Pass --overflow drop, or leave out --max-length."
                )
            documents = documents_of(rules.cut(block, parts), stretch.input)
            part_copies = copies[parts.document] * parts.is_kept
            if self.sample and self.sample.parts:
                is_partly_taken = numbers[parts.document] == self.sample.passed_over[0]
                part_copies += is_partly_taken & (parts.number < self.sample.parts)
            yield Selected(documents, splits[parts.document], part_copies, judged)

    def in_order(self, split: int, repeat: int) -> Iterator[Documents]:
        """Yield the documents that a split takes more than `repeat` times."""
        for documents, splits, copies, _ in self.blocks():
            yield documents.where((splits == split) & (copies > repeat))

    def with_keys(self, selected: Selected) -> Iterator[tuple[Documents, Array]]:
        """Yield every copy that is taken of a block's documents, with its key, and their splits."""
        documents, splits, copies, (_, numbers, _, parts, _) = selected
        for repeat in range(copies.max(initial=0)):
            seed = "order", self.settings.seed, self.stretch.source, repeat
            headers, is_taken = documents.headers.copy(), copies > repeat
            headers["key"] = seeded_hashes(seed, numbers[parts.document], parts.number)
            yield Documents(documents.ids, headers).where(is_taken), splits[is_taken]
