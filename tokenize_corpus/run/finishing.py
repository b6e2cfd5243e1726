"""Turns the staged files of a job's units into its outputs."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from tokenize_corpus.formats.base import Format, StoredShard
from tokenize_corpus.formats.shards import Files, ShardWriter, with_empty_rows
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.run.destination.destination import Destination, Manifests, name_below
from tokenize_corpus.run.destination.placement import Placement
from tokenize_corpus.storage.commit import Decision, commit
from tokenize_corpus.storage.manifest import FileEntry, Manifest, ShardEntry, manifest_bytes, recast
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.storage.staging import Staging


def commit_outputs(
    destination: Destination, manifests: Manifests, dictionary: bytes | None
) -> list[str]:
    """Give the staged files their names, in the manifests and in the store. Return warnings."""
    staging, warnings = destination.staging, []
    decision = Decision({}, destination.superseded(), destination.placement.dictionary_name)
    for folder, replacing in destination.outputs.items():
        placement, manifest = replacing.placement, manifests[folder]
        moves = _name_shards(staging, placement, manifest)
        outgoing = replacing.outgoing(list(moves)) | replacing.outgoing_dictionary(dictionary)
        if dictionary is not None:
            moves[decision.dictionary] = staging.stage(dictionary)
            manifest.dictionary = replace(moves[decision.dictionary], name=decision.dictionary)
        moves[staging.manifest_name] = staging.stage(manifest_bytes(manifest))
        decision.moves |= {name_below(folder, name): entry for name, entry in moves.items()}
        decision.outgoing |= {name_below(folder, name): stamp for name, stamp in outgoing.items()}
        store = placement.staging.store
        warnings += [
            f"{store.label} also holds {name}, which is not part of this output. "
            "Move it, or readers of the folder will take it for a shard."
            for name in placement.names_in_the_way()
            if name not in moves and name not in outgoing and store.stamp(name)
        ][:1]
    commit(staging, decision, overwrite=destination.overwrite)
    return warnings


def _name_shards(
    staging: Staging, placement: Placement, manifest: Manifest
) -> dict[str, FileEntry]:
    """Put the shards' own names in `manifest`, and return the staged file that gets each name."""
    moves: dict[str, FileEntry] = {}
    chosen = format_of(manifest.settings)

    def named(entry: FileEntry | None, name: str | None) -> FileEntry | None:
        if not entry or not name:
            return None
        moves[name] = recast(entry, FileEntry)
        return replace(moves[name], name=name)

    def metadata_of(shard: ShardEntry) -> FileEntry | None:
        content = chosen.metadata(shard, manifest.tokenizer.model)
        return None if content is None else staging.stage(content)

    metadata = staging.store.each(metadata_of, manifest.files)
    for number, name in enumerate(placement.data_names(len(manifest.files))):
        named(shard := manifest.files[number], name)
        manifest.files[number] = replace(
            shard,
            name=name,
            index=named(shard.index, placement.index_name(name)),
            metadata=named(metadata[number], chosen.metadata_name(name)),
        )
    return moves


def all_shards(
    staging: Staging,
    output_format: Format,
    receipts: Sequence[Receipt],
    new_writer: Callable[[Files], ShardWriter],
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
        with staging.attempt("last") as attempt:
            writer = new_writer(attempt)
            writer.open_shard()
            shards, empty_rows = writer.finish().closed, [*empty_rows, 0]
    for number, shard in enumerate(shards):
        before, after = empty_rows[number], empty_rows[-1] if shard is shards[-1] else 0
        if before or after:
            stored = StoredShard(staging.store, shard)
            with staging.attempt("last") as attempt:
                shards[number] = with_empty_rows(stored, output_format, before, after, attempt)
    return shards
