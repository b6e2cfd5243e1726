"""One unit, from its inputs to its staged files and its receipt. It runs the same anywhere."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from tokenize_corpus.engine.loading import LoadedTokenizer
from tokenize_corpus.formats.packed_shards import shard_writer
from tokenize_corpus.formats.packing import packing_of
from tokenize_corpus.formats.shards import Files, ShardWriter
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.inputs.plan import Plan, Unit
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.run.destination.placement import StreamOutput
from tokenize_corpus.run.meter import UnitReport
from tokenize_corpus.run.pipeline.columns import FurtherColumns
from tokenize_corpus.run.pipeline.parts import parts_of, tokenizing
from tokenize_corpus.run.pipeline.tally import Part, Tally
from tokenize_corpus.run.resuming import UnitIdentity
from tokenize_corpus.storage.manifest import TokenizerEntry
from tokenize_corpus.storage.receipts import Receipt, Written
from tokenize_corpus.storage.staging import Attempt, Staging
from tokenize_corpus.util.errors import DisagreementError, InputError, OutputError
from tokenize_corpus.util.signals import stop_signals_held

CHECKPOINT_SECONDS = 1.0


@dataclass(frozen=True)
class UnitOrder:
    """All that a worker is told about a unit, apart from the tokenizer."""

    unit: Unit
    identity: UnitIdentity
    writing: OutputOptions
    tokenizer: TokenizerEntry
    target: Staging | StreamOutput


def run_unit(
    loaded: LoadedTokenizer, order: UnitOrder, workers: int, tell: Callable[[UnitReport], None]
) -> None:
    """Do what is left of a unit, with its chunks shared among `workers`."""
    with order.target.attempt(order.unit.number) as attempt:
        run = _UnitRun(loaded, order, attempt, workers)
        receipt = run.kept[-1] if run.kept and run.kept[-1].is_done else run.do(tell)
    tell(report_of(order.unit, run.tally, run.first_report, receipt))


def tally_of(order: UnitOrder, receipts: list[Receipt]) -> Tally:
    plan = order.unit.plan
    tally = Tally(plan.inputs, plan.lines_before)
    tally.cursor, tally.column_types = plan.start, order.identity.column_types
    tally.restore(receipts)
    return tally


def report_of(
    unit: Unit, tally: Tally, first: UnitReport | None, receipt: Receipt | None = None
) -> UnitReport:
    """`first` is the report from before this run did any work, or None for that one."""
    done = max(tally.stored - unit.plan.bytes_before, 0)
    if unit.size is not None:
        done = unit.size if receipt and receipt.is_done else min(done, unit.size)
    unpacked = tally.cursor.offset - tally.resumed_offset
    return UnitReport(
        unit.number, done, first.done if first else done, unpacked, tally.counts, receipt
    )


def writer_for(
    order: UnitOrder, columns: FurtherColumns | None, files: Files, workers: int = 1
) -> ShardWriter:
    return shard_writer(
        files,
        format_of(order.writing),
        packing_of(order.writing, order.tokenizer),
        order.tokenizer.unknown_id,
        keep_empty=not order.writing.shard_size,
        further_fields=columns.fields if columns else None,
        workers=workers,
    )


def column_types_of(loaded: LoadedTokenizer, writing: OutputOptions, plan: Plan) -> str | None:
    """Let the first records decide the further columns' types, which every unit must know."""
    tally = Tally(plan.inputs)
    if columns := FurtherColumns.of(writing, plan.options, tally):
        process = tokenizing(loaded.engine, format_of(writing).render, with_origins=True)
        with parts_of(plan, process, tally, 1, columns) as parts:
            next(parts)
    return tally.column_types


class _UnitRun:
    """Writes a unit's parts and counts them, with a checkpoint wherever one is possible."""

    def __init__(
        self,
        loaded: LoadedTokenizer,
        order: UnitOrder,
        attempt: Attempt | StreamOutput,
        workers: int,
    ) -> None:
        self._loaded = loaded
        self._order = order
        self._workers = workers
        # Receipts are of no use if an input or the output is a stream.
        self._attempt = (
            attempt if isinstance(attempt, Attempt) and order.unit.size is not None else None
        )
        self.kept = self._attempt.resume(order.identity.accepts) if self._attempt else []
        self.tally = tally_of(order, self.kept)
        self.first_report = report_of(order.unit, self.tally, None, *self.kept[-1:])
        self._format = format_of(order.writing)
        self._columns = FurtherColumns.of(order.writing, order.unit.plan.options, self.tally)
        self._shards = writer_for(order, self._columns, attempt, workers)
        self._saved_at = time.monotonic()
        # It is false while the files and the tally may be out of step, or have nothing new.
        self._is_worth_saving = False

    def do(self, tell: Callable[[UnitReport], None]) -> Receipt:
        unit, attempt, columns = self._order.unit, self._attempt, self._columns
        if self.kept:
            self._shards.restore([receipt.written for receipt in self.kept])
        process = tokenizing(
            self._loaded.engine,
            self._format.render,
            with_origins=bool(columns),
            controls=self._loaded.library.matched_controls,
        )
        is_direct = self._format.writes_as_rendered and not self._order.writing.pack
        try:
            with parts_of(
                unit.plan, process, self.tally, self._workers, columns, for_a_file=is_direct
            ) as parts:
                for part in parts:
                    self._write(part)
                    tell(report_of(unit, self.tally, self.first_report))
        except DisagreementError:
            raise
        except BaseException as error:
            is_bad_input = isinstance(error, InputError)
            with stop_signals_held(), suppress(OutputError):
                if attempt and is_bad_input and self.tally.blamed is not None:
                    attempt.staging.blame(unit.first_input + self.tally.blamed)
                # A unit that meets bad input in its first second leaves nothing behind.
                if (
                    attempt
                    and self._is_worth_saving
                    and (attempt.has_checkpoints or not is_bad_input)
                ):
                    self._checkpoint()
                if attempt:
                    attempt.catch_up()
            raise
        receipt = self._receipt(self._shards.finish(), is_done=True)
        if attempt:
            attempt.add(receipt)
        return receipt

    def _write(self, part: Part) -> None:
        self._is_worth_saving = False
        if self._attempt:
            self._attempt.catch_up(wait=False)
        if self._shards.close_before(part.shard, part.counts):
            self._checkpoint()
        self._shards.write(part.shard, part.rendered, part.counts)
        self.tally.add(part)
        if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            self._checkpoint()
        else:
            self._is_worth_saving = True

    def _checkpoint(self) -> None:
        self._saved_at = time.monotonic()
        if self._attempt and self._shards.can_save(on_disk=self._attempt.staging.store.is_disk):
            self._attempt.add(self._receipt(self._shards.save(), is_done=False), wait=False)

    def _receipt(self, written: Written, *, is_done: bool) -> Receipt:
        tally = self.tally
        return Receipt(
            is_done=is_done,
            digest=self._order.identity.digest(tally.cursor.input, is_done=is_done) or "",
            on_error=self._order.unit.plan.options.on_error,
            engine=self._loaded.engine.name,
            engine_reason=self._loaded.engine_reason,
            column_types=tally.column_types,
            cursor=tally.cursor,
            inputs=dict(enumerate(tally.inputs)) if is_done else tally.changes(),
            written=written,
        )
