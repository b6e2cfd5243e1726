"""The account that a job gives of itself: its progress, its manifests and its result."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from importlib import import_module
from pathlib import Path

import msgspec

from tokenize_corpus.formats.table import trainer_line
from tokenize_corpus.rows import Counts
from tokenize_corpus.storage.manifest import (
    CountedInput,
    JobRecord,
    Manifest,
    PackingCounts,
    recast,
)
from tokenize_corpus.storage.receipts import InputTally, Receipt
from tokenize_corpus.storage.staging import Staging


@dataclass(frozen=True, kw_only=True)
class Progress:
    """Passed to the `progress` callback when the work begins, and then as it goes on."""

    input_bytes: int
    # None when an input is a stream.
    total_bytes: int | None
    # Of `input_bytes`, those that an earlier run did.
    resumed_bytes: int = 0
    records: int
    tokens: int
    hints: tuple[str, ...]


OnProgress = Callable[[Progress], object]


@dataclass(frozen=True, kw_only=True)
class ReadResult:
    """What was amiss with the inputs."""

    # Those that `on_error` replaced or skipped, and the place and problem of the first few.
    bad_records: int
    first_bad_records: tuple[str, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class OutputResult:
    """What one output holds. Counts are of the records, BOS and EOS included, before packing."""

    records: int
    tokens: int
    # None unless the output has a mask.
    trained_tokens: int | None = None
    # With `pack`: rows, short_rows, padding_tokens and dropped_tokens.
    packing: dict[str, int] | None = None
    # What opens the output in its trainer. None for text, a pipe, or no tokens.
    trainer_line: str | None = None
    # The data files, without indexes. URLs are strings. A stream, a `task` and a dry run have none.
    files: tuple[Path | str, ...] = ()
    manifest: Path | str | None = None


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """What one run of a job did."""

    # The inputs as they are stored, and how much of that an earlier run did.
    input_bytes: int
    resumed_bytes: int
    seconds: float
    # True if the folder already held this very result, and was left alone.
    up_to_date: bool
    warnings: tuple[str, ...]
    hints: tuple[str, ...]


@dataclass
class RunNotes:
    """What is true of this run, and not of its output."""

    started: float = field(default_factory=time.monotonic)
    warnings: list[str] = field(default_factory=list)
    hints: tuple[str, ...] = ()
    up_to_date: bool = False
    resumed_bytes: int = 0
    unpacked_bytes: int = 0
    # The stage that a share of a job array has left for the next round.
    unfinished_stage: str | None = None

    def result(self, input_bytes: int) -> RunResult:
        return RunResult(
            input_bytes=input_bytes,
            resumed_bytes=self.resumed_bytes,
            seconds=time.monotonic() - self.started,
            up_to_date=self.up_to_date,
            warnings=tuple(self.warnings),
            hints=self.hints,
        )


def versions_of(modules: Sequence[str]) -> dict[str, str | None]:
    return {name: import_module(name).__version__ for name in modules}


def manifest_of(
    record: JobRecord, tallies: Sequence[InputTally], receipts: Sequence[Receipt], notes: RunNotes
) -> Manifest:
    """Build an output's manifest from each input's tally. The files have their staged names."""
    slow = next((receipt for receipt in receipts if receipt.engine == "library"), record)
    inputs = [
        recast(
            entry,
            CountedInput,
            bytes=max(entry.bytes, tally.stored),  # A stream's size is known only now.
            bad_records=tally.bad_records,
            **asdict(tally.counts),
        )
        for entry, tally in zip(record.inputs, tallies, strict=True)
    ]
    return recast(
        record,
        Manifest,
        **asdict(sum((tally.counts for tally in tallies), Counts())),
        bad_records=sum(tally.bad_records for tally in tallies),
        first_bad_records=[],
        packing=_packing_counts(receipts) if record.settings.pack else None,
        resumed_bytes=notes.resumed_bytes,
        engine=slow.engine,
        engine_reason=slow.engine_reason,
        inputs=inputs,
        files=[shard for receipt in receipts for shard in receipt.written.closed],
    )


def _packing_counts(receipts: Sequence[Receipt]) -> PackingCounts:
    packing = PackingCounts(sum(shard.records for r in receipts for shard in r.written.closed))
    for counts in filter(None, (receipt.written.packing for receipt in receipts)):
        packing.short_rows += counts.short_rows
        packing.padding_tokens += counts.padding_tokens
        packing.dropped_tokens += counts.dropped_tokens
    return packing


def output_result(manifest: Manifest, staging: Staging | None) -> OutputResult:
    """`staging` is that of the finished output. A stream and a share have none."""
    place = staging.store.place_of(staging.manifest_name) if staging else None
    return OutputResult(
        records=manifest.records,
        tokens=manifest.tokens,
        trained_tokens=manifest.trained_tokens or None,
        packing=msgspec.to_builtins(manifest.packing),
        trainer_line=trainer_line(manifest, place.parent) if isinstance(place, Path) else None,
        files=tuple(staging.store.place_of(f.name) for f in manifest.files) if staging else (),
        manifest=place,
    )


def emptiness_of(manifest: Manifest) -> str | None:
    """Return a warning if a trainer would find the output, or one of its files, empty."""
    if not manifest.records:
        skipped = manifest.skipped_records or manifest.bad_records
        cause = "every record was skipped" if skipped else "the input is empty"
        return f"{cause}, so the output holds no records."
    if manifest.packing and not manifest.packing.rows:
        return "no shard had the tokens for a whole row, so the output holds no rows."
    if tokenless := next(
        (shard for shard in manifest.files if shard.index and not shard.tokens), None
    ):
        return f"{tokenless.name} holds no token, and trainers cannot open such a file."
    return None
