"""Turns the staged files of a job's units into its output."""

from collections.abc import Sequence

from msgspec.structs import replace

from tokenize_corpus.core.settings import recast
from tokenize_corpus.job.destination.replacing import Replacing
from tokenize_corpus.job.pipeline.columns import FurtherColumns
from tokenize_corpus.job.run_unit import UnitOrder, shard_writer, tally_of
from tokenize_corpus.outputs.base import StoredShard
from tokenize_corpus.outputs.empty_rows import with_empty_rows
from tokenize_corpus.outputs.table import format_of
from tokenize_corpus.storage.commit import Decision, commit
from tokenize_corpus.storage.manifest import FileEntry, Manifest, ShardEntry, manifest_bytes
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.storage.staging import Staging


def commit_output(
    replacing: Replacing,
    manifest: Manifest,
    first: UnitOrder,
    receipts: Sequence[Receipt],
    dictionary: bytes | None,
) -> list[str]:
    """Give the staged files their names, in `manifest` and in the store. Return warnings."""
    placement, staging = replacing.placement, replacing.placement.staging
    manifest.files = _all_shards(staging, first, receipts)
    moves: dict[str, FileEntry] = {}

    def with_metadata(shard: ShardEntry) -> ShardEntry:
        if not (name := placement.format.metadata_name(shard.name)):
            return shard
        typed = format_of(manifest.settings.output)
        moves[name] = staging.stage(typed.metadata(shard, manifest.tokenizer.model))
        return replace(shard, metadata=replace(moves[name], name=name))

    for number, name in enumerate(placement.data_names(len(manifest.files))):
        shard, index = manifest.files[number], None
        moves[name] = recast(shard, FileEntry)
        if shard.index and (index_name := placement.index_name(name)):
            moves[index_name], index = shard.index, replace(shard.index, name=index_name)
        manifest.files[number] = replace(shard, name=name, index=index)
    manifest.files = staging.store.each(with_metadata, manifest.files)
    outgoing = replacing.outgoing(list(moves)) | replacing.outgoing_dictionary(dictionary)
    dictionary_name = placement.dictionary_name
    if dictionary is not None:
        moves[dictionary_name] = staging.stage(dictionary)
        manifest.dictionary = replace(moves[dictionary_name], name=dictionary_name)
    moves[staging.manifest_name] = staging.stage(manifest_bytes(manifest))
    commit(staging, Decision(moves, outgoing, dictionary_name), overwrite=replacing.overwrite)
    return [
        f"{staging.store.label} also holds {name}, which is not part of this output. "
        "Move it, or readers of the folder will take it for a shard."
        for name in placement.names_in_the_way()
        if name not in moves and staging.store.stamp(name)
    ][:1]


def _all_shards(
    staging: Staging, order: UnitOrder, receipts: Sequence[Receipt]
) -> list[ShardEntry]:
    """Return at least one shard. Records with no token join the next one, or else the last."""
    shards: list[ShardEntry] = []
    # The empty rows that go before each shard, and then those that follow the last.
    empty_rows = [0]
    for receipt in receipts:
        shards += receipt.written.closed
        empty_rows += [0] * len(receipt.written.closed)
        empty_rows[-1] += receipt.written.empty_waiting
    if not shards:
        columns = FurtherColumns.of(
            order.writing, order.unit.plan.options, tally_of(order, [receipts[0]])
        )
        with staging.attempt("last") as attempt:
            writer = shard_writer(order, attempt, columns)
            writer.open_shard()
            shards, empty_rows = writer.finish().closed, [*empty_rows, 0]
    for number, shard in enumerate(shards):
        before, after = empty_rows[number], empty_rows[-1] if shard is shards[-1] else 0
        if before or after:
            stored, chosen = StoredShard(staging.store, shard), format_of(order.writing)
            with staging.attempt("last") as attempt:
                shards[number] = with_empty_rows(stored, chosen, before, after, attempt)
    return shards
