"""Lists the files of a folder or a glob, in an order that no machine or locale changes."""

import glob
import os
from collections.abc import Callable, Iterator, Set
from functools import cache
from pathlib import Path

# Says which files this tool wrote, by the manifests among these names in a folder.
OwnFiles = Callable[[Path, list[str]], Set[Path]]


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
