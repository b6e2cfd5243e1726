"""The table of output formats, and the choice among them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from tokenize_corpus.core.compression import Compression, split_compression
from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.paths import STANDARD_STREAM
from tokenize_corpus.core.tokens import Tokens
from tokenize_corpus.sinks.files import OutputFile
from tokenize_corpus.sinks.parquet import ParquetWriter, read_arrays
from tokenize_corpus.sinks.rows import Rows, rows_of_arrays
from tokenize_corpus.sinks.text import TextWriter, read_lines, rows_of_lines


class Writer(Protocol):
    def write(self, rendered: Any) -> None: ...

    def finish(self) -> None: ...


@dataclass(frozen=True)
class Format:
    name: str
    # Runs in a worker; its result goes to the writer, in the parent.
    render: Callable[[Tokens], Any]
    writer: Callable[[OutputFile], Writer]
    # Gives a file back as blocks like those of `render`, which `rows` takes apart.
    read: Callable[[Path], Iterator[Any]]
    rows: Callable[[Any], Rows]
    # None for a format that is always one file.
    shard_suffix: str | None = None
    # Whether a writer can go on with a file that was cut off between two writes.
    appendable: bool = True
    compression: Compression | None = None

    def compressed(self, compression: Compression) -> "Format":
        return replace(
            self,
            render=lambda tokens: compression.compress(self.render(tokens)),
            writer=partial(TextWriter, compression=compression),
            read=partial(read_lines, compression=compression),
            compression=compression,
        )


FORMATS = {
    entry.name: entry
    for entry in (
        Format(
            "pieces", lambda tokens: tokens.piece_lines(), TextWriter, read_lines, rows_of_lines
        ),
        Format("ids", lambda tokens: tokens.id_lines(), TextWriter, read_lines, rows_of_lines),
        Format(
            "parquet",
            lambda tokens: tokens.arrays(),
            ParquetWriter,
            read_arrays,
            rows_of_arrays,
            ".parquet",
            appendable=False,
        ),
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


def choose_format(name: str | None, output: str, *, per_file: bool) -> Format:
    if per_file:
        return FORMATS[name or "pieces"]
    bare, compression = split_compression(output)
    chosen = FORMATS[name] if name else _format_by_name(output, bare.suffix.lower())
    if compression and chosen.shard_suffix:
        raise UsageError(
            f"{output}: only text is compressed as a whole, and {chosen.name} is not. "
            "Choose another name."
        )
    return chosen.compressed(compression) if compression else chosen


def _format_by_name(output: str, suffix: str) -> Format:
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
