"""The manifest: what an output holds and how it was made. Its keys are in docs/outputs.md."""

import json
from pathlib import Path
from typing import Any

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.version import VERSION
from tokenize_corpus.sinks.files import checksum_of

Manifest = dict[str, Any]
FileEntry = dict[str, Any]

FORMAT_VERSION = 1
_TOOL = "tokenize-corpus"


def serialize(content: Manifest) -> bytes:
    header = {"format_version": FORMAT_VERSION, "tool": _TOOL, "tool_version": VERSION}
    return json.dumps(header | content, indent=2).encode() + b"\n"


def read_manifest(path: Path) -> Manifest | None:
    """None if there is no such file, or this tool did not write it."""
    try:
        manifest: Manifest = json.loads(path.read_bytes())
        if manifest["tool"] != _TOOL:
            return None
        if manifest["format_version"] > FORMAT_VERSION:
            raise UsageError(
                f"{path} was written by a newer {_TOOL}. Upgrade, or choose another OUTPUT."
            )
        # Listed files get deleted, so a name must not lead out of the folder.
        whole = all(
            entry.keys() >= {"bytes", "checksum"} and entry["name"] == Path(entry["name"]).name
            for entry in manifest["files"]
        )
        return manifest if whole and manifest["files"] else None
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        return None


def file_names(manifest: Manifest | None) -> list[str]:
    return [entry["name"] for entry in manifest["files"]] if manifest else []


def matches(path: Path, entry: FileEntry) -> bool:
    """Whether the file is still as its entry in a manifest describes it."""
    return bool(
        path.is_file()
        and path.stat().st_size == entry["bytes"]
        and checksum_of(path) == entry["checksum"]
    )


def difference(earlier: Manifest, job: Manifest) -> str | None:
    """Why `job` might not give the earlier output again, or None if it would."""
    if earlier.get("tokenizer", {}).get("sha256") != job["tokenizer"]["sha256"]:
        return "the tokenizer differs"
    for name, value in job["settings"].items():
        if (before := earlier.get("settings", {}).get(name)) != value:
            return f"{name} was {before!r} and is now {value!r}"
    if earlier["tokenizer"].get("added_tokens") != job["tokenizer"]["added_tokens"]:
        return "the ids of the added tokens differ"
    if any(entry["path"] is None for entry in job["inputs"]):
        return "a stream cannot be compared with what was read then"
    if len(earlier.get("inputs", [])) != len(job["inputs"]):
        return "the number of inputs differs"
    for before, now in zip(earlier["inputs"], job["inputs"], strict=True):
        if any(before.get(key) != now[key] for key in ("path", "bytes", "mtime_ns")):
            return f"the input {now['path']} is another file, or has changed"
    return None
