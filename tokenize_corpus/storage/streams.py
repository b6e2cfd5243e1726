"""Standard output, a pipe or a device. It is written to as it is, and gets no manifest."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from tokenize_corpus.storage.files import OutputFile, refuse_to_destroy, writing
from tokenize_corpus.storage.manifest import FileEntry
from tokenize_corpus.util.errors import OutputError
from tokenize_corpus.util.paths import STANDARD_STREAM, names_descriptor

STANDARD_OUTPUT = 1


def is_stream(output: str) -> bool:
    path = Path(output)
    is_special = path.exists() and not (path.is_file() or path.is_dir())
    return is_special or output == STANDARD_STREAM or names_descriptor(path)


def stream_label(output: str) -> str:
    return "standard output" if output == STANDARD_STREAM else output


def open_stream(output: str) -> OutputFile:
    with writing(label := stream_label(output)):
        if output == STANDARD_STREAM:
            return OutputFile(output, label, os.dup(STANDARD_OUTPUT))
        return OutputFile(output, label, os.open(output, os.O_WRONLY | os.O_APPEND))


class StreamOutput:
    """An output that is written straight to a pipe or a device, with no staging."""

    has_room_for_indexes = False

    def __init__(self, output: str) -> None:
        self._output = output
        self.label = stream_label(output)
        self._files = ExitStack()

    def protect(self, sources: Mapping[str, os.stat_result | None]) -> None:
        target = STANDARD_OUTPUT if self._output == STANDARD_STREAM else Path(self._output)
        refuse_to_destroy(self.label, [target], sources)

    @contextmanager
    def attempt(self, unit: str) -> Iterator[Self]:
        with self._files:
            yield self

    def create(self, part: str) -> OutputFile:
        return self._files.enter_context(open_stream(self._output))

    def reopen(self, entry: FileEntry) -> OutputFile:
        raise OutputError(f"{self.label} is a stream, and cannot resume.")
