"""Writes a few files whose contents are all in memory, such as those of a tokenizer."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tokenize_corpus.core.errors import OutputError, UsageError
from tokenize_corpus.core.signals import stop_signals_held
from tokenize_corpus.job.destination.placement import is_stream
from tokenize_corpus.storage.destinations import StreamDestination, holds_data, refuse_to_destroy
from tokenize_corpus.storage.files import OutputFile, writing


def write_small_files(
    contents: Mapping[Path, bytes], *, overwrite: bool, sources: Mapping[str, os.stat_result | None]
) -> None:
    """None gets its name until all are on the disk. Only an identical file may be there already."""
    files = {}
    for path, content in contents.items():
        with writing(path):
            if is_stream(str(path)):
                with StreamDestination(str(path)) as stream:
                    stream.write_whole("0", [content])
                continue
            refuse_to_destroy(str(path), [path], sources)
            if not overwrite and holds_data(path) and path.read_bytes() != content:
                raise UsageError(
                    f"{path} exists, and holds something else. "
                    "Choose another name, or pass --overwrite."
                )
        files[Path(os.path.realpath(path))] = content
    with stop_signals_held():
        _put_in_place(files)


def check_page(
    path: Path, start: str, *, overwrite: bool, sources: Mapping[str, os.stat_result | None]
) -> None:
    """Before the work. An earlier page of ours, which begins with `start`, may be replaced."""
    with writing(path):
        if is_stream(str(path)):
            return
        refuse_to_destroy(str(path), [path], sources)
        if holds_data(path):
            with path.open("rb") as file:
                if file.read(len(start)) != start.encode() and not overwrite:
                    raise UsageError(
                        f"{path} exists, and is no page of this tool. "
                        "Choose another name, or pass --overwrite."
                    )
    check_writable(path.parent)


def check_writable(folder: Path) -> None:
    """It need not exist yet."""
    with writing(folder):
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise UsageError(f"{nearest} is a file, and must be a folder. Choose another place.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise OutputError(f"cannot write in {nearest}. Check its permissions.")


def _put_in_place(files: Mapping[Path, bytes]) -> None:
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.draft") for path in files}
    new_folders = {folder for path in files for folder in path.parents if not folder.exists()}
    try:
        for path, draft in drafts.items():
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                file = OutputFile.create(draft, str(path))
            try:
                file.write(files[path])
                file.finish()
            finally:
                file.abandon()
        for path, draft in drafts.items():
            with writing(path):
                draft.replace(path)
    except BaseException:
        for leftover in [*drafts.values(), *sorted(new_folders, reverse=True)]:
            with suppress(OSError):
                leftover.rmdir() if leftover in new_folders else leftover.unlink()
        raise
