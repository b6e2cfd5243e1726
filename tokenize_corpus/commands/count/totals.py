"""Adds up what one tokenizer makes of some text, in memory that does not grow with the text."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Self

from tokenize_corpus.commands.count.results import Percentiles
from tokenize_corpus.rows import Counts, Tokens


@dataclass
class Totals:
    counts: Counts = field(default_factory=Counts)
    bytes: int = 0
    # The number of records of each length.
    lengths: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of_chunk(cls, tokens: Tokens, size: int) -> Self:
        """`size` is that of the chunk's records with the terminator of each."""
        counts = tokens.counts()
        lengths = Counter(memoryview(tokens.rows().length_bytes()).cast("i"))
        return cls(counts, size - counts.records_read, lengths)

    def add(self, other: "Totals") -> None:
        self.counts += other.counts
        self.bytes += other.bytes
        self.lengths.update(other.lengths)

    def figures(self) -> dict[str, Any]:
        """Return the fields of a `Figures`."""
        tokens, unknown = self.counts.tokens, self.counts.unknown_tokens
        return {
            "records": self.counts.records,
            "bytes": self.bytes,
            "tokens": tokens,
            "unknown_tokens": unknown,
            "bytes_per_token": self.bytes / tokens if tokens else 0.0,
            "unknown_rate": unknown / tokens if tokens else 0.0,
            "lengths": self._percentiles() if self.lengths else None,
        }

    def _percentiles(self) -> Percentiles:
        lengths = sorted(self.lengths)
        up_to = list(accumulate(100 * self.lengths[length] for length in lengths))
        p50, p90, p99 = (lengths[bisect_left(up_to, p * self.counts.records)] for p in (50, 90, 99))
        return Percentiles(shortest=lengths[0], p50=p50, p90=p90, p99=p99, longest=lengths[-1])
