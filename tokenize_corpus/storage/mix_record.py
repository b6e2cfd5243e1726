"""What the manifest of a mix holds beyond that of any output. Its keys are in docs/mixing.md."""

from dataclasses import dataclass

from msgspec import Struct

from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.options.rules import FIRST_RULES

# The ids of a BOS and an EOS.
FrameIds = tuple[int | None, int | None]


class SourceEntry(Struct, frozen=True):
    """What a mix knows of one of the manifest's inputs."""

    label: str
    # The ids that its documents start and end with, if there are such.
    bos_id: int | None
    eos_id: int | None
    # By file name. It is empty for foreign files, which come with no checksums.
    checksums: dict[str, str]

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
    # Documents under `min_length`, and over `max_length`, and the tokens that these rules drop.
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
    # The split that this output is, or None if the mix has no held-out split.
    split: str | None = None
    plan: tuple[SourcePlan, ...] = ()

    @property
    def labels(self) -> list[str]:
        """A source's number is the position of its label in this list."""
        return list(dict.fromkeys(source.label for source in self.sources))
