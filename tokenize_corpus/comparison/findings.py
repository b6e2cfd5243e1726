"""What a comparison finds. "Left" is the first tokenizer, and "right" the second."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Difference:
    cause: str
    evidence: str
    text: str
    # The pieces that differ, with some that both sides have around them.
    before: tuple[str, ...]
    left: tuple[str, ...]
    right: tuple[str, ...]
    after: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Example(Difference):
    file: str
    line: int


@dataclass(frozen=True, kw_only=True)
class Probe:
    name: str
    text: str
    left: tuple[str, ...]
    right: tuple[str, ...]
    causes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class SpecialToken:
    token: str
    # Left, then right. The id is None where the vocabulary lacks it.
    ids: tuple[int | None, ...]
    kinds: tuple[str, ...]
    probes: tuple[Probe, ...]


@dataclass(frozen=True, kw_only=True)
class IdRange:
    """`count` pieces in a row, from the one named. An id is None where that side lacks them."""

    piece: str
    count: int
    left: int | None
    right: int | None


@dataclass(frozen=True, kw_only=True)
class Fit:
    file: str
    tokens: int
    tokens_per_word: float
    bytes_per_token: float
    unknown_rate: float


@dataclass(frozen=True, kw_only=True)
class SideReport:
    label: str
    model: str
    backend: str
    engine: str
    vocab_size: int
    tokens: int
    unknown_tokens: int
    # With `against`: for each input, and the commonest unknown texts with their counts.
    inputs: tuple[Fit, ...]
    unknowns: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class CompareResult:
    records: int
    differing: int
    # Records for each cause that was found. A record may have several.
    causes: dict[str, int]
    # Causes are looked for only if this is so.
    same_vocabulary: bool
    sides: tuple[SideReport, ...]
    # Empty if the two numberings have nothing to do with one another.
    id_layout: tuple[IdRange, ...]
    examples: tuple[Example, ...]
    special_tokens: tuple[SpecialToken, ...]
    # Only when there was no input.
    probes: tuple[Probe, ...]
    advice: tuple[str, ...]
    bad_records: int
    first_bad_records: tuple[str, ...]
    warnings: tuple[str, ...]
