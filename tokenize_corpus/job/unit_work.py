"""One unit of a plan, from its inputs to its files and its receipt. It runs the same anywhere."""

import hashlib
import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass

from tokenize_corpus.engines.loading import LoadedTokenizer
from tokenize_corpus.job.output_options import SettledOutput
from tokenize_corpus.job.pipeline.columns import FurtherColumns
from tokenize_corpus.job.pipeline.parts import parts_of, tokenizing
from tokenize_corpus.job.pipeline.tally import Tally
from tokenize_corpus.job.report import describe_input
from tokenize_corpus.outputs.shards import ShardWriter
from tokenize_corpus.sources.plan import Plan
from tokenize_corpus.sources.units import Unit
from tokenize_corpus.storage.manifest import FileEntry, staged_index
from tokenize_corpus.storage.shared_work import Attempt, Receipt, SharedWork


@dataclass(frozen=True)
class UnitWork:
    work: SharedWork
    # Stands for all that shapes the files, apart from the inputs.
    job_digest: str
    column_types: str | None

    def digest_of(self, unit: Unit) -> str:
        plan = unit.plan
        inputs = [describe_input(source) for source in plan.inputs]
        names = [entry.pop("name") for entry in inputs]
        # Only a column of provenance tells under which name a file was given.
        return digest(
            [self.job_digest, plan.origin, plan.only_window, inputs, self.column_types and names]
        )

    def accepts(self, receipt: Receipt, unit: Unit) -> bool:
        had_faults = any(own["bad_records"] for own in receipt["inputs"])
        same_remedy = not had_faults or receipt["on_error"] == unit.plan.options.on_error
        return bool(same_remedy and receipt["digest"] == self.digest_of(unit))

    def run(
        self,
        loaded: LoadedTokenizer,
        settled: SettledOutput,
        unit: Unit,
        workers: int,
        *,
        locks: bool,
        note: Callable[[int], object] = int,
    ) -> Receipt:
        """With no `workers`, all of it happens in this process. `note` gets the bytes done."""
        plan, tally = unit.plan, Tally(unit.plan.inputs, unit.plan.lines_before)
        tally.cursor, tally.column_types = plan.start, self.column_types
        columns = settled.columns(plan.options, tally)
        process = tokenizing(loaded.engine, settled.format.render, with_origins=bool(columns))
        with (
            self.work.locked_unit(unit.number) if locks else nullcontext(),
            Attempt(self.work.store, unit.number) as attempt,
        ):
            shards = settled.shard_writer(attempt, columns)
            with parts_of(plan, process, tally, workers, columns) as parts:
                for part in parts:
                    shards.close_before(part.shard, part.counts)
                    shards.write(part.shard, part.rendered, part.counts)
                    tally.add(part)
                    note(min(tally.cursor.offset - plan.start.offset, tally.stored, unit.size))
            receipt = {
                "unit": unit.number,
                "digest": self.digest_of(unit),
                "on_error": plan.options.on_error,
                "engine": [loaded.engine.name, loaded.engine_reason],
                "files": _staged(shards, attempt, is_whole_output=plan.per_input),
                "empty_waiting": shards.empty_waiting,
                "packing": shards.packing_counts(),
                "inputs": list(map(asdict, tally.inputs)),
                "unpacked_bytes": tally.cursor.offset - plan.start.offset,
            }
            self.work.add_receipt(unit.number, receipt)
        return receipt

    def empty_shard(self, settled: SettledOutput, plan: Plan) -> Receipt:
        """For an output that would otherwise have no file."""
        tally = Tally(plan.inputs)
        tally.column_types = self.column_types
        with Attempt(self.work.store, "empty") as attempt:
            shards = settled.shard_writer(attempt, settled.columns(plan.options, tally))
            return {"files": _staged(shards, attempt, is_whole_output=True), "empty_waiting": 0}


def column_types_of(loaded: LoadedTokenizer, settled: SettledOutput, plan: Plan) -> str | None:
    """The first records decide them, and every unit must know."""
    tally = Tally(plan.inputs)
    columns: FurtherColumns | None = settled.columns(plan.options, tally)
    if columns:
        process = tokenizing(loaded.engine, settled.format.render, with_origins=True)
        with parts_of(plan, process, tally, 0, columns) as parts:
            next(parts)
    return tally.column_types


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def _staged(shards: ShardWriter, attempt: Attempt, *, is_whole_output: bool) -> list[FileEntry]:
    entries = shards.finish(is_whole_output=is_whole_output)
    for number, entry in enumerate(entries):
        entry["staged"] = f"{attempt.prefix}{number}"
        if "index" in entry:
            entry["index"]["staged"] = attempt.prefix + staged_index(number)
    return entries
