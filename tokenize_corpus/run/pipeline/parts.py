"""Chunks go out to workers, which read and process them. Parts come back in order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, NamedTuple

from tokenize_corpus.engine.loading import Engine
from tokenize_corpus.inputs.batches import FAULTS_KEPT, Batch, Fault
from tokenize_corpus.inputs.plan import Chunk, Plan
from tokenize_corpus.inputs.readers.base import total_size
from tokenize_corpus.options.inputs import OnError
from tokenize_corpus.rows import Counts, Tokens
from tokenize_corpus.run.executors.pools import chunk_pool
from tokenize_corpus.run.pipeline.columns import FurtherColumns
from tokenize_corpus.run.pipeline.handover import Handover
from tokenize_corpus.run.pipeline.tally import Failure, Origins, Part, Tally
from tokenize_corpus.util.errors import (
    InputError,
    InvalidTextError,
    RecordError,
)
from tokenize_corpus.util.records import Records

_WORTH_A_WORKER = 1 << 14


class Processed(NamedTuple):
    rendered: Any
    counts: Counts
    # The records of the chunk whose lines, and kept fields, are wanted.
    located: list[int] | None = None
    # For conversations, which may give several rows or none: the records that gave none, each with
    # the problem and the fix.
    bad: Sequence[tuple[int, str, str]] | None = None


Process = Callable[[Records], Processed]


def tokenizing(
    engine: Engine, render: Callable[[Tokens], Any], *, with_origins: bool = False
) -> Process:
    """Return the work for a chunk."""

    def process(records: Records) -> Processed:
        tokens = engine.encode(records)
        located = tokens.kept_records() if with_origins else None
        return Processed(render(tokens), tokens.counts(), located, getattr(tokens, "bad", None))

    return process


@contextmanager
def parts_of(
    plan: Plan,
    process: Process,
    tally: Tally,
    workers: int,
    columns: FurtherColumns | None = None,
    *,
    for_a_file: bool = False,
) -> Iterator[Iterator[Part]]:
    """Give the parts from where `tally` stands. The caller adds each to it before the next.

    `for_a_file` says that a part's bytes only go to `OutputFile.write`, so they may be SharedBytes.
    """
    workers = useful_workers(workers, plan)
    handover = Handover(workers, plan.chunk_size) if for_a_file and workers > 1 else None
    work: Callable[[Any], Any] = partial(_work, process, plan.options.on_error)
    if handover:
        work = partial(handover.do, work)
    with (
        chunk_pool(work, workers) as run,
        closing(plan.chunks(tally.cursor, workers)) as chunks,
    ):
        outcomes = handover.outcomes(run(handover.tasks(chunks))) if handover else run(chunks)
        outcomes = columns.attach(outcomes) if columns else outcomes
        yield (_unless_failed(outcome, tally) for outcome in outcomes)


def useful_workers(workers: int, plan: Plan) -> int:
    """Use no more workers than there are chunks, and just this process for a very small input."""
    size = total_size(plan.inputs)
    if size is None or any(s.compression or not s.format.is_text for s in plan.inputs):
        return workers
    if size < min(plan.chunk_size, _WORTH_A_WORKER):
        return 1
    return min(
        workers, size // min(plan.chunk_size, plan.shard_size or plan.chunk_size) + len(plan.inputs)
    )


def _work(process: Process, on_error: OnError, chunk: Chunk) -> Part | Failure:
    try:
        try:
            return _part(process, on_error, chunk, checked=False)
        except InvalidTextError:  # The engines check as they go, which spares good text a pass.
            return _part(process, on_error, chunk, checked=True)
    except (InputError, RecordError) as error:
        return Failure(chunk.end.input, error)


def _part(process: Process, on_error: OnError, chunk: Chunk, *, checked: bool) -> Part:
    batch = chunk.span.read(checked=checked)
    records = Records(batch.data, batch.terminator, chunk.offset)
    try:
        rendered, counts, located, bad = process(records)
    except RecordError as error:
        raise RecordError(error.kind, batch.line_of(error.index), error.problem) from error
    if (lines := batch.line_count) is None:
        lines = counts.records_read if bad is None else batch.data.count(batch.terminator)
    if bad:
        _add_faults(batch, bad, on_error)
    return Part(
        chunk.shard,
        chunk.end,
        chunk.stored,
        rendered,
        counts,
        lines,
        batch.faults,
        batch.warning,
        None if located is None else _origins(batch, located),
    )


def _add_faults(batch: Batch, bad: Sequence[tuple[int, str, str]], on_error: OnError) -> None:
    """A bad conversation cannot be repaired, so it is left out under `replace` too."""
    faults, (record, problem, fix) = batch.faults, bad[0]
    if on_error == "stop":
        advice = f"{problem}. {fix}, or pass --on-error skip."
        raise RecordError(InputError, batch.line_of(record), advice)
    new = [Fault(batch.line_of(record), problem) for record, problem, _ in bad]
    faults.count += len(new)
    faults.textless += len(new)
    faults.skipped += len(new)
    faults.first = sorted([*faults.first, *new])[:FAULTS_KEPT]


def _origins(batch: Batch, records: list[int]) -> Origins:
    rows = [batch.values[record] for record in records] if batch.values else []
    return Origins(list(map(batch.line_of, records)), list(map(list, zip(*rows, strict=True))))


def _unless_failed(outcome: Part | Failure, tally: Tally) -> Part:
    if isinstance(outcome, Part):
        return outcome
    index, error = outcome
    tally.blamed = index
    if isinstance(error, RecordError):
        raise error.kind(f"{tally.place(index, error.index)}: {error.problem}")
    raise error
