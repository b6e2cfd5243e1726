"""Checkpoints: what a run has safely on the disk, and how to go on from there.

The journal is JSON Lines. Its first line describes the job. Each checkpoint after that holds
what changed since the one before: the size and checksum of files, and the caller's own state.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tokenize_corpus.storage.files import Checksum, OutputFile
from tokenize_corpus.storage.manifest import Manifest, is_ours, with_header
from tokenize_corpus.storage.workspace import Workspace, sync_folder

Checkpoint = dict[str, Any]


@dataclass(frozen=True)
class Unfinished:
    job: Manifest
    checkpoints: list[Checkpoint]
    # The input that the run stopped at, if it was for a fault in that input.
    blamed: int | None


class Journal:
    def __init__(self, workspace: Workspace, label: str) -> None:
        self._workspace = workspace
        self._label = label
        self._header: Manifest = {}
        self._restored: dict[str, Checksum] = {}
        # The files that the next checkpoint must cover.
        self._changing: dict[str, OutputFile] = {}
        self._has_new_file = False
        self._started = False

    @property
    def holds_work(self) -> bool:
        return self._workspace.journal.exists()

    def read(self) -> Unfinished | None:
        lines = []
        # A crash may have torn the last line.
        with suppress(FileNotFoundError, ValueError), self._workspace.journal.open("rb") as file:
            for line in file:
                lines.append(json.loads(line))
        if not lines or not is_ours(lines[0], self._workspace.journal):
            return None
        checkpoints = [line for line in lines[1:] if "cursor" in line]
        return Unfinished(lines[0], checkpoints, lines[-1].get("blamed"))

    def start(self, job: Manifest, checkpoints: Iterable[Checkpoint]) -> list[Checkpoint]:
        """Keeps, and returns, the checkpoints as far as the files bear them out."""
        self._header = with_header(job)
        kept = []
        for checkpoint in checkpoints:
            if not self._restore(checkpoint):
                break
            kept.append(checkpoint)
        if kept:
            for part in self._workspace.data_parts():
                if part in self._restored:
                    os.truncate(self._workspace.data(part), self._restored[part].size)
                else:
                    self._workspace.data(part).unlink()
            self._rewrite(kept)
        else:
            self._workspace.clear()
        self._started = True
        return kept

    def open(self, part: str, mode: int) -> OutputFile:
        """A new file, or one that a checkpoint left open."""
        path = self._workspace.data(part)
        if part in self._restored:
            file = OutputFile.reopen(path, self._label, self._restored.pop(part))
        else:
            file = OutputFile.create(path, self._label, mode)
            self._has_new_file = True
        self._changing[part] = file
        return file

    def add(self, state: Checkpoint) -> None:
        """The data reaches the disk first, so a checkpoint is never ahead of it."""
        for file in self._changing.values():
            file.sync()
        if self._has_new_file:
            sync_folder(self._workspace.folder)
            self._has_new_file = False
        files = [[n, file.checksum.size, str(file.checksum)] for n, file in self._changing.items()]
        if self.holds_work:
            self._append(state | {"files": files})
        else:
            self._rewrite([state | {"files": files}])
        self._changing = {n: file for n, file in self._changing.items() if not file.closed}

    def blame(self, input_index: int) -> None:
        self._append({"blamed": input_index})

    def discard(self) -> None:
        self._workspace.clear()

    def end(self) -> None:
        """Files that no checkpoint covers are of no use."""
        for file in self._changing.values():
            file.abandon()
        with suppress(OSError):
            if self._started and not self.holds_work and not self._workspace.decision.exists():
                self.discard()

    def _restore(self, checkpoint: Checkpoint) -> bool:
        reached = {}
        for part, size, digest in checkpoint["files"]:
            checksum = self._restored.get(part, Checksum()).copy()
            try:
                checksum.read_from(self._workspace.data(part), size)
            except FileNotFoundError:
                return False
            if str(checksum) != digest:
                return False
            reached[part] = checksum
        self._restored |= reached
        return True

    def _rewrite(self, checkpoints: list[Checkpoint]) -> None:
        content = b"".join(map(_line, [self._header, *checkpoints]))
        self._workspace.write_whole(self._workspace.journal, content, self._label)

    def _append(self, entry: Checkpoint) -> None:
        with self._workspace.journal.open("ab") as file:
            file.write(_line(entry))
            file.flush()
            os.fsync(file.fileno())


def _line(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"
