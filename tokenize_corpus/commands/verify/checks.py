"""Compares an output's files with what its manifest says of them."""

from collections.abc import Iterator
from pathlib import PurePath

from tokenize_corpus.formats.finished import FinishedOutput, reading
from tokenize_corpus.storage.manifest import FileEntry, ShardEntry
from tokenize_corpus.storage.stores import Store
from tokenize_corpus.util.errors import VerificationError

_PROBLEMS_SHOWN = 5


def check_files(finished: FinishedOutput) -> None:
    if problems := list(_problems(finished)):
        more = len(problems[_PROBLEMS_SHOWN:])
        shown = [*problems[:_PROBLEMS_SHOWN], *([f"and {more:,} more"] if more else [])]
        raise VerificationError(
            f"{finished.store.label} does not match its manifest: {'; '.join(shown)}. "
            "Restore it from a copy, or make it again with --overwrite."
        )


def _problems(finished: FinishedOutput) -> Iterator[str]:
    manifest, store = finished.manifest, finished.store
    for shard in manifest.files:
        damage = [problem for entry in shard.all_files() for problem in _damage(store, entry)]
        yield from damage or _miscount(finished, shard)
    if manifest.dictionary:
        yield from _damage(store, manifest.dictionary)
    listed, stem = {shard.name for shard in manifest.files}, PurePath(manifest.files[0].name).stem
    for name in store.names() if manifest.is_sharded else []:
        if finished.format.is_shard_like(name, stem) and name not in listed:
            yield f"{name} is not part of it, and readers would take it for a shard"
    yield from finished.miscounts()


def _damage(store: Store, entry: FileEntry) -> Iterator[str]:
    if not (stamp := store.stamp(entry.name)):
        yield f"{entry.name} is missing"
    elif stamp.size != entry.bytes:
        yield f"{entry.name} has {stamp.size} bytes, not {entry.bytes}"
    elif not store.checksum_of(entry):
        yield f"{entry.name} has another checksum"


def _miscount(finished: FinishedOutput, shard: ShardEntry) -> Iterator[str]:
    reader = finished.reader(shard)
    with reading(finished.store.place_of(shard.name)):
        records, tokens = reader.row_count(), 0
        if records == shard.records:
            tokens = sum(int(lengths.sum()) for lengths in reader.lengths(range(records)))
    if records != shard.records:
        yield f"{shard.name} holds {records:,} records, not {shard.records:,}"
    elif tokens != shard.tokens:
        yield f"{shard.name} holds {tokens:,} tokens, not {shard.tokens:,}"
