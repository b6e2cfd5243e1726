"""A finished output, found by its name and opened for reading."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tokenize_corpus.core.compression import COMPRESSIONS
from tokenize_corpus.core.errors import VerificationError
from tokenize_corpus.sinks.formats import FORMATS, Format
from tokenize_corpus.sinks.manifest import MANIFEST_SUFFIX, Manifest, file_paths, read_manifest
from tokenize_corpus.sinks.rows import Rows
from tokenize_corpus.sinks.workspace import Workspace

# What we write and later rely on. Each value says by its keys what a part must have.
_SHAPE = {
    "tokenizer": {"model", "path", "sha256", "unknown_id", "added_tokens"},
    "settings": {"backend", "format", "compression", "shard_size", "per_file"},
}
_COUNTS = ("records", "tokens", "unknown_tokens", "skipped_records", "bad_records")


@dataclass(frozen=True)
class FinishedOutput:
    manifest: Manifest
    manifest_path: Path
    format: Format
    paths: list[Path]

    def rows(self, path: Path) -> Iterator[Rows]:
        return map(self.format.rows, self.format.read(path))


def open_finished(output: str) -> FinishedOutput:
    """`output` is a file, a folder, or the manifest of either."""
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
    try:
        output_format = _format_of(manifest)
    except (LookupError, TypeError, AttributeError):
        raise VerificationError(_damaged(manifest_path)) from None
    return FinishedOutput(
        manifest, manifest_path, output_format, file_paths(manifest, manifest_path)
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
    settings = manifest["settings"]
    plain = FORMATS[settings["format"]]
    return plain.compressed(COMPRESSIONS[name]) if (name := settings["compression"]) else plain


def _why_no_manifest(output: str, path: Path, manifest_path: Path) -> str:
    workspace = Workspace(manifest_path)
    if manifest_path.exists():
        return _damaged(manifest_path)
    if any(p.exists() for p in (workspace.journal, workspace.decision, workspace.data(0))):
        return f"{output} is not finished. Run the command that began it again."
    if not path.exists():
        return f"{output} does not exist. Check the path."
    return f"{output} has no manifest. If it was moved or copied, bring {manifest_path.name} along."


def _damaged(manifest_path: Path) -> str:
    return f"{manifest_path} is damaged, or not a manifest of this tool. Restore it from a copy."
