"""A finished output, found by its name and opened for reading."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tokenize_corpus.core.errors import TokenizeCorpusError, UsageError, VerificationError
from tokenize_corpus.core.remote import is_url, without_secrets
from tokenize_corpus.outputs.base import Format, Reader, StoredShard
from tokenize_corpus.outputs.table import recorded_format
from tokenize_corpus.storage.manifest import (
    MANIFEST_SUFFIX,
    Manifest,
    listed_files,
    parse_manifest,
    paths_of,
    read_manifest,
    staged_index,
)
from tokenize_corpus.storage.shared_work import SharedWork
from tokenize_corpus.storage.stores import Store, store_at
from tokenize_corpus.storage.workspace import Workspace

# What we write and later rely on. Each value says by its keys what a part must have.
_SHAPE = {
    "tokenizer": {"model", "path", "sha256", "unknown_id", "added_tokens"},
    "settings": {"backend", "format", "compression", "shard_size", "per_file", "pack"},
}
_COUNTS = ("records", "tokens", "unknown_tokens", "skipped_records", "bad_records")


@dataclass(frozen=True)
class FinishedOutput:
    manifest: Manifest
    manifest_path: Path
    format: Format
    shards: list[StoredShard]
    # For a URL. The paths above are then in a temporary folder, and their files come on demand.
    remote: Store | None = None

    @contextmanager
    def at_hand(self, *paths: Path | None) -> Iterator[None]:
        wanted = [path for path in paths if path] if self.remote else []
        try:
            for path in wanted:
                assert self.remote
                path.parent.mkdir(parents=True, exist_ok=True)
                self.remote.download(str(path.relative_to(self.manifest_path.parent)), path)
            yield
        finally:
            for path in wanted:
                path.unlink(missing_ok=True)

    def place_of(self, path: Path) -> Path | str:
        return (
            self.remote.place_of(str(path.relative_to(self.manifest_path.parent)))
            if self.remote
            else path
        )

    def names_beside(self) -> list[str]:
        local = (path.name for path in self.manifest_path.parent.iterdir())
        return sorted(self.remote.sizes() if self.remote else local)

    def readers(self) -> list[Reader]:
        return list(map(self.format.reader, self.shards))


@contextmanager
def opened_anywhere(output: str) -> Iterator[FinishedOutput]:
    if not is_url(output):
        yield open_finished(output)
        return
    store = store_at(output.removesuffix(MANIFEST_SUFFIX))
    content = store.read(MANIFEST_SUFFIX)
    if content is None:
        missing = f"{store.label} has no manifest. Check the URL."
        raise VerificationError(_unfinished_shares(store) or missing)
    with tempfile.TemporaryDirectory() as scratch:
        place, manifest = store.place_of(MANIFEST_SUFFIX), parse_manifest(content, store.label)
        yield replace(_opened(manifest or {}, Path(scratch, MANIFEST_SUFFIX), place), remote=store)


def open_finished(output: str) -> FinishedOutput:
    """`output` is a file, a folder, or the manifest of either."""
    if is_url(output):
        raise UsageError(
            f"{without_secrets(output)} is a URL, which only verify reads. Copy it here."
        )
    path = Path(os.path.realpath(output))
    try:
        if path.is_dir():
            manifest_path = path / MANIFEST_SUFFIX
        else:
            manifest_path = Path(f"{str(path).removesuffix(MANIFEST_SUFFIX)}{MANIFEST_SUFFIX}")
        manifest = read_manifest(manifest_path)
        if not manifest:
            raise VerificationError(_why_no_manifest(output, path, manifest_path))
    except OSError as error:
        raise unreadable(output, error) from error
    return _opened(manifest, manifest_path, manifest_path)


def _opened(manifest: Manifest, manifest_path: Path, place: object) -> FinishedOutput:
    try:
        output_format = _format_of(manifest)
    except (LookupError, TypeError, AttributeError):
        raise VerificationError(_damaged(place)) from None
    paths = paths_of(manifest, manifest_path)
    shards = [
        StoredShard(paths[str(number)], paths.get(staged_index(number)), entry["records"])
        for number, entry in enumerate(manifest["files"])
    ]
    return FinishedOutput(manifest, manifest_path, output_format, shards)


def open_for_reading(output: str) -> FinishedOutput:
    """Also makes the checks that cost nothing. `verify` makes the others."""
    finished = open_finished(output)
    for path, entry in listed_files(finished.manifest, finished.manifest_path):
        with reading(path):
            if path.stat().st_size != entry["bytes"]:
                raise _has_changed(path)
    return finished


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (TokenizeCorpusError, MemoryError):
        raise
    except Exception as error:  # Each decoder has errors of its own.
        if isinstance(error, OSError) and error.errno:
            raise unreadable(error.filename or path, error) from error
        raise _has_changed(path) from error


def _has_changed(path: Path) -> VerificationError:
    return VerificationError(
        f"{path} has changed since it was written. Restore it, or make it again with --overwrite."
    )


def unreadable(name: object, error: OSError) -> VerificationError:
    return VerificationError(
        f"cannot read {name}: {error.strerror}. Check its path and permissions."
    )


def _format_of(manifest: Manifest) -> Format:
    whole = all(manifest[part].keys() >= keys for part, keys in _SHAPE.items())
    numbers = [own[key] for own in (manifest, *manifest["inputs"]) for key in _COUNTS]
    numbers += [entry[key] for entry in manifest["files"] for key in _COUNTS[:3]]
    if not whole or not all(isinstance(number, int) for number in numbers):
        raise TypeError
    output_format = recorded_format(manifest["settings"])
    if any(bool(output_format.index) != ("index" in entry) for entry in manifest["files"]):
        raise TypeError
    return output_format


def _why_no_manifest(output: str, path: Path, manifest_path: Path) -> str:
    workspace = Workspace(manifest_path)
    if manifest_path.exists():
        return _damaged(manifest_path)
    if path.is_dir() and (unfinished := _unfinished_shares(store_at(output))):
        return unfinished
    if any(p.exists() for p in (workspace.journal, workspace.decision, workspace.data("0"))):
        return f"{output} is not finished. Run the command that began it again."
    if not path.exists():
        return f"{output} does not exist. Check the path."
    return f"{output} has no manifest. If it was moved or copied, bring {manifest_path.name} along."


def _unfinished_shares(store: Store) -> str | None:
    missing = SharedWork(store).what_is_missing()
    return missing and f"{store.label} is not finished: {missing}. Run its command without --task."


def _damaged(manifest_path: object) -> str:
    return f"{manifest_path} is damaged, or not a manifest of this tool. Restore it from a copy."
