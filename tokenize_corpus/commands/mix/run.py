"""Runs a mix as a job, or only plans it."""

from collections.abc import Callable

from msgspec.structs import replace

from tokenize_corpus.commands.mix.destination import MixDestination
from tokenize_corpus.commands.mix.disk import lack_of_disk
from tokenize_corpus.commands.mix.job import MixJob
from tokenize_corpus.commands.mix.report import result_of
from tokenize_corpus.commands.mix.results import MixResult
from tokenize_corpus.commands.mix.settling import settle
from tokenize_corpus.commands.mix.work import MixWork
from tokenize_corpus.run.report import RunNotes
from tokenize_corpus.run.results import Progress
from tokenize_corpus.run.run import claimed, run_staged


def run_mix(job: MixJob, notes: RunNotes, show: Callable[[Progress], object] | None) -> MixResult:
    destination = MixDestination(job)
    if not destination.placement.is_folder:
        job = replace(job, mixing=job.mixing.replace(shard_tokens=None))
    destination.protect({n: s for source in job.sources for n, s in source.statuses().items()})

    def begin() -> MixWork:
        return MixWork(job.sources, *settle(job, notes), job.run, notes, show)

    if job.is_dry_run:
        with begin() as work:
            plan = work.plan_only()
        notes.warnings += filter(None, [lack_of_disk(work.record, plan, destination.staging)])
        return result_of(work.record, plan, {}, destination, notes)
    with claimed(destination.placement, job.run):
        work, manifests = run_staged(destination, job.run, notes, begin)
        destination.remove_emptied_folders()
    return result_of(work.record, work.plan, manifests, destination, notes, work.unfinished_stage)
