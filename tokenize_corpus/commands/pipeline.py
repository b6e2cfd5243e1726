"""Chunks go out to workers, which read, encode and render them. Parts come back in order."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from tokenize_corpus.commands.columns import FurtherColumns
from tokenize_corpus.commands.tally import Failure, Origins, Part, Tally
from tokenize_corpus.core.errors import (
    InputError,
    InvalidTextError,
    RecordError,
    TokenizeCorpusError,
)
from tokenize_corpus.core.records import Records
from tokenize_corpus.core.tokens import Tokens
from tokenize_corpus.encoders.loading import Engine
from tokenize_corpus.executors.processes import WorkerPool
from tokenize_corpus.sources.batches import Batch
from tokenize_corpus.sources.inputs import total_size
from tokenize_corpus.sources.plan import Chunk, Plan

Render = Callable[[Tokens], object]


@contextmanager
def parts_of(
    plan: Plan,
    engine: Engine,
    render: Render,
    tally: Tally,
    workers: int,
    columns: FurtherColumns | None = None,
) -> Iterator[Iterator[Part]]:
    """From where `tally` stands. The caller adds each part to it before asking for the next."""
    work = partial(_work, partial(_part, engine, render, columns is not None))
    with (
        WorkerPool(work, _useful(workers, plan), expected=(TokenizeCorpusError,)) as pool,
        closing(plan.chunks(tally.cursor)) as chunks,
    ):
        outcomes = columns.attach(pool.map(chunks)) if columns else pool.map(chunks)
        yield (_unless_failed(outcome, tally) for outcome in outcomes)


def _useful(workers: int, plan: Plan) -> int:
    """No more than there are chunks."""
    size = total_size(plan.inputs)
    if size is None or any(s.compression or s.format == "parquet" for s in plan.inputs):
        return workers
    return min(workers, size // plan.chunk_size + len(plan.inputs))


def _work(part_of: Callable[..., Part], chunk: Chunk) -> Part | Failure:
    try:
        try:
            return part_of(chunk, checked=False)
        except InvalidTextError:  # The engines check as they go, which spares good text a pass.
            return part_of(chunk, checked=True)
    except (InputError, RecordError) as error:
        return Failure(chunk.end.input, error)


def _part(
    engine: Engine, render: Render, with_origins: bool, chunk: Chunk, *, checked: bool
) -> Part:
    batch = chunk.span.read(checked=checked)
    try:
        tokens = engine.encode(Records(batch.data, batch.terminator, chunk.offset))
    except RecordError as error:
        raise RecordError(error.kind, batch.line_of(error.index), error.problem) from error
    counts = tokens.counts()
    lines = counts.records_read if batch.line_count is None else batch.line_count
    return Part(
        chunk.shard,
        chunk.end,
        chunk.stored,
        render(tokens),
        counts,
        lines,
        batch.faults,
        batch.warning,
        _origins(batch, tokens.kept_records()) if with_origins else None,
    )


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
