"""A finished output, found by its name and opened for reading."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tokenize_corpus.formats.base import Format, Reader, StoredShard
from tokenize_corpus.formats.table import FORMATS, format_of
from tokenize_corpus.inputs.readers.formats import INPUT_FORMATS
from tokenize_corpus.options.output import MANIFEST_SUFFIX
from tokenize_corpus.storage.manifest import FileEntry, Manifest, ShardEntry, parse_manifest
from tokenize_corpus.storage.staging import Staging
from tokenize_corpus.storage.stores import Store, store_at
from tokenize_corpus.util.errors import (
    TokenizeCorpusError,
    VerificationError,
    unreadable,
    without_secrets,
)
from tokenize_corpus.util.remote import is_url

# With --per-file, a result may lie some folders below its manifest.
_FOLDERS_SEARCHED = 4


@dataclass(frozen=True)
class FinishedOutput:
    store: Store
    manifest_name: str
    manifest: Manifest
    format: Format

    def reader(self, shard: ShardEntry) -> Reader:
        return self.format.reader(StoredShard(self.store, shard))

    def check_cheaply(self) -> None:
        """Make the checks that cost little: of sizes and counts. `verify` makes the others."""
        self.store.each(self._check_size, self.manifest.entries())
        if any(self.miscounts()):
            raise has_changed(self.store.place_of(self.manifest_name))
        if self.format.dtype:  # Text has to be read whole for this.
            self.store.each(self.check_rows, self.manifest.files)

    def check_rows(self, shard: ShardEntry, reader: Reader | None = None) -> None:
        with reading(place := self.store.place_of(shard.name)):
            if (reader or self.reader(shard)).row_count() != shard.records:
                raise has_changed(f"{place}, or its manifest,")

    def miscounts(self) -> Iterator[str]:
        """Yield each way in which the manifest's counts disagree with one another."""
        manifest, keys = self.manifest, ("records", "tokens", "unknown_tokens")
        in_files = totals = {key: getattr(manifest, key) for key in keys}
        if packing := manifest.packing:
            tokens = manifest.tokens + packing.padding_tokens - packing.dropped_tokens
            in_files = {"records": packing.rows, "tokens": tokens}
        for part, expected in (("files", in_files), ("inputs", totals)):
            for key, count in expected.items():
                if (total := sum(getattr(e, key) for e in getattr(manifest, part))) != count:
                    yield f"the {key} of its {part} add up to {total:,}, not {count:,}"

    def _check_size(self, entry: FileEntry) -> None:
        place, stamp = self.store.place_of(entry.name), self.store.stamp(entry.name)
        if not stamp:
            raise VerificationError(f"cannot read {place}: it is missing. Restore it from a copy.")
        if stamp.size != entry.bytes:
            raise has_changed(place)


class _WholeMixError(VerificationError):
    def __init__(self, label: str, splits: list[str]) -> None:
        super().__init__(name_a_split(label, splits))
        self.splits = splits


def open_splits(output: str) -> dict[str, FinishedOutput]:
    """Open each split of a mix's folder, that for training first. Any other output is named ""."""
    try:
        return {"": open_finished(output)}
    except _WholeMixError as error:
        folder = output.rstrip("/")
        found = {name: open_finished(f"{folder}/{name}") for name in error.splits}
    first, *others = (each.manifest.mix for each in found.values() if each.manifest.mix)
    label, names = without_secrets(output), first.settings.split_names
    if any((mix.settings, mix.sources) != (first.settings, first.sources) for mix in others):
        raise VerificationError(
            f"the splits of {label} come from different mixes, so they may overlap. "
            "Make it again with --overwrite."
        )
    if missing := [name for name in names if name not in found]:
        raise VerificationError(f"{label} lacks its split {missing[0]}. Restore it from a copy.")
    return {name: found[name] for name in names}


