"""A run of `encode` by units: on a cluster, as a share of a job array, or to finish either."""

import mmap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from tokenize_corpus.api.input_arguments import per_file_names
from tokenize_corpus.core.errors import (
    Advice,
    DisagreementError,
    InputError,
    OutputError,
    TokenizeCorpusError,
    UsageError,
)
from tokenize_corpus.executors.processes import WorkerPool
from tokenize_corpus.job import report as encode_report
from tokenize_corpus.job.encode_job import EncodeJob
from tokenize_corpus.job.pipeline import bad_records
from tokenize_corpus.job.pipeline.tally import Tally
from tokenize_corpus.job.report import RunNotes
from tokenize_corpus.job.results import EncodeResult, Progress
from tokenize_corpus.job.sharing import MANY_WORKERS, Sharing
from tokenize_corpus.job.unit_work import UnitWork, column_types_of, digest
from tokenize_corpus.sources.readers.base import total_size
from tokenize_corpus.sources.units import Unit, units_of
from tokenize_corpus.storage.differences import changed_input, changed_library, changed_setting
from tokenize_corpus.storage.manifest import MANIFEST_SUFFIX, Manifest
from tokenize_corpus.storage.shared_folder import SharedFolder
from tokenize_corpus.storage.shared_work import Receipt, SharedWork
from tokenize_corpus.storage.stores import store_at

_REPORT_SECONDS = 0.25
_KEPT = Advice("The shards that are done are kept, and the next run carries on from them.")


