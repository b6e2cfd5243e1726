"""What `mix` returns."""

from dataclasses import dataclass
from pathlib import Path

from tokenize_corpus.storage.mix_record import SourcePlan


@dataclass(frozen=True, kw_only=True)
class SplitResult:
    """Counts are of the documents, with their repeats, before any packing."""

    # In a plan, the documents of a partial epoch are estimated. The tokens are always exact.
    records: int
    tokens: int
    shards: int
    # The rest is empty, or None, after a dry run or a `task`.
    packing: dict[str, int] | None = None
    trainer_line: str | None = None
    # The data files, without indexes. URLs are strings.
    files: tuple[Path | str, ...] = ()
    manifest: Path | str | None = None


@dataclass(frozen=True, kw_only=True)
class MixResult(SplitResult):
    """The fields that it shares with a split are those of the training split."""

    # One for each label. These two are empty after a `task` that left the survey unfinished.
    sources: tuple[SourcePlan, ...]
    # By name, with "train" first.
    splits: dict[str, SplitResult]
    # An estimate of the disk that the output and the scratch files take together.
    disk_bytes: int
    # The sources as they are stored, and the part of that figure which earlier runs account for.
    input_bytes: int
    resumed_bytes: int
    seconds: float
    # After a `task`: "survey", "scatter" or "gather", unless all shares have done all stages.
    unfinished_stage: str | None
    # True if the folder already held this very mix, and was left alone.
    up_to_date: bool
    warnings: tuple[str, ...]
    hints: tuple[str, ...]
