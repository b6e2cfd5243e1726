"""Every random choice of a mix: its order, its splits, and the samples for partial epochs.

These must stay the same in every release. So they use only XXH3 and integer arithmetic,
and none of numpy's random generators.
"""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import xxhash

from tokenize_corpus.commands.mix.sources.boundaries import content_bounds
from tokenize_corpus.rows import Array, Rows
from tokenize_corpus.storage.mix_record import FrameIds

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
# A rank is the logarithm of a 32-bit hash, in 64 steps for each doubling. So the last rank that is
# taken holds under 2% of a sample, however small that is beside its source.
_STEP_BITS = 6
RANKS = (32 << _STEP_BITS) + 1
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
# A document that does not fit is passed over, unless the sample lacks no more than one token in so
# many. That keeps a long document from leaving a large gap.
_CLOSE_ENOUGH = 1000
_MOST_PASSED_OVER = 64


def seeded_hashes(seed: Sequence[object], numbers: Array, parts: "Array | None" = None) -> Array:
    """Return a uint64 for each number, or each pair of a number and a part.

    `seed` holds the user's seed and whatever else sets this use apart from the others.
    """
    first, second = divmod(xxhash.xxh3_128_intdigest(" ".join(map(str, seed)).encode()), 1 << 64)
    hashes = _scrambled(numbers.astype(np.uint64) * _GOLDEN_RATIO + np.uint64(first))
    if parts is not None:
        hashes += parts.astype(np.uint64) * _GOLDEN_RATIO
    return _scrambled(hashes ^ np.uint64(second))


def split_numbers(rows: Rows, fractions: Sequence[float], frame: FrameIds) -> Array:
    """Return each document's split: 0 for training, and from 1 on those of the `fractions`.

    Each fraction takes the next range of hashes, so one that is added moves no earlier split.
    """
    ends = [int(total * 2**64) for total in accumulate(Fraction(str(f)) for f in fractions)]
    ranges = np.array(ends, np.uint64).searchsorted(_content_hashes(rows, frame), "right")
    return (ranges + 1) % (len(ends) + 1)


def _content_hashes(rows: Rows, frame: FrameIds) -> Array:
    """Return the XXH3-64 of each document's ids as uint32, without its BOS and EOS."""
    ids, (starts, stops) = rows.ids.astype("<u4", copy=False), content_bounds(rows, frame)
    # `map` keeps the loop out of the interpreter.
    contents = map(ids.data.__getitem__, map(slice, starts.tolist(), stops.tolist()))
    return np.fromiter(map(xxhash.xxh3_64_intdigest, contents), np.uint64, len(stops))


def _scrambled(values: Array) -> Array:
    """Apply the finalizer of SplitMix64, in place."""
    values ^= values >> np.uint64(30)
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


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


def ranks_of(seed: int | str, source: int, numbers: Array) -> Array:
    hashes = seeded_hashes(("sample", seed, source), numbers) >> np.uint64(32)
    # A float's bits are its logarithm, rounded the same way on every machine.
    bits = (hashes.astype(np.float64) + 1).view(np.int64)
    return (bits >> (_MANTISSA_BITS - _STEP_BITS)) - (_EXPONENT_BIAS << _STEP_BITS)


def choose_sample(
    quota: int, rank_tokens: Array, documents_in: Callable[[int, int], Iterable[tuple[int, int]]]
) -> tuple[Sample, Array]:
    """Return a sample of at most `quota` tokens, and its tokens in each stretch.

    A seeded hash gives each document a rank. Documents are taken by rank, and within a rank by
    number, while they fit. The survey has counted each rank's tokens, so only the stretch in which
    the sample ends is read again.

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