def open_finished(output: str) -> FinishedOutput:
    """`output` is a file, a folder, the manifest of either, or the URL of one of these."""
    named = output if is_url(output) else os.path.realpath(output)
    bare, label = named.removesuffix(MANIFEST_SUFFIX), without_secrets(output)
    folder, _, file_name = bare.rpartition("/")
    staging = Staging(store_at(folder or "/", label, VerificationError), file_name)
    store = store_at(bare, label, VerificationError)
    if os.path.isdir(bare) or (is_url(bare) and not staging.store.stamp(staging.manifest_name)):  # noqa: PTH112
        staging = Staging(store)
    store, name = staging.store, staging.manifest_name
    if (content := store.read(name)) is None:
        _refuse_part_of_output(named, label)
        raise _no_manifest(staging, label, os.path.exists(named))  # noqa: PTH110
    manifest = parse_manifest(content, name, store.place_of(name))
    if not manifest or not (chosen := _format_if_sound(manifest)):
        raise VerificationError(
            f"{store.place_of(name)} is damaged, or not a manifest of this tool. "
            "Restore it from a copy."
        )
    return FinishedOutput(store, name, manifest, chosen)


@contextmanager
def reading(place: Path | str) -> Iterator[None]:
    """Turn whatever damage makes a decoder raise into our error."""
    try:
        yield
    except (TokenizeCorpusError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno and error.filename:
            raise unreadable(error.filename, error, VerificationError) from error
        raise has_changed(place) from error


def has_changed(place: Path | str) -> VerificationError:
    return VerificationError(
        f"{place} has changed since it was written. Restore it, or make it again with --overwrite."
    )


def _format_if_sound(manifest: Manifest) -> Format | None:
    try:
        chosen = format_of(manifest.settings)
    except LookupError:
        return None
    wanted = bool(chosen.index), bool(chosen.index and chosen.has_mask)
    has_side_files = all((bool(each.index), bool(each.mask)) == wanted for each in manifest.files)
    known = FORMATS if manifest.mix else INPUT_FORMATS
    is_known = all(entry.format in known for entry in manifest.inputs)
    if manifest.mix and len(manifest.mix.sources) != len(manifest.inputs):
        return None
    is_typed = chosen.dtype == manifest.settings.dtype
    return chosen if has_side_files and is_known and is_typed else None


def _refuse_part_of_output(named: str, label: str) -> None:
    """Name the folder, if a manifest in one above `named` lists it."""
    folder = named
    for _ in range(_FOLDERS_SEARCHED):
        if not (folder := folder.rpartition("/")[0]) or folder.endswith("/"):
            return
        with suppress(TokenizeCorpusError):
            manifest = store_at(folder, label, VerificationError).manifest(MANIFEST_SUFFIX)
            if manifest and named in (f"{folder}/{entry.name}" for entry in manifest.entries()):
                break
    else:
        return
    raise VerificationError(
        f"{label} is one file of the output {without_secrets(folder)}. Name that folder instead."
    )


def splits_in(store: Store) -> list[str]:
    """Return the names of the folders in `store` that are splits of a mix."""
    names = [name for name in store.names() if "." not in name]
    manifests = store.each(lambda name: store.below(name).manifest(MANIFEST_SUFFIX), names)
    return [n for n, m in zip(names, manifests, strict=True) if m and m.mix and m.mix.split == n]


def name_a_split(label: str, splits: list[str]) -> str:
    choices = " or ".join(f"{label.rstrip('/')}/{name}" for name in splits)
    return f"{label} holds the splits of a mix, each of which is an output. Name {choices}."


def _no_manifest(staging: Staging, label: str, exists: bool) -> VerificationError:
    if not staging.file_name and (missing := staging.what_is_missing()):
        why = f"is not finished: {missing}. Run its command again, without --task."
    elif any(name.startswith(staging.prefix) for name in staging.store.names()):
        why = "is not finished. Run the command that began it again."
    elif not staging.file_name and (splits := splits_in(staging.store)):
        return _WholeMixError(label, splits)
    elif not staging.store.is_disk:
        why = "has no manifest. Check the URL."
    elif not exists:
        why = "does not exist. Check the path."
    else:
        why = f"has no manifest. If it was moved or copied, bring {staging.manifest_name} along."
    return VerificationError(f"{label} {why}")
