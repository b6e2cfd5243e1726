"""Standard output, a pipe or a device. It is written to as it is, and gets no manifest."""

import os
from pathlib import Path

from tokenize_corpus.storage.files import OutputFile, writing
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