class SharedJob:
    def __init__(self, job: EncodeJob, sharing: Sharing) -> None:
        self._job = job
        self._sharing = sharing
        self._notes = RunNotes(job.started, list(job.found.warnings))
        self._work = SharedWork(store_at(job.output))
        shape = job.shape
        names = (
            per_file_names(job.found.inputs, shape.format.shard_suffix) if shape.per_file else None
        )
        sharing.check(job, names)
        self._plan = job.plan(sharded=not shape.per_file)
        self._encoder, self._settled = job.loaded
        self._folder = SharedFolder(self._work, self._settled.format, names)
        self._notes.hints = encode_report.hints_for(self._encoder, shape)
        self._description = encode_report.describe_job(
            self._plan, job.tokenizer, self._encoder, self._settled.settings()
        )

    def run(self) -> EncodeResult:
        store = self._work.store
        with ExitStack() as held:
            cluster = self._connect(held)
            if not self._sharing.task:
                held.enter_context(self._work.locked())
            manifest = self._finished_earlier() or self._carry_out(cluster)
        return encode_report.result_of(manifest, store.place_of(MANIFEST_SUFFIX), self._notes)

    def _connect(self, held: ExitStack) -> Any:
        if self._sharing.scheduler is None:
            return None
        from tokenize_corpus.executors.dask_cluster import connected
        from tokenize_corpus.job.cluster_work import modules_that_matter

        cluster = held.enter_context(connected(self._sharing.scheduler))
        self._modules = modules_that_matter(self._encoder, self._job.shape)
        self._notes.warnings += cluster.check_workers(self._modules)
        return cluster

    def _finished_earlier(self) -> Manifest | None:
        label = self._work.store.label
        if self._sharing.task and self._work.is_committing():
            raise UsageError(f"{label} is being finished. Run the command without --task.")
        completed = not self._sharing.task and self._work.finish_commit()
        if self._job.overwrite:
            with suppress(UsageError):
                return self._folder.finished_earlier(self._description, None) if completed else None
            return None
        if self._work.has_single_run():
            raise UsageError(
                f"{label} has the unfinished work of a run on one machine. "
                "Finish that as it was begun, or give it up with --overwrite and no --task."
            )
        manifest = self._folder.finished_earlier(self._description, self._settled.dictionary)
        self._notes.up_to_date = bool(manifest) and not completed
        return manifest

    def _carry_out(self, cluster: Any) -> Manifest:
        every = units_of(self._plan)
        units = self._sharing.share_of(every)
        work = self._begin(len(every))
        found = self._work.receipts(unit.number for unit in units)
        receipts = {n: receipt for n, receipt in found.items() if work.accepts(receipt, every[n])}
        self._notes.resumed_bytes = done = sum(every[number].size for number in receipts)
        total = (
            sum(unit.size for unit in units)
            if self._sharing.task
            else total_size(self._plan.inputs)
        )
        counts: Counter[str] = Counter()
        missing = [unit for unit in units if unit.number not in receipts]
        # The bytes done of each unit that has no receipt yet, in memory that forked workers share.
        under_way = memoryview(mmap.mmap(-1, 8 * len(every))).cast("q")
        try:
            self._report(done, total, counts)
            with closing(self._receipts(cluster, work, missing, under_way)) as arriving:
                for receipt in arriving:
                    if receipt:
                        under_way[receipt["unit"]] = 0
                        receipts[receipt["unit"]] = receipt
                        done += every[receipt["unit"]].size
                        self._notes.unpacked_bytes += receipt["unpacked_bytes"]
                        for own in receipt["inputs"]:
                            counts.update(own["counts"])
                    self._report(done + sum(under_way), total, counts)
            return self._conclude(
                work, [(unit, receipts[unit.number]) for unit in units], len(every)
            )
        except DisagreementError:
            self._work.discard()
            raise
        except BaseException as error:
            error.add_note(_KEPT)
            raise

    def _begin(self, units: int) -> UnitWork:
        job, earlier = self._description, self._work.job()
        # A receipt tells whether --on-error had any effect on its unit.
        settings = job["settings"] | {"on_error": None}
        reason = None
        if earlier:
            earlier["settings"]["on_error"] = job["settings"]["on_error"]
            changed = changed_input(earlier, job)
            reason = (
                changed_setting(earlier, job)
                or changed_library(earlier, job)
                or (changed and changed.reason)
            )
        if reason and not self._job.overwrite:
            raise UsageError(
                f"{self._work.store.label} has unfinished work from another job: {reason}. Undo "
                "that, or run without --task and with --overwrite, which keeps what still fits."
            )
        types = column_types_of(self._encoder, self._settled, self._plan)
        if self._job.overwrite:
            self._work.discard_single_run()
        if reason or not earlier:
            self._work.begin(job, units)
        tokenizer = [job["tokenizer"][key] for key in ("sha256", "added_tokens")]
        return UnitWork(self._work, digest([settings, tokenizer, job["libraries"], types]), types)

    def _receipts(
        self, cluster: Any, work: UnitWork, units: Sequence[Unit], under_way: memoryview
    ) -> Any:
        job = self._job
        if cluster:
            from tokenize_corpus.job.cluster_work import receipts_from

            return receipts_from(
                cluster, job.model_files, job.tokenizer, job.shape, self._modules, work, units
            )
        return self._done_here(work, units, under_way)

    def _done_here(
        self, work: UnitWork, units: Sequence[Unit], under_way: memoryview
    ) -> Iterator[Receipt | None]:
        """A unit for each worker keeps its cache warm. A few left over are shared by chunks."""
        workers = self._job.workers

        def run(position: int, helpers: int = 0) -> Receipt:
            unit = units[position]
            unit = replace(unit, plan=replace(unit.plan, threads=helpers or 1))
            note = partial(under_way.__setitem__, unit.number)
            return work.run(self._encoder, self._settled, unit, helpers, locks=True, note=note)

        left_over = len(units) % workers
        whole = len(units) - (left_over if left_over < MANY_WORKERS else 0)
        if whole:
            with WorkerPool(run, min(workers, whole), expected=(TokenizeCorpusError,)) as pool:
                yield from pool.map_impatiently(range(whole), _REPORT_SECONDS)
        for position in range(whole, len(units)):
            yield run(position, workers)

    def _report(self, done: int, total: int | None, counts: Counter[str]) -> None:
        if self._job.progress:
            self._job.progress(
                Progress(
                    input_bytes=done,
                    total_bytes=total,
                    resumed_bytes=self._notes.resumed_bytes,
                    records=counts["records"],
                    tokens=counts["tokens"],
                    hints=self._notes.hints,
                )
            )

    def _conclude(self, work: UnitWork, done: list[tuple[Unit, Receipt]], planned: int) -> Manifest:
        tally, receipts = Tally(self._plan.inputs), [receipt for _, receipt in done]
        is_share = bool(self._sharing.task)
        packing: Counter[str] = Counter()
        for unit, receipt in done:
            # A share knows how many lines came before a unit only by counting them.
            tally.absorb(
                unit.first_input, receipt["inputs"], unit.plan.lines_before if is_share else None
            )
            packing.update(receipt["packing"] or {})
        description = self._description
        if slow := next((r["engine"] for r in receipts if r["engine"][0] == "library"), None):
            description = description | {"engine": slow[0], "engine_reason": slow[1]}
        self._notes.warnings += bad_records.input_warnings(tally)
        manifest = encode_report.complete(
            description, tally, self._notes.resumed_bytes, dict(packing) or None, []
        )
        if is_share:
            self._notes.share_bytes = sum(unit.size for unit, _ in done)
            self._notes.missing_shards = planned - len(self._work.receipted())
            return manifest
        if problem := bad_records.nothing_had_text(tally):
            self._work.discard()
            raise InputError(problem)
        if not any(receipt["files"] for receipt in receipts):
            receipts.append(work.empty_shard(self._settled, self._plan))
        if len(self._work.receipts(range(planned))) < planned:
            raise OutputError(
                f"the driver does not see every shard in {self._work.store.label}. "
                "Check that all workers share that folder, and run again."
            )
        manifest["files"] = self._folder.shards_of(receipts)
        self._notes.warnings += self._folder.commit(manifest, self._settled.dictionary)
        return manifest
