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
from tokenize_corpus.run.results import OnProgress, Progress
from tokenize_corpus.util.errors import InputError, InvalidTextError, RecordError
from tokenize_corpus.util.records import Records

_WORTH_A_WORKER = 1 << 14
# A chunk costs its team's leader 0.3 ms, and the fast engine takes 3 ms for a MiB.
_CHUNK_FOR_EACH_WORKER = 384 << 10
_LARGEST_CHUNK = 12 << 20
# Around each chunk, Python costs a worker 0.5 ms.
_FAST_CHUNK = 4 << 20
_LEAST_CHUNKS_PER_WORKER = 8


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
        chunk_pool(work, workers, handover.task if handover else None) as run,
        closing(plan.chunks(tally.cursor, workers)) as chunks,
    ):
        outcomes = handover.outcomes(run(chunks)) if handover else run(chunks)
        outcomes = columns.attach(outcomes) if columns else outcomes
        yield (_unless_failed(outcome, tally) for outcome in outcomes)


@contextmanager
def tallied_parts(
    plan: Plan, process: Process, tally: Tally, workers: int, progress: OnProgress | None
) -> Iterator[Iterator[Part]]:
    """Give the parts for a command that writes no shards. Each is added to `tally` as it comes."""
    total_bytes = total_size(plan.inputs)

    def report() -> None:
        if progress:
            done = {"records": tally.counts.records, "tokens": tally.counts.tokens}
            progress(Progress(input_bytes=tally.stored, total_bytes=total_bytes, hints=(), **done))

    def tallied(part: Part) -> Part:
        tally.add(part)
        report()
        return part

    report()
    with parts_of(plan, process, tally, workers) as parts:
        yield map(tallied, parts)


def useful_workers(workers: int, plan: Plan) -> int:
    """Use no more workers than there are chunks, and just this process for a very small input."""
    if (size := _plain_size(plan)) is None:
        return workers
    if size < min(plan.chunk_size, _WORTH_A_WORKER):
        return 1
    return min(
        workers, size // min(plan.chunk_size, plan.shard_size or plan.chunk_size) + len(plan.inputs)
    )


def chunk_size_for_team(workers: int, plan: Plan, size: int) -> int:
    """Return the size that suits so many workers of the fast engine, on `size` stored bytes."""
    for_leader = workers * _CHUNK_FOR_EACH_WORKER if _plain_size(plan) else 0
    wanted = min(max(for_leader, _FAST_CHUNK), _LARGEST_CHUNK)
    return max(min(wanted, size // (workers * _LEAST_CHUNKS_PER_WORKER)), plan.chunk_size)


def _plain_size(plan: Plan) -> int | None:
    """Return the inputs' size, if they are all files of plain text."""
    is_plain = all(source.format.is_text and not source.compression for source in plan.inputs)
    return total_size(plan.inputs) if is_plain else None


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
