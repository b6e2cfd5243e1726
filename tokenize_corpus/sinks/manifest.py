"""The manifest: what an output holds and how it was made. Its keys are in docs/outputs.md."""

import json
from pathlib import Path, PurePath
from typing import Any

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.version import VERSION
from tokenize_corpus.sinks.files import checksum_of

Manifest = dict[str, Any]
FileEntry = dict[str, Any]

FORMAT_VERSION = 1
# Alone, it is the name of a folder's manifest.
MANIFEST_SUFFIX = ".manifest.json"
_TOOL = "tokenize-corpus"


def with_header(content: Manifest) -> Manifest:
    return {"format_version": FORMAT_VERSION, "tool": _TOOL, "tool_version": VERSION} | content


def serialize(content: Manifest) -> bytes:
    return json.dumps(with_header(content), indent=2).encode() + b"\n"


def is_ours(content: object, path: Path) -> bool:
    if not isinstance(content, dict) or content.get("tool") != _TOOL:
        return False
    if content["format_version"] > FORMAT_VERSION:
        raise UsageError(f"{path} was written by a newer {_TOOL}. Upgrade to go on with it.")
    return True


def read_manifest(path: Path) -> Manifest | None:
    """None if there is no such file, or this tool did not write it."""
    try:
        manifest: Manifest = json.loads(path.read_bytes())
        whole = is_ours(manifest, path) and all(
            entry.keys() >= {"bytes", "checksum"} and _stays_inside(PurePath(entry["name"]))
            for entry in manifest["files"]
        )
        return manifest if whole and manifest["files"] else None
    except (
        FileNotFoundError,
        IsADirectoryError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ):
        return None


def _stays_inside(name: PurePath) -> bool:
    """Listed files get deleted, so a name must not lead out of the folder."""
    return bool(name.parts) and not name.is_absolute() and ".." not in name.parts


def file_names(manifest: Manifest | None) -> list[str]:
    return [entry["name"] for entry in manifest["files"]] if manifest else []


def file_paths(manifest: Manifest, manifest_path: Path) -> list[Path]:
    """A single file goes by the name of its manifest, so the two can be renamed."""
    names = file_names(manifest)
    names[0] = manifest_path.name.removesuffix(MANIFEST_SUFFIX) or names[0]
    return [manifest_path.parent / name for name in names]


def matches(path: Path, entry: FileEntry) -> bool:
    """Whether the file is still as its entry in a manifest describes it."""
    return bool(
        path.is_file()
        and path.stat().st_size == entry["bytes"]
        and checksum_of(path) == entry["checksum"]
    )
