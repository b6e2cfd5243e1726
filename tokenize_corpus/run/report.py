"""The account that `encode` gives of a job: its manifest and its result."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import msgspec

from tokenize_corpus.formats.trainer_line import trainer_line
from tokenize_corpus.inputs.readers.table import INPUT_FORMATS
from tokenize_corpus.run.pipeline.bad_records import first_bad_records
from tokenize_corpus.run.pipeline.tally import Tally
from tokenize_corpus.run.results import EncodeResult
from tokenize_corpus.storage.manifest import (
    CountedInput,
    JobRecord,
    Manifest,
    PackingCounts,
    recast,
)
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.storage.staging import Staging


@dataclass
class RunNotes:
    """What is true of this run, and not of its output."""

    started: float = field(default_factory=time.monotonic)
    warnings: list[str] = field(default_factory=list)
    hints: tuple[str, ...] = ()
    up_to_date: bool = False
    resumed_bytes: int = 0
    unpacked_bytes: int = 0
    # These are set only for a share of a job array.
    share_bytes: int | None = None
    missing_shards: int | None = None


def manifest_of(
    record: JobRecord, tally: Tally, receipts: Sequence[Receipt], resumed_bytes: int
) -> Manifest:
    """Build a job's manifest, with the files still under their staged names."""
    files = [shard for receipt in receipts for shard in receipt.written.closed]
    slow = next((receipt for receipt in receipts if receipt.engine == "library"), record)
    inputs = [
        recast(
            entry,
            CountedInput,
            bytes=read.stored,
            bad_records=read.bad_records,
            **asdict(read.counts),
        )
        for entry, read in zip(record.inputs, tally.inputs, strict=True)
    ]
    return recast(
        record,
        Manifest,
        **asdict(tally.counts),
        bad_records=tally.bad_records,
        first_bad_records=first_bad_records(tally),
        packing=packing_counts(receipts) if record.settings.pack else None,
        resumed_bytes=resumed_bytes,
        engine=slow.engine,
        engine_reason=slow.engine_reason,
        inputs=inputs,
        files=files,
    )


def packing_counts(receipts: Sequence[Receipt]) -> PackingCounts:
    packing = PackingCounts(sum(shard.records for r in receipts for shard in r.written.closed))
    for counts in filter(None, (receipt.written.packing for receipt in receipts)):
        packing.short_rows += counts.short_rows
        packing.padding_tokens += counts.padding_tokens
        packing.dropped_tokens += counts.dropped_tokens
    return packing


def result_of(manifest: Manifest, staging: Staging | None, notes: RunNotes) -> EncodeResult:
    """Build the result. `staging` is None for a stream, which like a share names no files."""
    is_share = notes.share_bytes is not None
    place, files = None, []
    if staging and not is_share:
        place = staging.store.place_of(staging.manifest_name)
        files = [staging.store.place_of(shard.name) for shard in manifest.files]
    emptiness = None if is_share else emptiness_of(manifest)
    nouns = [INPUT_FORMATS[entry.format].record_noun for entry in manifest.inputs]
    return EncodeResult(
        records=manifest.records,
        tokens=manifest.tokens,
        unknown_tokens=manifest.unknown_tokens,
        skipped_records=manifest.skipped_records,
        bad_records=manifest.bad_records,
        first_bad_records=tuple(
            f"{bad.name}, {nouns[bad.input]} {bad.line}: {bad.problem}"
            for bad in manifest.first_bad_records
        ),
        input_bytes=notes.share_bytes or sum(entry.bytes for entry in manifest.inputs),
        resumed_bytes=notes.resumed_bytes,
        unpacked_bytes=notes.unpacked_bytes,
        seconds=time.monotonic() - notes.started,
        backend=str(manifest.settings.backend),
        engine=manifest.engine,
        engine_reason=manifest.engine_reason,
        id_layout=manifest.settings.id_layout,
        added_tokens=manifest.tokenizer.added_tokens,
        packing=msgspec.to_builtins(manifest.packing),
        trainer_line=trainer_line(manifest, place.parent) if isinstance(place, Path) else None,
        files=tuple(files),
        missing_shards=notes.missing_shards,
        manifest=place,
        up_to_date=notes.up_to_date,
        warnings=(*filter(None, [emptiness, _shifted_lines(manifest)]), *notes.warnings),
        hints=notes.hints,
    )


def _shifted_lines(manifest: Manifest) -> str | None:
    """Return a warning if records were dropped from files that may be translations line by line."""
    if not manifest.settings.per_file or len(manifest.inputs) < 2:
        return None
    skips_bad = manifest.settings.on_error == "skip" and manifest.bad_records
    fixes = ["use --on-error replace"] * bool(skips_bad)
    fixes += ["leave out --skip-empty"] * bool(manifest.skipped_records)
    for entry in manifest.inputs:
        if entry.skipped_records or (skips_bad and entry.bad_records):
            return (
                f"records of {entry.name} were skipped, which shifts its lines against those of "
                f"the other files. If they are parallel texts, {' and '.join(fixes)}."
            )
    return None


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
