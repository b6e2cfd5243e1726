"""The table of output formats, and the choice among them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.paths import COMPRESSED_SUFFIXES, STANDARD_STREAM
from tokenize_corpus.core.tokens import Tokens
from tokenize_corpus.sinks.files import OutputFile
from tokenize_corpus.sinks.parquet import ParquetWriter
from tokenize_corpus.sinks.text import TextWriter


class Writer(Protocol):
    def write(self, rendered: Any) -> None: ...

    def finish(self) -> None: ...


@dataclass(frozen=True)
class Format:
    name: str
    # Runs in a worker; its result goes to the writer, in the parent.
    render: Callable[[Tokens], object]
    writer: Callable[[OutputFile], Writer]
    # None for a format that is always one file.
    shard_suffix: str | None = None


FORMATS = {
    entry.name: entry
    for entry in (
        Format("pieces", lambda tokens: tokens.piece_lines(), TextWriter),
        Format("ids", lambda tokens: tokens.id_lines(), TextWriter),
        Format("parquet", lambda tokens: tokens.arrays(), ParquetWriter, ".parquet"),
    )
}

_NOT_TEXT = frozenset(
    [
        ".arrow",
        ".bin",
        ".csv",
        ".feather",
        ".h5",
        ".hdf5",
        ".idx",
        ".json",
        ".jsonl",
        ".ndjson",
        ".npy",
        ".npz",
        ".pkl",
        ".pq",
        ".pt",
        ".safetensors",
        ".tar",
        ".tfrecord",
        ".tsv",
        ".zip",
    ]
)


def choose_format(name: str | None, output: str) -> Format:
    suffix = Path(output).suffix.lower()
    if suffix in COMPRESSED_SUFFIXES:
        raise UsageError(
            f"{output}: output is not compressed. "
            "Use - as OUTPUT and pipe it into a compressor, or choose another name."
        )
    if name:
        return FORMATS[name]
    for entry in FORMATS.values():
        if suffix == entry.shard_suffix:
            return entry
    is_folder = output != STANDARD_STREAM and (output.endswith("/") or Path(output).is_dir())
    if is_folder or suffix in _NOT_TEXT:
        raise UsageError(
            f"{output} does not look like a text file. "
            f"Say what to write with --format: {', '.join(FORMATS)}."
        )
    return FORMATS["pieces"]
