"""Runs a mix as a job, or only plans it, and gives its result."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tokenize_corpus.commands.mix.destination import MixDestination
from tokenize_corpus.commands.mix.disk import disk_needed, lack_of_disk
from tokenize_corpus.commands.mix.job import MixJob
from tokenize_corpus.commands.mix.results import MixResult, SplitResult
from tokenize_corpus.commands.mix.settling import settle
from tokenize_corpus.commands.mix.work import MixWork
from tokenize_corpus.options.mix import TRAIN
from tokenize_corpus.run.destination.destination import Destination, Manifests
from tokenize_corpus.run.report import RunNotes, emptiness_of, output_result
from tokenize_corpus.run.runner import Runner
from tokenize_corpus.run.work import run_work
from tokenize_corpus.storage.mix_record import SourcePlan

# A source's share may miss what was asked by this fraction of it, without a warning.
_SHARE_TOLERANCE = 0.005


def run_mix(job: MixJob, notes: RunNotes, _: object = None) -> MixResult:
    destination, runner = MixDestination(job), Runner(job.run, notes)
    if not destination.placement.is_folder:
        job = replace(job, mixing=job.mixing.replace(shard_tokens=None))
    destination.protect({n: s for source in job.sources for n, s in source.statuses().items()})

    def load() -> MixWork:
        return MixWork(job.sources, destination.staging, *settle(job, notes))

    if not job.is_dry_run:
        return _result_of(*run_work(destination, runner, load), destination, notes)
    with runner:
        plan = (work := load()).plan_only(runner)
    notes.warnings += filter(None, [lack_of_disk(work.record, plan, destination.staging)])
    return _result_of(work, {}, destination, notes)


def _result_of(
    work: MixWork, manifests: Manifests, destination: Destination, notes: RunNotes
) -> MixResult:
    """Without `manifests`, the result is that of the plan, if there is one yet."""
    plan, sources = work.plan, work.plan.sources if work.plan else ()
    splits = {
        split.name: SplitResult(records=split.documents, tokens=split.tokens, shards=split.shards)
        for split in (plan.splits if plan else [])
    }
    for folder, manifest in manifests.items():
        assert manifest.mix
        written = output_result(manifest, destination.outputs[folder].placement.staging)
        splits[folder or TRAIN] = SplitResult(**vars(written), shards=len(manifest.files))
        sources = manifest.mix.plan
        if emptiness := emptiness_of(manifest):
            notes.warnings.append(f"{folder}: {emptiness}" if folder else emptiness)
    notes.warnings += _missed_shares(sources)
    return MixResult(
        **vars(splits.get(TRAIN, SplitResult(records=0, tokens=0, shards=0))),
        **vars(notes.result(sum(entry.bytes for entry in work.record.inputs))),
        sources=sources,
        splits=splits,
        disk_bytes=sum(disk_needed(work.record, plan)) if plan else 0,
        unfinished_stage=notes.unfinished_stage,
    )


def _missed_shares(sources: Sequence[SourcePlan]) -> Iterator[str]:
    for source in sources:
        if abs(source.share - source.asked_share) > _SHARE_TOLERANCE * source.asked_share:
            yield (
                f"{source.label} has {source.share:.2%} of the tokens, and not "
                f"{source.asked_share:.2%}, since documents are long beside the budget. "
                "--max-length cuts them."
            )
