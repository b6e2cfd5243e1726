"""What `mix` returns."""

from dataclasses import dataclass

from tokenize_corpus.commands.mix.destination import disk_needed
from tokenize_corpus.commands.mix.work import MixWork
from tokenize_corpus.options.mix import TRAIN
from tokenize_corpus.run.destination import Destination, Manifests
from tokenize_corpus.run.results import (
    OutputResult,
    RunNotes,
    RunResult,
    emptiness_of,
    output_result,
)
from tokenize_corpus.storage.mix_record import Match, SourcePlan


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
    # The few documents and benchmark items that removed the most.
    most_matched: tuple[Match, ...]
    # Of `exclude`: all items, and those that were too short to look for.
    benchmark_items: int
    skipped_items: int
    # "concat" or "best-fit", if the rows are packed.
    pack_mode: str | None
    # An estimate of the disk that the output and the scratch files take together.
    disk_bytes: int
    # After a `task`: the first stage of the work that some share has not done, such as "scatter".
    unfinished_stage: str | None


def result_of(
    work: MixWork, manifests: Manifests, destination: Destination, notes: RunNotes
) -> MixResult:
    """Without `manifests`, the result is that of the plan, if there is one yet."""
    plan, sources = work.plan, work.plan.sources if work.plan else ()
    mix, most_matched = work.record.mix, work.most_matched
    assert mix
    splits = {
        split.name: SplitResult(records=split.documents, tokens=split.tokens, shards=split.shards)
        for split in (plan.splits if plan else [])
    }
    for folder, manifest in manifests.items():
        assert manifest.mix
        written = output_result(manifest, destination.outputs[folder].placement.staging)
        splits[folder or TRAIN] = SplitResult(**vars(written), shards=len(manifest.files))
        sources, most_matched = manifest.mix.plan, manifest.mix.most_matched
        if emptiness := emptiness_of(manifest):
            notes.warnings.append(f"{folder}: {emptiness}" if folder else emptiness)
    return MixResult(
        **vars(splits.get(TRAIN, SplitResult(records=0, tokens=0, shards=0))),
        **vars(notes.result(sum(entry.bytes for entry in work.record.inputs))),
        sources=sources,
        splits=splits,
        pack_mode=mix.settings.pack_mode,
        most_matched=tuple(most_matched),
        benchmark_items=sum(benchmark.records for benchmark in mix.benchmarks),
        skipped_items=sum(benchmark.skipped_items for benchmark in mix.benchmarks),
        disk_bytes=sum(disk_needed(work.record, plan)) if plan else 0,
        unfinished_stage=notes.unfinished_stage,
    )
