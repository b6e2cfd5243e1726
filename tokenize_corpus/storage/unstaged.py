"""Outputs that need no staging: streams, and a few small files such as a tokenizer's."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from tokenize_corpus.storage.files import OutputFile, refuse_to_destroy, writing
from tokenize_corpus.storage.manifest import FileEntry
from tokenize_corpus.storage.stores import store_at
from tokenize_corpus.util.errors import OutputError, UsageError
from tokenize_corpus.util.paths import STANDARD_STREAM, Statuses, names_descriptor, nearest_existing
from tokenize_corpus.util.signals import stop_signals_held

STANDARD_OUTPUT = 1
_START_SIZE = 1 << 13


def write_small_files(
    contents: Mapping[Path, bytes], *, overwrite: bool, sources: Statuses
) -> None:
    """Write all the files or none. Without `overwrite`, refuse to replace one that differs."""
    files = {}
    for path, content in contents.items():
        with writing(path):
            if is_stream(str(path)):
                with open_stream(str(path)) as stream:
                    stream.write_all([content])
                continue
            refuse_to_destroy(str(path), [path], sources)
            if not overwrite and _holds_data(path) and path.read_bytes() != content:
                raise UsageError(
                    f"{path} exists, and holds something else. "
                    "Choose another name, or pass --overwrite."
                )
        files[Path(os.path.realpath(path))] = content
    with stop_signals_held():
        _put_in_place(files)


def check_page(path: Path, start: str, *, overwrite: bool, sources: Statuses) -> None:
    """Refuse, before the work, to replace any file whose start does not match this pattern."""
    with writing(path):
        if is_stream(str(path)):
            return
        refuse_to_destroy(str(path), [path], sources)
        if _holds_data(path):
            with path.open("rb") as file:
                if not (overwrite or re.match(start.encode(), file.read(_START_SIZE))):
                    raise UsageError(
                        f"{path} exists, and was not written by this tool. "
                        "Choose another name, or pass --overwrite."
                    )
    check_writable(path.parent)


def check_writable(folder: Path) -> None:
    """Refuse a folder that could not be written in. It need not exist yet."""
    with writing(folder):
        nearest = nearest_existing(folder)
    if not nearest.is_dir():
        raise UsageError(f"{nearest} is a file, and must be a folder. Choose another place.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise OutputError(f"cannot write in {nearest}. Check its permissions.")


def _holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _put_in_place(files: Mapping[Path, bytes]) -> None:
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.draft") for path in files}
    new_folders = {folder for path in files for folder in path.parents if not folder.exists()}
    try:
        for path, draft in drafts.items():
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.unlink(missing_ok=True)
            mode = (store := store_at(str(path.parent), str(path))).mode_of(path.name)
            with store.create(draft.name, mode or 0o666) as file:
                file.write_all([files[path]])
            if mode:
                store.set_mode(draft.name, mode)
        for path, draft in drafts.items():
            with writing(path):
                draft.replace(path)
    except BaseException:
        for leftover in [*drafts.values(), *sorted(new_folders, reverse=True)]:
            with suppress(OSError):
                leftover.rmdir() if leftover in new_folders else leftover.unlink()
        raise


def is_stream(output: str) -> bool:
    path = Path(output)
    is_special = path.exists() and not (path.is_file() or path.is_dir())
    return is_special or output == STANDARD_STREAM or names_descriptor(path)


def open_stream(output: str) -> OutputFile:
    with writing(label := _stream_label(output)):
        if output == STANDARD_STREAM:
            return OutputFile(output, label, os.dup(STANDARD_OUTPUT))
        return OutputFile(output, label, os.open(output, os.O_WRONLY | os.O_APPEND))


def _stream_label(output: str) -> str:
    return "standard output" if output == STANDARD_STREAM else output


class StreamOutput:
    """An output that is written straight to a pipe or a device. It has one file and no manifest."""

    has_room_for_indexes = False

    def __init__(self, output: str) -> None:
        self._output, self._files = output, ExitStack()

    def protect(self, sources: Statuses) -> None:
        target = STANDARD_OUTPUT if self._output == STANDARD_STREAM else Path(self._output)
        refuse_to_destroy(_stream_label(self._output), [target], sources)

    @contextmanager
    def attempt(self, unit: str) -> Iterator[Self]:
        with self._files:
            yield self

    def create(self, part: str) -> OutputFile:
        return self._files.enter_context(open_stream(self._output))

    def reopen(self, entry: FileEntry) -> OutputFile:
        raise OutputError(f"{_stream_label(self._output)} is a stream, and cannot resume.")
