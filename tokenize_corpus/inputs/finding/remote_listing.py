"""Lists the files that a URL stands for, by the same rules as those of a folder or a glob."""

import re
from collections.abc import Callable, Set
from contextlib import suppress
from typing import Any

from tokenize_corpus.inputs.finding.listing import is_glob
from tokenize_corpus.inputs.stored_files import RemoteFile
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.remote import remote_call

# Given a file's name and a way to read it, this returns the names beside it that this tool wrote.
OwnNames = Callable[[str, Callable[[], bytes]], Set[str]]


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
