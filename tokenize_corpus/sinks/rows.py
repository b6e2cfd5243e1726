"""The rows of an output in one form for all formats, to count and compare them."""

from itertools import accumulate, pairwise
from typing import NamedTuple

from tokenize_corpus.core.tokens import ID_BYTES, IdArrays


class Rows(NamedTuple):
    rows: list[bytes]
    tokens: int


def rows_of_arrays(arrays: IdArrays) -> Rows:
    ends = accumulate(memoryview(arrays.lengths).cast("i"), initial=0)
    rows = [arrays.ids[start * ID_BYTES : end * ID_BYTES] for start, end in pairwise(ends)]
    return Rows(rows, len(arrays.ids) // ID_BYTES)
