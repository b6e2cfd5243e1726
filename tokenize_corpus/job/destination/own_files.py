"""Tells this tool's outputs from other files, so that a folder's listing can leave them out."""

from collections.abc import Callable
from pathlib import Path

from tokenize_corpus.storage.manifest import (
    MANIFEST_SUFFIX,
    entries_of,
    listed_files,
    parse_manifest,
    read_manifest,
)
from tokenize_corpus.storage.trained import REPORT_NAME, earlier_files
from tokenize_corpus.storage.workspace import DECISION_SUFFIX


def own_files(folder: Path, names: list[str]) -> set[Path]:
    found = earlier_files(folder) if REPORT_NAME in names else set()
    for name in names:
        is_decision = name.endswith(DECISION_SUFFIX)
        if not (is_decision or name.endswith(MANIFEST_SUFFIX)):
            continue
        if manifest := read_manifest(folder / name):
            found.add(folder / name)
            if is_decision:
                found.update(folder / entry["name"] for entry in entries_of(manifest).values())
                continue
            # A file of another size is what someone has put there since.
            paths = listed_files(manifest, folder / name)
            found.update(
                p for p, entry in paths if p.is_file() and p.stat().st_size == entry["bytes"]
            )
    return found


def own_names(name: str, read: Callable[[], bytes]) -> set[str]:
    """Likewise behind a URL: if that file is a manifest, its name and those that it lists."""
    manifest = parse_manifest(read(), name) if name.endswith(MANIFEST_SUFFIX) else None
    return (
        {name, *(entry["name"] for entry in entries_of(manifest).values())} if manifest else set()
    )
