"""The hidden files of a run that is not finished. Their names all start alike."""

import os
import re
from contextlib import suppress
from pathlib import Path

from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.storage.manifest import MANIFEST_SUFFIX

_UNFINISHED = ".unfinished."
_DATA_PARTS = r"[0-9]+|[0-9]+\.index|dictionary|lengths|begun"
DECISION_SUFFIX = f"{_UNFINISHED}manifest"


class Workspace:
    def __init__(self, manifest_path: Path) -> None:
        self.folder = manifest_path.parent
        output = manifest_path.name.removesuffix(MANIFEST_SUFFIX)
        self._stem = f".{output}{_UNFINISHED}" if output else _UNFINISHED
        self.lock = self._path("lock")
        self.journal = self._path("journal")
        # The manifest, from the decision to commit until the files are in place.
        self.decision = self._path("manifest")
        # The manifest of the output that is being replaced, while its files are.
        self.superseded = self._path("superseded")
        self._draft = self._path("draft")

    def data(self, part: str) -> Path:
        assert re.fullmatch(_DATA_PARTS, part)  # Or nothing would clear it away.
        return self._path(part)

    def data_parts(self) -> list[str]:
        pattern = re.compile(f"{re.escape(self._stem)}({_DATA_PARTS})")
        matches = (pattern.fullmatch(path.name) for path in self.folder.iterdir())
        return [match[1] for match in matches if match]

    def is_work(self, name: str) -> bool:
        return name.startswith(self._stem) and name != self.lock.name

    def write_whole(self, path: Path, content: bytes, label: str) -> None:
        """After a crash, `path` is as it was or holds all of `content`."""
        file = OutputFile.create(self._draft, label)
        try:
            file.write(content)
            file.finish()
        except BaseException:
            file.abandon()
            self._draft.unlink(missing_ok=True)
            raise
        self._draft.replace(path)
        sync_folder(self.folder)

    def clear(self) -> None:
        for path in (self.journal, self._draft, *map(self.data, self.data_parts())):
            path.unlink(missing_ok=True)

    def _path(self, part: str) -> Path:
        return self.folder / f"{self._stem}{part}"


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Not every file system can.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
