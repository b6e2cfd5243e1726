"""Lists the files of a folder, a glob or a URL, in an order that no machine or locale changes."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from tokenize_corpus.inputs.readers.base import RemoteFile
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.remote import remote_call

# Says which files this tool wrote, by the manifests among these names in a folder.
OwnFiles = Callable[[Path, list[str]], Set[Path]]
# Given a file's name and a way to read it, this returns the names beside it that this tool wrote.
OwnNames = Callable[[str, Callable[[], bytes]], Set[str]]


def is_glob(name: str) -> bool:
    return any(character in name for character in "*?[")


def fixed_folder(pattern: str) -> Path:
    return next(folder for folder in Path(pattern).parents if not is_glob(str(folder)))


class Lister:
    """Lists files, following links, and leaves out hidden files and this tool's own outputs."""

    def __init__(self, own_files: OwnFiles) -> None:
        @cache
        def listing(folder: Path) -> tuple[list[str], Set[Path]]:
            names = sorted(os.listdir(folder), key=os.fsencode)  # noqa: PTH208
            return names, own_files(folder, names)

        self._listing = listing

    def files_in(self, folder: Path) -> list[Path]:
        return self._not_ours(self._walk(folder, frozenset()), folder)

    def files_matching(self, pattern: str) -> list[Path]:
        found: dict[Path, None] = {}
        for path in map(Path, glob.iglob(pattern, recursive=True)):  # noqa: PTH207
            found |= dict.fromkeys(self._walk(path, frozenset()) if path.is_dir() else [path])
        in_order = sorted(found, key=lambda path: [*map(os.fsencode, path.parts)])
        return self._not_ours(iter(in_order), fixed_folder(pattern))

    def _walk(self, folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        real = folder.resolve()
        if real in above:  # A link that leads back up.
            return
        for name in self._listing(folder)[0]:
            if not name.startswith("."):
                path = folder / name
                yield from self._walk(path, above | {real}) if path.is_dir() else [path]

    def _not_ours(self, paths: Iterator[Path], top: Path) -> list[Path]:
        def is_ours(path: Path) -> bool:
            folders = path.parents[: len(path.parts) - len(top.parts)]
            return any(path in self._listing(folder)[1] for folder in folders)

        return [path for path in paths if not is_ours(path)]


def files_at(url: str, own_names: OwnNames) -> tuple[str, list[RemoteFile]]:
    """Return the folder that `url` leads into, and the files that it stands for."""
    if url.startswith(("http://", "https://")):  # It has no folders, and `?` is no wildcard.
        return url.partition("?")[0].rpartition("/")[0], [RemoteFile.at(url)]

    def listed(system: Any, path: str) -> tuple[str, list[RemoteFile]]:
        top = re.split(r"/[^/]*[*?\[]", path)[0].rstrip("/")
        is_pattern = is_glob(path) and not system.exists(path)
        found = system.find(top if is_pattern else path, detail=True)
        base = url.rstrip("/").removesuffix(path.rstrip("/"))
        if path in found and not found[path]["type"] == "directory":  # noqa: SIM201
            return base + path.rpartition("/")[0], [RemoteFile.at(url, found[path])]
        ours: set[str] = set()
        for name in found:
            folder, _, last = name.rpartition("/")
            written = own_names(last, lambda name=name: system.cat_file(name))  # type: ignore[misc]
            ours.update(f"{folder}/{own}" for own in written)
        top = top if is_pattern else path.rstrip("/")
        wanted = _matcher(path) if is_pattern else lambda _: True
        names = [
            name
            for name in found
            if "/." not in name.removeprefix(top)
            and name not in ours
            and wanted(name)
            and name[-1] != "/"
        ]
        names.sort(key=lambda name: name.encode().split(b"/"))
        return base + top, [RemoteFile.at(base + name, found[name]) for name in names]

    with suppress(FileNotFoundError):
        return remote_call(url, listed, "list", InputError)
    return url, []


def _matcher(pattern: str) -> Callable[[str], bool]:
    """Return a test for the names that match `pattern`, or lie in a folder that does."""
    from fsspec.utils import glob_translate

    direct, inside = (re.compile(glob_translate(p)) for p in (pattern, f"{pattern.rstrip('/')}/**"))
    return lambda name: bool(
        direct.match(name) or (not pattern.endswith("**") and inside.match(name))
    )
