"""The hashes behind every random choice of a mix.

They define the order and the splits, which must stay the same in every release. So they use only
XXH3 and integer arithmetic, and none of numpy's random generators.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate

import numpy as np
import xxhash

from tokenize_corpus.commands.mix.documents import Array
from tokenize_corpus.commands.mix.sources.boundaries import content_bounds
from tokenize_corpus.rows import Rows
from tokenize_corpus.storage.mix_record import FrameIds

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def seeded_hashes(seed: Sequence[object], numbers: Array, parts: Array | None = None) -> Array:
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
