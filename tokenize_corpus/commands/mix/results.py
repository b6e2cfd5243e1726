"""What `mix` returns."""

from dataclasses import dataclass

from tokenize_corpus.run.results import OutputResult, RunResult
from tokenize_corpus.storage.mix_record import SourcePlan


@dataclass(frozen=True, kw_only=True)
class SplitResult(OutputResult):
    """Counts include repeats. A plan estimates the documents of a partial epoch, but no tokens."""

    shards: int


@dataclass(frozen=True, kw_only=True)
class MixResult(SplitResult, RunResult):
    """The fields that it shares with a split are those of the training split."""

    # One for each label. These two are empty after a `task` that left the survey unfinished.
    sources: tuple[SourcePlan, ...]
    # By name, with "train" first.
    splits: dict[str, SplitResult]
    # An estimate of the disk that the output and the scratch files take together.
    disk_bytes: int
    # After a `task`: "survey", "scatter" or "gather", unless all shares have done all stages.
    unfinished_stage: str | None
