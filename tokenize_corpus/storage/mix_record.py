"""What the manifest of a mix holds beyond that of any output. Its keys are in docs/mixing.md."""

from dataclasses import dataclass
from itertools import accumulate

from msgspec import Struct

from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.options.rules import FIRST_RULES

# The ids of a BOS and an EOS.
FrameIds = tuple[int | None, int | None]
# Why a document is removed, by the kernel's number for that.
REASONS = ("", "benchmark", "exact", "near")


class Reference(Struct, frozen=True):
    """An output that a mix was made with, by the name that was given and by its full path."""

    name: str
    path: str | None
    fingerprint: str | None


class Numbered(Reference, frozen=True, omit_defaults=True):
    """A source or a benchmark, with all that is needed to say where each document came from."""

    label: str
    # The name of each raw input, and its number of documents. Foreign files and mixes list shards.
    inputs: list[tuple[str, int]]
    # Of a benchmark: the items that are too short to look for.
    skipped_items: int = 0

    @property
    def records(self) -> int:
        return sum(count for _, count in self.inputs)


@dataclass(frozen=True)
class Document:
    """The label of a source, a raw input of it, and a number among that input's records, from 1."""

    source: str
    input: str
    record: int


@dataclass(frozen=True)
class Match(Document):
    """A document or a benchmark item, and the number of documents that it removed."""

    is_benchmark: bool
    removed: int


class RawText(Struct, frozen=True):
    """The text that went into one output of `encode`, or that foreign files hold."""

    # The stored bytes of each raw input, by a hash of its content.
    sizes: dict[str, int]
    # The fields that were read of its records.
    fields: list[str]
    # A hash of how it was cut into documents and written out.
    form: str
    # Only conversations have it.
    train_on: str | None = None


class SourceEntry(Struct, frozen=True, omit_defaults=True):
    """What a mix knows of one of the manifest's inputs."""

    label: str
    # The ids that its documents start and end with, if there are such.
    bos_id: int | None
    eos_id: int | None
    # By file name. It is empty for foreign files, which come with no checksums.
    checksums: dict[str, str]
    has_conversations: bool = False
    # These let a later mix know the same text in another form.
    made_from: list[RawText] = []

    @property
    def frame(self) -> FrameIds:
        return self.bos_id, self.eos_id


@dataclass(frozen=True, kw_only=True)
class SourcePlan:
    """What a mix asked of the sources with one label, and what it took from them."""

    label: str
    # All that the source holds.
    records: int
    tokens: int
    # The documents that `--exclude` and `--dedup` removed, and their tokens.
    benchmark_records: int = 0
    exact_copies: int = 0
    near_copies: int = 0
    removed_tokens: int = 0
    # Of the others: those under `min_length` and over `max_length`, and the tokens dropped.
    short_records: int
    long_records: int
    dropped_tokens: int
    # What those rules leave, for the held-out splits and for training.
    held_out_tokens: int
    available_tokens: int
    # Of the training split.
    asked_share: float
    share: float
    taken_tokens: int
    epochs: float
    # What earlier stages took of the available tokens.
    earlier_epochs: float = 0.0


class MixRecord(Struct, frozen=True):
    settings: MixSettings
    # Every id lies below this number.
    id_bound: int
    # One for each of the manifest's inputs.
    sources: list[SourceEntry]
    # What --bos, --eos or --no-eos gave every document. None if they keep what they have.
    frame: FrameIds | None = None
    # The edition of the rules by which it was planned. `settings.rules` is that of its sources.
    rules: int = FIRST_RULES
    # The sources in the order in which their documents are numbered: those of earlier stages first.
    numbered: list[Numbered] = []
    benchmarks: list[Numbered] = []
    # The stage before, and the number of this one.
    after: Reference | None = None
    stage: int = 1
    # Control tokens that only some sources' release turned into ids. No document may hold one.
    ambiguous_ids: list[int] = []
    # The split that this output is, or None if the mix has no held-out split.
    split: str | None = None
    plan: tuple[SourcePlan, ...] = ()
    most_matched: list[Match] = []

    @property
    def documents(self) -> int:
        return sum(source.records for source in self.numbered)

    def starts(self) -> list[int]:
        """Return the number of the first document of each of `numbered`."""
        return list(accumulate((source.records for source in self.numbered), initial=0))[:-1]

    @property
    def labels(self) -> list[str]:
        """A source's number is the position of its label in this list."""
        return list(dict.fromkeys(source.label for source in self.sources))
