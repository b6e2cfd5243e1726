"""`--min-length`, `--max-length` and `--overflow`: which parts of each document are kept."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tokenize_corpus.options.mix import Overflow
from tokenize_corpus.rows import Array, Rows, offsets_of


def numbered_parts(counts: Array) -> tuple[Array, Array]:
    """Given how many parts each item has, return each part's item, and its number within that."""
    items = np.arange(len(counts)).repeat(counts)
    return items, np.arange(len(items)) - offsets_of(counts)[items]


class Parts(NamedTuple):
    """Each array has a value for each part. A document that is not cut is one part."""

    # The document's position among those given, and the part's position in the document.
    document: Array
    number: Array
    # With the BOS and EOS that the part gets.
    length: Array
    is_kept: Array

    def sums(self, values: Array) -> Array:
        """Add up a value of each part for each document."""
        if len(self.number) == 0 or self.document[-1] == len(self.number) - 1:
            return values.astype(np.int64)
        return np.add.reduceat(values, np.flatnonzero(self.number == 0), dtype=np.int64)

    def kept_tokens(self) -> Array:
        return self.sums(self.length * self.is_kept)


@dataclass(frozen=True)
class LengthRules:
    min_length: int | None
    max_length: int | None
    overflow: Overflow | None
    bos_id: int | None
    eos_id: int | None

    @property
    def frame(self) -> list[int]:
        """These ids go between two parts of a document."""
        return [token for token in (self.eos_id, self.bos_id) if token is not None]

    @property
    def part_length(self) -> int | None:
        """The length of each part of a document but its last, if documents are cut into parts."""
        return self.max_length if self.overflow == "split" else None

    def parts_of(self, lengths: Array) -> Parts:
        longest, framed = self.max_length, len(self.frame)
        if longest is None or self.overflow == "drop" or lengths.max(initial=0) <= longest:
            is_kept = lengths >= (self.min_length or 0)
            if longest is not None:
                is_kept &= lengths <= longest
            return Parts(np.arange(len(lengths)), np.zeros_like(lengths), lengths, is_kept)
        room = longest - framed
        counts = np.maximum(-((framed - lengths) // room), 1)
        document, number = numbered_parts(counts)
        length = np.minimum(lengths[document] - number * room, longest)
        is_kept = length >= (self.min_length or 0)
        if self.overflow == "truncate":
            is_kept &= number == 0
        return Parts(document, number, length, is_kept)

    def dropped_tokens(self, lengths: Array, parts: Parts) -> int:
        """Count the documents' own tokens that no kept part holds."""
        given_again = len(self.frame) * (parts.number > 0)
        return int(lengths.sum() - ((parts.length - given_again) * parts.is_kept).sum())

    def is_framed(self, rows: Rows, parts: Parts) -> bool:
        """Say whether every document that is to be cut has the BOS and EOS that it should."""
        bounds, cut = rows.offsets, parts.document[parts.number == 1]
        ends = ((self.bos_id, bounds[cut]), (self.eos_id, bounds[cut + 1] - 1))
        return all(token is None or (rows.ids[at] == token).all() for token, at in ends)

    def cut(self, rows: Rows, parts: Parts) -> Rows:
        """Return all the parts as rows, also those that are not kept."""
        later, frame = np.flatnonzero(parts.number), self.frame
        if not len(later) or not frame:
            return Rows(rows.ids, parts.length, rows.mask)
        # Where each later part starts, less the ids that are inserted before it.
        cuts = offsets_of(parts.length)[later] - np.arange(len(later)) * len(frame)
        cuts -= self.eos_id is not None
        ids = np.insert(rows.ids, cuts.repeat(len(frame)), np.tile(frame, len(later)))
        return Rows(ids, parts.length)
