"""Finds out what a SOURCE names, and refuses one that cannot be mixed."""

import os

from tokenize_corpus.commands.mix.sources.foreign import foreign_files, sampled_content
from tokenize_corpus.commands.mix.sources.source import Source, source_file
from tokenize_corpus.formats.base import StoredShard
from tokenize_corpus.formats.finished import FinishedOutput, name_a_split, open_finished, splits_in
from tokenize_corpus.options.output import MANIFEST_SUFFIX
from tokenize_corpus.run.orders import digest_of
from tokenize_corpus.storage.manifest import InputEntry
from tokenize_corpus.storage.staging import UNFINISHED, Staging
from tokenize_corpus.storage.stores import Store, store_at
from tokenize_corpus.util.errors import InputError, UsageError
from tokenize_corpus.util.remote import is_url, without_secrets


def open_source(named: str) -> Source:
    """Open an output of this tool, or Megatron files: by their folder, prefix, `.bin` or `.idx`."""
    name = without_secrets(named)
    path = named.rstrip("/") if is_url(named) else os.path.realpath(named)
    folder, _, file_name = path.rpartition("/")
    store = store_at(path, name, InputError)
    # A bucket lies in no folder.
    parent = store if folder.endswith(":/") else store_at(folder or "/", name, InputError)
    prefix = file_name.removesuffix(".bin").removesuffix(".idx")
    if store.stamp(MANIFEST_SUFFIX) or path.endswith(MANIFEST_SUFFIX):
        return _our_source(name, open_finished(path))
    for data_name in (file_name, f"{prefix}.bin"):
        if parent.stamp(data_name + MANIFEST_SUFFIX):
            return _our_source(name, open_finished(f"{folder}/{data_name}"))
    if any(Staging(parent, each).is_begun() for each in (file_name, f"{prefix}.bin")):
        raise _unfinished(name)
    if parent.stamp(f"{prefix}.idx") and not named.endswith("/"):
        return _foreign_source(name, path, parent, [prefix])
    is_file = parent.stamp(file_name) or parent.stamp(f"{prefix}.bin")
    inside = [] if is_file and not named.endswith("/") else store.names()
    if not inside and not is_file and not os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{name} does not exist. Check the {'URL' if is_url(name) else 'path'}.")
    return _foreign_source(name, path, store, _foreign_prefixes(name, store, inside))


def _foreign_prefixes(name: str, store: Store, inside: list[str]) -> list[str]:
    """Return the prefixes of a folder's Megatron files, or say what the folder is instead."""
    if any(UNFINISHED in each for each in inside):
        raise _unfinished(name)
    if ours := next((each for each in inside if each.endswith(MANIFEST_SUFFIX)), None):
        example = f"{name.rstrip('/')}/{ours.removesuffix(MANIFEST_SUFFIX)}"
        raise UsageError(f"{name} is a folder of outputs. Name each of them, as in {example}.")
    paired = [each for each in inside if each.endswith((".bin", ".idx")) and each[0] != "."]
    if any(each.endswith(".idx") for each in paired):
        return sorted({each.rpartition(".")[0] for each in paired})
    if inside and (splits := splits_in(store)):
        raise UsageError(name_a_split(name, splits))
    raise UsageError(
        f"{name} has no manifest and no Megatron index, so it is no tokenized source. "
        "Name an output of tokenize-corpus; text has to be tokenized first."
    )


def _unfinished(name: str) -> UsageError:
    return UsageError(f"{name} is not finished. Run the command that began it again.")


def _our_source(name: str, finished: FinishedOutput) -> Source:
    manifest, store = finished.manifest, finished.store
    if manifest.settings.pack:
        raise UsageError(
            f"{name} is packed, so its rows are not documents. "
            "Tokenize it again without --pack, and pass --pack to mix."
        )
    if finished.format.name == "pieces":
        raise UsageError(f"{name} holds pieces, not ids. Tokenize it again with --format megatron.")
    finished.check_cheaply()
    files = store.each(
        lambda e: source_file(StoredShard(store, e), finished.format), manifest.files
    )
    entry = InputEntry(
        name=name,
        path=str(store.place_of(finished.manifest_name.removesuffix(MANIFEST_SUFFIX))).rstrip("/"),
        format=finished.format.name,
        bytes=sum(shard.bytes for shard in manifest.files),
        mtime_ns=None,
        fingerprint=digest_of([each.checksum for each in manifest.entries()]),
    )
    return Source(entry, files, manifest)


def _foreign_source(name: str, path: str, store: Store, prefixes: list[str]) -> Source:
    files = foreign_files(store, prefixes)
    # A disk's versions are times, which a copy changes. A URL's follow the content.
    versions = [stamp.version for file in files for stamp in file.stamps if stamp]
    entry = InputEntry(
        name=name,
        path=without_secrets(path),
        format="megatron",
        bytes=sum(file.shard.entry.bytes for file in files),
        mtime_ns=max(map(int, versions)) if store.is_disk else None,
        fingerprint=digest_of([sampled_content(store, files), None if store.is_disk else versions]),
    )
    return Source(entry, files, None)
