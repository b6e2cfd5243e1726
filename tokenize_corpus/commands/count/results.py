"""What `count` finds."""

from dataclasses import dataclass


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
    # This is the records' text as UTF-8, without line ends or other fields.
    bytes: int
    # BOS and EOS count, if they were asked for.
    tokens: int
    unknown_tokens: int
    bytes_per_token: float
    unknown_rate: float
    # This is None if there is no record.
    lengths: Percentiles | None


@dataclass(frozen=True, kw_only=True)
class InputCount(Figures):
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
