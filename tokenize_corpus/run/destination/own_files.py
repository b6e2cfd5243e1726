"""Tells this tool's outputs from other files, so that a folder's listing can leave them out."""

from collections.abc import Callable
from pathlib import Path

from tokenize_corpus.options.output import MANIFEST_SUFFIX
from tokenize_corpus.storage.commit import parse_decision
from tokenize_corpus.storage.manifest import parse_manifest
from tokenize_corpus.storage.staging import DECISION_SUFFIX
from tokenize_corpus.storage.stores import store_at
from tokenize_corpus.storage.trained import REPORT_NAME, earlier_files
from tokenize_corpus.util.errors import InputError


def own_files(folder: Path, names: list[str]) -> set[Path]:
    """Return the files that the manifests and unfinished commits among `names` claim."""
    store, claimed = store_at(str(folder.absolute()), str(folder), InputError), set[str]()
    for name in names:
        if name.endswith(DECISION_SUFFIX):
            claimed |= own_names(name, lambda: store.read(name))  # noqa: B023
        elif name.endswith(MANIFEST_SUFFIX) and (manifest := store.manifest(name)):
            # A file of another size is one that someone has put there since.
            stamps = ((entry, store.stamp(entry.name)) for entry in manifest.entries())
            claimed |= {name, *(e.name for e, stamp in stamps if stamp and stamp.size == e.bytes)}
    trained = earlier_files(folder) if REPORT_NAME in names else set()
    return trained | {folder / name for name in claimed}


def own_names(name: str, read: Callable[[], bytes | None]) -> set[str]:
    """Return the names that one file behind a URL claims, if it is a manifest or a decision."""
    if name.endswith(DECISION_SUFFIX) and (decision := parse_decision(read(), name)):
        return {*decision.moves, *decision.outgoing}
    if name.endswith(MANIFEST_SUFFIX) and (manifest := parse_manifest(read(), name, name)):
        return {name, *(entry.name for entry in manifest.entries())}
    return set()
