"""A folder that several machines write in: on a shared disk, or in an object store."""

import os
import secrets
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from tokenize_corpus.core.errors import OutputError
from tokenize_corpus.core.remote import is_url, remote_call, without_secrets
from tokenize_corpus.storage.files import OutputFile, writing
from tokenize_corpus.storage.lock import Lock
from tokenize_corpus.storage.workspace import sync_folder

Item = TypeVar("Item")
Result = TypeVar("Result")

_REQUESTS_AT_ONCE = 16


class Store(ABC):
    """Names are relative to the folder. A file appears under one whole, or not at all."""

    label: str

    @abstractmethod
    def place_of(self, name: str) -> Path | str: ...

    @abstractmethod
    def sizes(self, folder: str = "") -> dict[str, int]:
        """Of all files below that folder."""

    @abstractmethod
    def has(self, name: str) -> bool: ...

    @abstractmethod
    def read(self, name: str) -> bytes | None: ...

    @abstractmethod
    def write(self, name: str, content: bytes) -> None: ...

    @abstractmethod
    def create(self, name: str) -> OutputFile:
        """For a name that nothing refers to until the file is finished."""

    @abstractmethod
    def download(self, name: str, target: Path) -> None: ...

    @abstractmethod
    def publish(self, name: str, new_name: str) -> None:
        """The old name may stay. Does nothing if it is gone."""

    @abstractmethod
    def remove(self, names: Sequence[str]) -> None: ...

    def remove_folder(self, folder: str) -> None:
        self.remove(list(self.sizes(folder)))

    @contextmanager
    def locked(self, name: str, what: str) -> Iterator[None]:
        """Where there are no locks, work that is done twice is only wasted."""
        yield

    def each(self, call: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        return list(map(call, items))


class DiskStore(Store):
    def __init__(self, label: str) -> None:
        self.label = label
        self._root = Path(os.path.realpath(label))

    def place_of(self, name: str) -> Path:
        return self._root / name

    def sizes(self, folder: str = "") -> dict[str, int]:
        found = {}
        with writing(self.label):
            for top, _, names in os.walk(self._root / folder):
                inner = Path(top).relative_to(self._root)
                for name in names:
                    with suppress(FileNotFoundError):  # Others are at work here.
                        found[str(inner / name)] = Path(top, name).stat().st_size
        return found

    def has(self, name: str) -> bool:
        with writing(self.label):
            return self.place_of(name).is_file()

    def read(self, name: str) -> bytes | None:
        with writing(self.label), suppress(FileNotFoundError):
            return self.place_of(name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        path = self.place_of(name)
        draft = path.with_name(f".{secrets.token_hex(8)}.draft")
        with writing(self.label):
            path.parent.mkdir(parents=True, exist_ok=True)
            file = OutputFile.create(draft, self.label)
            try:
                file.write(content)
                file.finish()
                sync_folder(path.parent)  # What the content refers to is there first.
                draft.replace(path)
            finally:
                file.abandon()
                draft.unlink(missing_ok=True)
            sync_folder(path.parent)

    def create(self, name: str) -> OutputFile:
        with writing(self.label):
            return OutputFile.create(self.place_of(name), self.label)

    def download(self, name: str, target: Path) -> None:
        target.symlink_to(self.place_of(name))

    def publish(self, name: str, new_name: str) -> None:
        target = self.place_of(new_name)
        with writing(self.label), suppress(FileNotFoundError):
            target.parent.mkdir(parents=True, exist_ok=True)
            self.place_of(name).replace(target)
            if target.parent != self._root:
                sync_folder(target.parent)

    def remove(self, names: Sequence[str]) -> None:
        with writing(self.label):
            for name in names:
                self.place_of(name).unlink(missing_ok=True)

    def remove_folder(self, folder: str) -> None:
        shutil.rmtree(self._root / folder, ignore_errors=True)

    @contextmanager
    def locked(self, name: str, what: str) -> Iterator[None]:
        with writing(self.label):
            self.place_of(name).parent.mkdir(parents=True, exist_ok=True)
            lock = Lock(self.place_of(name), what)
        try:
            yield
        finally:
            lock.release()


class ObjectStore(Store):
    """An upload is atomic, and a rename is not. So a file is copied, and its old name kept."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self.label = without_secrets(self._url)

    def place_of(self, name: str) -> str:
        return f"{self.label}/{name}"

    def sizes(self, folder: str = "") -> dict[str, int]:
        def listed(system: Any, root: str) -> dict[str, int]:
            found = system.find(f"{root}/{folder}".rstrip("/"), detail=True)
            return {name.removeprefix(f"{root}/"): own["size"] for name, own in found.items()}

        return self._if_there(listed, "list") or {}

    def has(self, name: str) -> bool:
        return bool(self._if_there(lambda system, root: system.info(f"{root}/{name}"), "read"))

    def read(self, name: str) -> bytes | None:
        return self._if_there(lambda system, root: bytes(system.cat_file(f"{root}/{name}")), "read")

    def write(self, name: str, content: bytes) -> None:
        self._put(name, lambda system, path: system.pipe_file(path, content))

    def create(self, name: str) -> OutputFile:
        return _Upload(
            self.label, lambda source: self._put(name, lambda s, p: s.put_file(source, p))
        )

    def download(self, name: str, target: Path) -> None:
        def get(system: Any, root: str) -> None:
            system.get_file(f"{root}/{name}", str(target))

        self._if_there(get, "read")

    def publish(self, name: str, new_name: str) -> None:
        def copy(system: Any, root: str) -> None:
            system.cp_file(f"{root}/{name}", f"{root}/{new_name}")

        self._if_there(copy, "write")

    def remove(self, names: Sequence[str]) -> None:
        def remove(name: str) -> None:
            self._if_there(lambda system, root: system.rm_file(f"{root}/{name}"), "write")

        self.each(remove, names)

    def each(self, call: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
        try:
            return list(pool.map(call, items))
        finally:
            pool.shutdown(cancel_futures=True)

    def _put(self, name: str, put: Callable[[Any, str], object]) -> None:
        def call(system: Any, root: str) -> bool:
            put(system, f"{root}/{name}")
            return True

        if not self._if_there(call, "write"):
            raise OutputError(
                f"cannot write {self.label}: its bucket is not there. Create it first."
            )

    def _if_there(self, call: Callable[[Any, str], Result], verb: str) -> Result | None:
        with suppress(FileNotFoundError):
            return remote_call(self._url, call, verb, OutputError)
        return None


class _Upload(OutputFile):
    """It is written to a temporary file first, so that a failed upload can be tried again."""

    def __init__(self, name: str, upload: Callable[[str], None]) -> None:
        with writing(f"a temporary file in {tempfile.gettempdir()}"):
            self._temporary = tempfile.TemporaryFile()  # noqa: SIM115
        label = f"a temporary copy of {name} in {tempfile.gettempdir()}"
        super().__init__(label, os.dup(self._temporary.fileno()), durable=False)
        self._upload = upload

    def finish(self) -> None:
        super().finish()
        with self._temporary:
            self._temporary.seek(0)
            self._upload(f"/dev/fd/{self._temporary.fileno()}")

    def abandon(self) -> None:
        super().abandon()
        self._temporary.close()


def store_at(output: str) -> Store:
    return ObjectStore(output) if is_url(output) else DiskStore(output)
