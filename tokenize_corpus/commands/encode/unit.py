"""One unit of `encode`: a range of the inputs, tokenized into whole files."""

from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tokenize_corpus.engine.loading import LoadedTokenizer
from tokenize_corpus.formats.packing import packing_of, shard_writer
from tokenize_corpus.formats.shards import Files, ShardWriter
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.inputs.plan import Unit
from tokenize_corpus.run.orders import Order, UnitRun, digest_of
from tokenize_corpus.run.pipeline.columns import FurtherColumns
from tokenize_corpus.run.pipeline.parts import chunk_size_for_team, parts_of, tokenizing
from tokenize_corpus.run.pipeline.tally import Part, Tally
from tokenize_corpus.storage import differences
from tokenize_corpus.storage.manifest import JobRecord
from tokenize_corpus.storage.receipts import Receipt, Written, tallies_in
from tokenize_corpus.util.errors import InputError, OutputError


@dataclass(frozen=True, kw_only=True)
class EncodeOrder(Order):
    """The order to tokenize one range of the inputs. `run.tools` is the `LoadedTokenizer`."""

    uses_team = True

    unit: Unit
    # The job's record, with only the unit's inputs, since a cluster is sent this for each unit.
    record: JobRecord
    # The types of the further columns, if the units have to agree on them.
    column_types: str | None
    # Whether its chunks may grow with its team.
    grows_chunks: bool

    def identity(self) -> object:
        record, windows = self.record, self.unit.plan.windows
        # Each receipt says by itself whether --on-error had any effect.
        settings = record.settings.recorded() | {"on_error": None}
        tokenizer = record.tokenizer.sha256, record.tokenizer.added_tokens, record.libraries
        place = [self.unit.plan.origin, windows.start, windows.stop] if windows else None
        return [settings, tokenizer, place]

    def accepts(self, receipt: Receipt) -> bool:
        return (
            receipt.digest == self._digest_up_to(receipt.cursor.input, is_done=receipt.is_done)
            and self.column_types in (None, receipt.column_types)
            and (receipt.on_error == self.record.settings.on_error or not receipt.met_bad_records)
        )

    def size_done(self, checkpoints: Sequence[Receipt]) -> int:
        return self._size_of(sum(tally.stored for tally in tallies_in(checkpoints).values()))

    def do(self, run: UnitRun) -> Receipt:
        loaded: LoadedTokenizer = run.tools
        plan, settings, tally = self.unit.plan, self.record.settings, self.tally_of(run.kept)
        chosen, columns = format_of(settings), FurtherColumns.of(settings, plan.options, tally)
        process = tokenizing(loaded.engine, chosen.render, with_origins=bool(columns))
        is_direct = chosen.writes_as_rendered and not settings.pack
        if self.grows_chunks:
            plan = replace(plan, chunk_size=chunk_size_for_team(run.workers, plan, self.size or 0))
        first_offset = tally.cursor.offset

        def parts() -> Generator[Part]:
            with parts_of(plan, process, tally, run.workers, columns, for_a_file=is_direct) as each:
                yield from each

        def count(part: Part) -> dict[str, Any]:
            tally.add(part)
            done, unpacked = self._size_of(tally.stored), tally.cursor.offset - first_offset
            return {"done": done, "unpacked": unpacked, "counts": tally.counts}

        def receipt_of(written: Written, is_done: bool) -> Receipt:
            return Receipt(
                is_done=is_done,
                digest=self._digest_up_to(tally.cursor.input, is_done=is_done) or "",
                on_error=plan.options.on_error,
                engine=loaded.engine.name,
                engine_reason=loaded.engine_reason,
                column_types=tally.column_types,
                cursor=tally.cursor,
                inputs=dict(enumerate(tally.inputs)) if is_done else tally.changes(),
                written=written,
            )

        try:
            writer = self.writer(tally, run.files, run.workers)
            return run.write_shards(writer, parts(), count, receipt_of)
        except InputError:
            if run.can_resume and tally.blamed is not None:
                with suppress(OutputError):
                    run.staging.blame(self.unit.first_input + tally.blamed)
            raise

    def tally_of(self, receipts: Sequence[Receipt]) -> Tally:
        plan = self.unit.plan
        tally = Tally(plan.inputs, plan.lines_before)
        tally.cursor, tally.column_types = plan.start, self.column_types
        tally.restore(receipts)
        return tally

    def writer(self, tally: Tally, files: Files, workers: int = 1) -> ShardWriter:
        settings, tokenizer = self.record.settings, self.record.tokenizer
        columns = FurtherColumns.of(settings, self.unit.plan.options, tally)
        return shard_writer(
            files,
            format_of(settings),
            packing_of(settings, tokenizer),
            keep_empty=not settings.shard_size,
            further_fields=columns.fields if columns else None,
            workers=workers,
        )

    def _size_of(self, stored: int) -> int:
        done = max(stored - self.unit.plan.bytes_before, 0)
        return done if self.size is None else min(done, self.size)

    def _digest_up_to(self, last_input: int, *, is_done: bool) -> str | None:
        """A checkpoint's digest covers only the inputs that were read, so later ones may change."""
        reached = self._digests if is_done else self._digests[last_input : last_input + 1]
        return reached[-1] if reached else None

    @cached_property
    def _digests(self) -> list[str]:
        digest, digests = self.digest, []
        for entry in self.record.inputs:
            name = entry.name if self.record.settings.provenance else None
            digests.append(digest := digest_of([digest, differences.identity(entry), name]))
        return digests
