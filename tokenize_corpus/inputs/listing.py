"""Lists the files of a folder, a glob or a URL, in an order that no machine or locale changes."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

from tokenize_corpus.options.output import MANIFEST_SUFFIX
from tokenize_corpus.util.errors import InputError, TokenizeCorpusError, without_secrets
from tokenize_corpus.util.remote import at_one_commit, is_url, remote_call
from tokenize_corpus.util.stored_files import RemoteFile

# Says which files this tool wrote, by the manifests among these names in a folder.
OwnFiles = Callable[[Path, list[str]], Set[Path]]
# Given a file's name and a way to read it, this returns the names beside it that this tool wrote.
OwnNames = Callable[[str, Callable[[], bytes]], Set[str]]
# The folder that a URL is or searches, or None if it is one file; and its files.
_RemoteListing = tuple[str | None, list[RemoteFile]]


def is_glob(name: str) -> bool:
    return any(character in name for character in "*?[")


def fixed_folder(pattern: str) -> Path:
    return next(folder for folder in Path(pattern).parents if not is_glob(str(folder)))


class Lister:
    """Lists files, following links, and leaves out hidden files and this tool's own outputs."""

    def __init__(self, own_files: OwnFiles, own_names: OwnNames) -> None:
        @cache
        def listing(folder: Path) -> tuple[list[str], Set[Path]]:
            names = sorted(os.listdir(folder), key=os.fsencode)  # noqa: PTH208
            return names, own_files(folder, names)

        @cache
        def claimed(folder: str, manifest: str) -> set[str]:
            """Return the outputs of that manifest, and of the folders' manifests above it."""
            above = os.path.dirname(folder)  # noqa: PTH120
            outputs = claimed(above, MANIFEST_SUFFIX) if above != folder else set()
            with suppress(TokenizeCorpusError, OSError):
                if Path(folder, manifest).is_file():
                    return outputs | set(map(str, own_files(Path(folder), [manifest])))
            return outputs

        self._listing, self._claimed, self._own_names = listing, claimed, own_names
        self._remote_outputs: set[str] = set()

    def is_ours(self, name: str, *, is_listed: bool) -> bool:
        """Say whether a manifest lists the file. A listing has seen those that lie beside it."""
        if is_url(name):
            return name in self._remote_outputs
        folder, last = os.path.split(path := os.path.abspath(name))  # noqa: PTH100
        manifests = [MANIFEST_SUFFIX] if is_listed else [MANIFEST_SUFFIX, last + MANIFEST_SUFFIX]
        return any(path in self._claimed(folder, manifest) for manifest in manifests)

    def files_in(self, folder: Path) -> list[Path]:
        return self._not_ours(self._walk(folder, frozenset()), folder)

    def files_matching(self, pattern: str) -> list[Path]:
        top = fixed_folder(pattern)
        parts = [*Path(pattern).parts[len(top.parts) :], *["**"] * pattern.endswith("/")]
        found = set(self._matches(top, parts, frozenset()))
        in_order = sorted(found, key=lambda path: [*map(os.fsencode, path.parts)])
        return self._not_ours(in_order, top)

    def _matches(self, path: Path, parts: list[str], above: frozenset[Path]) -> Iterator[Path]:
        """Match a pattern part by part. The glob module would follow links round in circles."""
        if not path.is_dir():
            yield from [] if parts else [path]
        elif not parts or parts == ["**"]:
            yield from self._walk(path, above)
        else:
            part, rest, real = parts[0], parts[1:], path.resolve()
            if part == "**":
                if real in above:
                    return
                yield from self._matches(path, rest, above)
                part, rest = "*/", parts
            for name in glob.iglob(part, root_dir=path):  # noqa: PTH207
                yield from self._matches(path / name, rest, above | {real})

    def _walk(self, folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        real = folder.resolve()
        if real in above:  # A link that leads back up.
            return
        for name in self._listing(folder)[0]:
            if not name.startswith("."):
                path = folder / name
                yield from self._walk(path, above | {real}) if path.is_dir() else [path]

    def _not_ours(self, paths: Iterable[Path], top: Path) -> list[Path]:
        def is_ours(path: Path) -> bool:
            folders = path.parents[: len(path.parts) - len(top.parts)]
            return any(path in self._listing(folder)[1] for folder in folders)

        return [path for path in paths if not is_ours(path)]

    def files_at(self, url: str) -> _RemoteListing:
        if url.startswith(("http://", "https://")):  # It has no folders, and `?` is no wildcard.
            return None, [RemoteFile.at(url)]
        with suppress(FileNotFoundError):
            return remote_call(url, partial(self._remote_files, url), "list", InputError)
        return without_secrets(url), []

    def _remote_files(self, url: str, system: Any, path: str) -> _RemoteListing:
        is_pattern = is_glob(path) and not system.exists(path)
        top = (re.split(r"/[^/]*[*?\[]", path)[0] if is_pattern else path).rstrip("/")
        found = system.find(top if is_pattern else path, detail=True)
        base = url.rstrip("/").removesuffix(path.rstrip("/"))
        is_file = path in found and found[path]["type"] != "directory"
        if not url.startswith("hf://"):  # There, each look costs one of few API calls.
            outputs = self._claimed_from_outside(system, top, is_file=is_file).intersection(found)
            self._remote_outputs |= {without_secrets(base + name) for name in outputs}
        if is_file:
            return None, [RemoteFile.at(url, found[path])]
        ours = {
            f"{folder}/{own}"
            for name in found
            for folder, _, last in [name.rpartition("/")]
            for own in self._own_names(last, partial(system.cat_file, name))
        }
        names = [n for n in found.keys() - ours if "/." not in n.removeprefix(top) and n[-1] != "/"]
        names = list(filter(matcher(path), names)) if is_pattern else names
        names.sort(key=lambda name: name.encode().split(b"/"))
        urls = [base + name for name in names]
        files = map(RemoteFile.at, urls, map(found.get, names), at_one_commit(urls))
        return without_secrets(base + top), list(files)

    def _claimed_from_outside(self, system: Any, top: str, *, is_file: bool) -> set[str]:
        """Return the outputs of the manifests that lie above a remote path, or beside a file."""
        folders = [folder for folder in PurePosixPath(top).parents if folder.name]
        manifests = [f"{folder}/{MANIFEST_SUFFIX}" for folder in folders]
        claimed = set()
        for manifest in manifests + [top + MANIFEST_SUFFIX] * is_file:
            folder, _, last = manifest.rpartition("/")
            with suppress(OSError):  # Most are not there, and the user may not be let into all.
                names = self._own_names(last, partial(system.cat_file, manifest))
                claimed |= {f"{folder}/{name}" for name in names}
        return claimed


def matcher(pattern: str) -> Callable[[str], object]:
    """Return a test for the names that match `pattern`, or lie in a folder that does."""
    from fsspec.utils import glob_translate

    inside = pattern if pattern.endswith("**") else f"{pattern.rstrip('/')}/**"
    return re.compile(f"{glob_translate(pattern)}|{glob_translate(inside)}").match
