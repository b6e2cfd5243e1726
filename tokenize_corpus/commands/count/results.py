"""The figures that `count` finds, and how they are added up."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Self

from tokenize_corpus.rows import Counts, Tokens


@dataclass(frozen=True, kw_only=True)
class Percentiles:
    """Record lengths in tokens. At least 90% of the records are no longer than `p90`."""

    shortest: int
    p50: int
    p90: int
    p99: int
    longest: int


@dataclass(frozen=True, kw_only=True)
class Figures:
    records: int
    # This is the records' text as UTF-8, without line ends or other fields. A conversation's text
    # is what its template makes of it.
    bytes: int
    # BOS and EOS count, if they were asked for.
    tokens: int
    # This is None unless the records are conversations.
    trained_tokens: int | None
    unknown_tokens: int
    bytes_per_token: float
    unknown_rate: float
    # This is None if there is no record.
    lengths: Percentiles | None


@dataclass(frozen=True, kw_only=True)
class InputCount(Figures):
    # The input's name, or the label of several.
    name: str


@dataclass(frozen=True, kw_only=True)
class TokenizerCount(Figures):
    """The figures are those of all inputs together."""

    model: str
    backend: str
    engine: str
    vocab_size: int
    inputs: tuple[InputCount, ...]


@dataclass(frozen=True, kw_only=True)
class CountResult:
    # They are in the order in which the models were given.
    tokenizers: tuple[TokenizerCount, ...]
    bad_records: int
    first_bad_records: tuple[str, ...]
    warnings: tuple[str, ...]


@dataclass
class Totals:
    """What one tokenizer makes of some text, in memory that does not grow with the text."""

    counts: Counts = field(default_factory=Counts)
    bytes: int = 0
    # The number of records of each length.
    lengths: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of_chunk(cls, tokens: Tokens, size: int) -> Self:
        """`size` is that of the chunk's records with the terminator of each."""
        counts = tokens.counts()
        lengths = Counter(memoryview(tokens.rows().length_bytes()).cast("i"))
        return cls(counts, getattr(tokens, "text_bytes", size - counts.records_read), lengths)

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
            "trained_tokens": self.counts.trained_tokens or None,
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
