"""What a comparison finds. "Left" is the first tokenizer, and "right" the second."""

from dataclasses import dataclass

from tokenize_corpus.run.results import ReadResult


@dataclass(frozen=True, kw_only=True)
class Difference:
    cause: str
    evidence: str
    text: str
    # `left` and `right` are the pieces that differ. Both sides have `before` and `after`.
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
    # The left side comes first. An id is None if that side's vocabulary lacks the token.
    ids: tuple[int | None, ...]
    kinds: tuple[str, ...]
    probes: tuple[Probe, ...]


@dataclass(frozen=True, kw_only=True)
class IdRange:
    """A run of `count` pieces from `piece` on. A side's first id is None if it lacks the run."""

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
    # Only `against` fills these: the fit of each input, and counts of the commonest unknown texts.
    inputs: tuple[Fit, ...]
    unknowns: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class CompareResult(ReadResult):
    records: int
    differing: int
    # The number of records with each cause. A record may have several causes.
    causes: dict[str, int]
    # Causes are looked for only if the vocabularies are the same.
    same_vocabulary: bool
    sides: tuple[SideReport, ...]
    # This is empty if the two numberings have nothing to do with one another.
    id_layout: tuple[IdRange, ...]
    examples: tuple[Example, ...]
    special_tokens: tuple[SpecialToken, ...]
    # The built-in probes are run only when there is no input.
    probes: tuple[Probe, ...]
    advice: tuple[str, ...]
