"""The account that `mix` gives of itself: the manifest of each split, and the result."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tokenize_corpus.commands.mix.disk import disk_needed
from tokenize_corpus.commands.mix.planning.plan import MixPlan, PlannedSplit
from tokenize_corpus.commands.mix.results import MixResult, SplitResult
from tokenize_corpus.formats.trainer_line import trainer_line
from tokenize_corpus.options.mix import TRAIN
from tokenize_corpus.rows import Counts
from tokenize_corpus.run.destination.destination import Destination
from tokenize_corpus.run.report import RunNotes, emptiness_of, packing_counts
from tokenize_corpus.storage.manifest import CountedInput, JobRecord, Manifest, ShardEntry, recast
from tokenize_corpus.storage.mix_record import SourcePlan
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.util.errors import InputError

# A source's share may miss what was asked by this fraction of it, without a warning.
_SHARE_TOLERANCE = 0.005


def manifest_of(
    record: JobRecord,
    plan: MixPlan,
    split: PlannedSplit,
    receipts: Sequence[Receipt],
    shards: list[ShardEntry],
    resumed_bytes: int,
) -> Manifest:
    """The manifest lists the files under their staged names."""
    assert record.mix
    counts = [Counts()] * len(record.inputs)
    for receipt in receipts:
        for position, tally in receipt.inputs.items():
            counts[position] += tally.counts
    if (total := sum(counts, Counts())).tokens != split.tokens:
        raise InputError(
            f"the sources gave {total.tokens:,} tokens for {split.name}, and had {split.tokens:,} "
            "when they were counted. Run again once nothing writes to them."
        )
    split_name = split.name if record.mix.settings.splits else None
    return recast(
        record,
        Manifest,
        **asdict(total),
        bad_records=0,
        first_bad_records=[],
        packing=packing_counts(receipts) if record.settings.pack else None,
        resumed_bytes=resumed_bytes,
        inputs=[
            recast(entry, CountedInput, bad_records=0, **asdict(own))
            for entry, own in zip(record.inputs, counts, strict=True)
        ],
        files=shards,
        mix=replace(record.mix, split=split_name, plan=plan.sources),
    )


def result_of(
    record: JobRecord,
    plan: MixPlan | None,
    manifests: Mapping[str, Manifest],
    destination: Destination,
    notes: RunNotes,
    unfinished_stage: str | None = None,
) -> MixResult:
    """Without `manifests`, the result is that of the plan, if there is one yet."""
    sources, warnings = plan.sources if plan else (), list(notes.warnings)
    splits = {
        split.name: SplitResult(records=split.documents, tokens=split.tokens, shards=split.shards)
        for split in (plan.splits if plan else [])
    }
    for folder, manifest in manifests.items():
        assert manifest.mix
        splits[folder or TRAIN] = _split_result(manifest, destination, folder)
        sources = manifest.mix.plan
        if emptiness := emptiness_of(manifest):
            warnings.append(f"{folder}: {emptiness}" if folder else emptiness)
    return MixResult(
        **vars(splits.get(TRAIN, SplitResult(records=0, tokens=0, shards=0))),
        sources=sources,
        splits=splits,
        disk_bytes=sum(disk_needed(record, plan)) if plan else 0,
        input_bytes=sum(entry.bytes for entry in record.inputs),
        resumed_bytes=notes.resumed_bytes,
        seconds=time.monotonic() - notes.started,
        unfinished_stage=None if manifests else unfinished_stage,
        up_to_date=notes.up_to_date,
        warnings=(*warnings, *_missed_shares(sources)),
        hints=notes.hints,
    )


def _split_result(manifest: Manifest, destination: Destination, folder: str) -> SplitResult:
    staging = destination.outputs[folder].placement.staging
    place = staging.store.place_of(staging.manifest_name)
    return SplitResult(
        records=manifest.records,
        tokens=manifest.tokens,
        shards=len(manifest.files),
        packing=msgspec.to_builtins(manifest.packing),
        trainer_line=trainer_line(manifest, place.parent) if isinstance(place, Path) else None,
        files=tuple(staging.store.place_of(shard.name) for shard in manifest.files),
        manifest=place,
    )


def _missed_shares(sources: Sequence[SourcePlan]) -> Iterator[str]:
    for source in sources:
        if abs(source.share - source.asked_share) > _SHARE_TOLERANCE * source.asked_share:
            yield (
                f"{source.label} has {source.share:.2%} of the tokens, and not "
                f"{source.asked_share:.2%}, since documents are long beside the budget. "
                "--max-length cuts them."
            )
