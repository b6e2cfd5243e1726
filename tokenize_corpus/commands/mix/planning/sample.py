"""Chooses the documents for a part of an epoch, with no array over all of them.

A seeded hash gives each document a rank. Documents are taken by rank, and within a rank by number,
for as long as they fit. The survey counts the tokens of each rank, so only the stretch in which the
sample ends has to be looked at again.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tokenize_corpus.commands.mix.documents import Array
from tokenize_corpus.commands.mix.hashes import seeded_hashes

# A rank is the logarithm of a 32-bit hash, in 64 steps for each doubling. So the last rank that is
# taken holds under 2% of a sample, however small that is beside its source.
_STEP_BITS = 6
RANKS = (32 << _STEP_BITS) + 1
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
# A document that does not fit is passed over, unless the sample lacks no more than one token in so
# many. That keeps a long document from leaving a large gap.
_CLOSE_ENOUGH = 1000
_MOST_PASSED_OVER = 64


class Sample(NamedTuple):
    """The documents before this rank and number, other than those that were passed over."""

    rank: int
    number: int
    passed_over: tuple[int, ...]
    # So many parts of the first document that was passed over are taken after all.
    parts: int = 0

    def holds(self, ranks: Array, numbers: Array) -> Array:
        is_before = (ranks < self.rank) | ((ranks == self.rank) & (numbers < self.number))
        held: Array = is_before & ~np.isin(numbers, self.passed_over)
        return held


def ranks_of(seed: int, source: int, numbers: Array) -> Array:
    hashes = seeded_hashes(("sample", seed, source), numbers) >> np.uint64(32)
    # A float's bits are its logarithm, rounded the same way on every machine.
    bits = (hashes.astype(np.float64) + 1).view(np.int64)
    return (bits >> (_MANTISSA_BITS - _STEP_BITS)) - (_EXPONENT_BIAS << _STEP_BITS)


def choose_sample(
    quota: int, rank_tokens: Array, documents_in: Callable[[int, int], Iterable[tuple[int, int]]]
) -> tuple[Sample, Array]:
    """Return a sample of at most `quota` tokens, and its tokens in each stretch.

    `rank_tokens` has a row for each stretch of the source. `documents_in` gives the number and the
    tokens of each document in a stretch that has a rank.
    """
    whole_ranks = int(rank_tokens.sum(axis=0).cumsum().searchsorted(quota, "right"))
    taken = rank_tokens[:, :whole_ranks].sum(axis=1)
    left, passed_over = quota - int(taken.sum()), list[int]()
    for rank in range(whole_ranks, RANKS):
        for stretch in np.flatnonzero(rank_tokens[:, rank]).tolist():
            total = int(rank_tokens[stretch, rank])
            for number, tokens in [(0, total)] if total <= left else documents_in(stretch, rank):
                if tokens <= left:
                    left -= tokens
                    taken[stretch] += tokens
                elif left <= quota // _CLOSE_ENOUGH or len(passed_over) == _MOST_PASSED_OVER:
                    return Sample(rank, number, tuple(passed_over)), taken
                else:
                    passed_over.append(number)
    return Sample(RANKS, 0, tuple(passed_over)), taken
