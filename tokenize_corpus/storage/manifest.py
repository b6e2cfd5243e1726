"""The manifest: what an output holds and how it was made. Its keys are in docs/outputs.md."""

import json
from pathlib import Path, PurePath
from typing import Any

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.version import VERSION
from tokenize_corpus.storage.files import checksum_of

Manifest = dict[str, Any]
FileEntry = dict[str, Any]

FORMAT_VERSION = 1
# Alone, it is the name of a folder's manifest.
MANIFEST_SUFFIX = ".manifest.json"
DICTIONARY = "dictionary"
DICTIONARY_NAME = "dict.txt"
_TOOL = "tokenize-corpus"


def with_header(content: Manifest) -> Manifest:
    return {"format_version": FORMAT_VERSION, "tool": _TOOL, "tool_version": VERSION} | content


def serialize(content: Manifest) -> bytes:
    return json.dumps(with_header(content), indent=2).encode() + b"\n"


def is_ours(content: object, path: object) -> bool:
    if not isinstance(content, dict) or content.get("tool") != _TOOL:
        return False
    if content["format_version"] > FORMAT_VERSION:
        raise UsageError(f"{path} was written by a newer {_TOOL}. Upgrade to go on with it.")
    return True


def read_manifest(path: Path) -> Manifest | None:
    """None if there is no such file, or this tool did not write it."""
    try:
        return parse_manifest(path.read_bytes(), path)
    except (FileNotFoundError, IsADirectoryError):
        return None


def parse_manifest(content: bytes, place: object) -> Manifest | None:
    try:
        manifest: Manifest = json.loads(content)
        whole = is_ours(manifest, place) and all(
            entry.keys() >= {"bytes", "checksum"} and _stays_inside(PurePath(entry["name"]))
            for entry in entries_of(manifest).values()
        )
        return manifest if whole and manifest["files"] else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def _stays_inside(name: PurePath) -> bool:
    """Listed files get deleted, so a name must not lead out of the folder."""
    return bool(name.parts) and not name.is_absolute() and ".." not in name.parts


def staged_index(number: int) -> str:
    return f"{number}.index"


def entries_of(manifest: Manifest | None) -> dict[str, FileEntry]:
    """Every file of an output, by the name that it is staged under."""
    if not manifest:
        return {}
    entries = {}
    for number, entry in enumerate(manifest["files"]):
        entries[str(number)] = entry
        if "index" in entry:
            entries[staged_index(number)] = entry["index"]
    return entries | ({DICTIONARY: manifest[DICTIONARY]} if DICTIONARY in manifest else {})


def paths_of(manifest: Manifest | None, manifest_path: Path) -> dict[str, Path]:
    """A single file and its index go by the name of the manifest, so they can be renamed."""
    names = {part: entry["name"] for part, entry in entries_of(manifest).items()}
    if names and (present := manifest_path.name.removesuffix(MANIFEST_SUFFIX)):
        if (index := staged_index(0)) in names:
            ending = names[index].removeprefix(PurePath(names["0"]).stem)
            names[index] = PurePath(present).stem + ending
        names["0"] = present
    return {part: manifest_path.parent / name for part, name in names.items()}


def listed_files(manifest: Manifest | None, manifest_path: Path) -> list[tuple[Path, FileEntry]]:
    paths = paths_of(manifest, manifest_path)
    return [(paths[part], entry) for part, entry in entries_of(manifest).items()]


def data_paths(manifest: Manifest, manifest_path: Path) -> list[Path]:
    return [path for part, path in paths_of(manifest, manifest_path).items() if part.isdigit()]


def matches(path: Path, entry: FileEntry) -> bool:
    """Whether the file is still as its entry in a manifest describes it."""
    return bool(
        path.is_file()
        and path.stat().st_size == entry["bytes"]
        and checksum_of(path) == entry["checksum"]
    )
