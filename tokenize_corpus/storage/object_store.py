"""A store behind a URL. An upload is atomic and a rename is not, so a move is a copy."""

import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO, cast

from tokenize_corpus.storage.files import OutputFile, using_scratch
from tokenize_corpus.storage.stores import Item, Result, Stamp, Store
from tokenize_corpus.util.errors import OutputError, without_secrets
from tokenize_corpus.util.remote import RangeReader, remote_call, version_in

_REQUESTS_AT_ONCE = 16


class ObjectStore(Store):
    def place_of(self, name: str) -> str:
        return f"{without_secrets(self._root)}/{name}"

    def names(self, folder: str = "") -> list[str]:
        paths = self._call(folder, "list", lambda system, path: system.ls(path, detail=False))
        return sorted(path.rstrip("/").rpartition("/")[2] for path in paths or [])

    def sizes(self, folder: str) -> dict[str, int]:
        def listed(system: Any, top: str) -> dict[str, int]:
            files = system.find(top, detail=True).items()
            return {folder + path.removeprefix(top): details["size"] for path, details in files}

        return self._call(folder, "list", listed) or {}

    def stamp(self, name: str) -> Stamp | None:
        details = self._call(name, "read", lambda system, path: system.info(path))
        is_file = details and details["type"] == "file"
        return Stamp(details["size"], version_in(details)) if details and is_file else None

    def read(self, name: str) -> bytes | None:
        return self._call(name, "read", lambda system, path: bytes(system.cat_file(path)))

    def open(self, name: str, read_ahead: int = 0) -> BinaryIO:
        if not (stamp := self.stamp(name)):
            raise FileNotFoundError(self.place_of(name))
        url = f"{self._root}/{name}"
        return cast(BinaryIO, RangeReader(url, stamp.size, read_ahead, self._read_error))

    def create(self, name: str, mode: int = 0o666, *, durable: bool = True) -> OutputFile:
        return _Upload(name, self.label, self._write)

    def append(self, name: str, content: bytes) -> None:
        whole = (self.read(name) or b"") + content
        self._write(name, lambda system, path: system.pipe_file(path, whole))

    def move(self, name: str, new_name: str) -> None:
        self._write(
            new_name, lambda system, path: system.cp_file(path.removesuffix(new_name) + name, path)
        )

    def remove(self, name: str) -> None:
        self._call(name, "write", lambda system, path: system.rm_file(path))

    def each(self, call: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
        try:
            return list(pool.map(call, items))
        finally:
            pool.shutdown(cancel_futures=True)

    def _write(self, name: str, write: Callable[[Any, str], object]) -> None:
        if not self._call(name, "write", lambda system, path: [write(system, path)]):
            raise OutputError(
                f"cannot write {self.label}: its bucket is not there, or has lost a file. "
                "Create it first, or run again."
            )

    def _call(self, name: str, verb: str, call: Callable[[Any, str], Result]) -> Result | None:
        """Return None if there is no such file."""
        kind = OutputError if verb == "write" else self._read_error
        with suppress(FileNotFoundError):
            return remote_call(
                self._root,
                lambda system, top: call(system, f"{top}/{name}".rstrip("/")),
                verb,
                kind,
            )
        return None


class _Upload(OutputFile):
    """It is written to a temporary file first, so that a failed upload can be tried again."""

    def __init__(
        self, name: str, label: str, write: Callable[[str, Callable[[Any, str], object]], None]
    ) -> None:
        with using_scratch(), tempfile.TemporaryFile() as temporary:
            descriptor = os.dup(temporary.fileno())
        super().__init__(
            name, f"a temporary copy of {label} in {tempfile.gettempdir()}", descriptor
        )
        self._write = write

    def _complete(self) -> None:
        def upload(system: Any, path: str) -> None:
            # On macOS, opening /dev/fd/N shares the position that an earlier try has moved.
            os.lseek(self._descriptor, 0, os.SEEK_SET)
            system.put_file(f"/dev/fd/{self._descriptor}", path)

        self._write(self.name, upload)
