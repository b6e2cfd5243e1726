"""Puts a set of files and their manifest in place, all or nothing.

Once the files are on the disk under hidden names, so is the manifest, under a name that records
the decision to commit. Only renames are left then, and if a crash cuts them short, the next run
finishes them.
"""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from tokenize_corpus.core.signals import stop_signals_held
from tokenize_corpus.storage.manifest import (
    DICTIONARY,
    MANIFEST_SUFFIX,
    Manifest,
    entries_of,
    matches,
    paths_of,
    read_manifest,
    serialize,
)
from tokenize_corpus.storage.workspace import Workspace, sync_folder


def commit(manifest: Manifest, manifest_path: Path, label: str) -> None:
    workspace = Workspace(manifest_path)
    with stop_signals_held():
        workspace.write_whole(workspace.decision, serialize(manifest), label)
        carry_out_decision(manifest_path)


def carry_out_decision(manifest_path: Path) -> bool:
    """Whether there was one."""
    workspace = Workspace(manifest_path)
    paths = paths_of(read_manifest(workspace.decision), manifest_path)
    if not paths:
        return False
    if manifest_path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    with suppress(FileNotFoundError):  # First, so that nothing looks finished in between.
        manifest_path.replace(workspace.superseded)
    _remove_earlier(read_manifest(workspace.superseded), manifest_path, set(paths.values()))
    for part, path in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # A file that was private stays so.
            shutil.copymode(path, workspace.data(part))
        with suppress(FileNotFoundError):  # Renamed before a crash.
            workspace.data(part).replace(path)
    workspace.superseded.unlink(missing_ok=True)
    workspace.clear()
    for folder in {path.parent for path in paths.values()}:
        sync_folder(folder)
    workspace.decision.replace(manifest_path)
    sync_folder(workspace.folder)
    return True


def _remove_earlier(earlier: Manifest | None, manifest_path: Path, replaced: set[Path]) -> None:
    """A shard or an index left over would be read along with the new files."""
    entries, in_folder = entries_of(earlier), manifest_path.name == MANIFEST_SUFFIX
    for part, path in paths_of(earlier, manifest_path).items():
        if path in replaced or part == DICTIONARY:  # Other outputs may share a dictionary.
            continue
        if in_folder or matches(path, entries[part]):
            path.unlink(missing_ok=True)
