"""Writes a few files whose contents are all in memory, such as those of a tokenizer."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.signals import stop_signals_held
from tokenize_corpus.sinks.destinations import StreamDestination, holds_data, refuse_to_destroy
from tokenize_corpus.sinks.files import OutputFile, writing
from tokenize_corpus.sinks.placement import is_stream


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
