"""From what the user named to checked inputs, and on to the chunks of a run."""

import itertools
import os
import stat
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from tokenize_corpus.core.errors import InputError, UsageError
from tokenize_corpus.core.paths import (
    COMPRESSED_SUFFIXES,
    STANDARD_STREAM,
    StrPath,
    names_descriptor,
)
from tokenize_corpus.sources.chunks import Cutter, Span, unreadable
from tokenize_corpus.sources.readers import FileInput, Input, StreamInput, TextsInput

Inputs = StrPath | Iterable[StrPath] | Sequence[StrPath | Iterable[str]]

# Read as lines of text, these would give tokens that look fine and are not.
_NOT_PLAIN_TEXT = COMPRESSED_SUFFIXES | {".json", ".jsonl", ".ndjson", ".parquet"}


@dataclass(frozen=True)
class Chunk:
    input_index: int
    # Chunks with the same value share a shard. A long record makes it skip values.
    shard: int
    span: Span


def find_inputs(inputs: Inputs) -> list[Input]:
    """A list or tuple holds several inputs; any other iterable of strings is one, of texts."""
    named = inputs if isinstance(inputs, list | tuple) else [inputs]
    if not named:
        raise UsageError("no input was given. Name at least one file.")
    return [found for item in named for found in _find(item)]


def plan_chunks(inputs: Sequence[Input], cutter: Cutter) -> Iterator[Chunk | None]:
    """Every chunk in order, with None while a stream keeps us waiting."""
    offset = 0
    for index, source in enumerate(inputs):
        for span in source.spans(offset, cutter):
            if span is None:
                yield None
            else:
                yield Chunk(index, cutter.shard_at(offset), span)
                offset += span.size


def total_size(inputs: Sequence[Input]) -> int | None:
    sizes = [source.size for source in inputs if source.size is not None]
    return sum(sizes) if len(sizes) == len(inputs) else None


def _find(item: object) -> list[Input]:
    if isinstance(item, str | os.PathLike):
        return [_find_path(os.fspath(item))]
    if isinstance(item, Set | bytes) or not isinstance(item, Iterable):
        raise UsageError(
            f"an input cannot be of type {type(item).__name__}. "
            "Pass a path, a list of paths, or an ordered iterable of strings."
        )
    rest = iter(item)
    first = list(itertools.islice(rest, 1))
    if first and isinstance(first[0], os.PathLike):
        return find_inputs([*first, *rest])
    return [TextsInput(itertools.chain(first, rest))]


def _find_path(name: str) -> Input:
    path = Path(name)
    try:
        if name == STANDARD_STREAM:
            return StreamInput("standard input", 0)
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"{name} is a folder. Name the files in it, as in {path}/*.txt.")
        if not stat.S_ISREG(status.st_mode) or names_descriptor(path):
            return StreamInput(name, name)
        if path.suffix.lower() in _NOT_PLAIN_TEXT:
            raise InputError(
                f"{name}: only plain text is read, not {path.suffix} files. "
                "Pipe the text in, one record a line, with - as INPUT."
            )
        with path.open("rb") as file:
            # Some file systems, /proc among them, give no size for files that have content.
            sized = status.st_size > 0 or not file.read(1)
        return FileInput(name, status) if sized else StreamInput(name, name)
    except (OSError, ValueError) as error:
        failure = unreadable(name, error)
        # Only Python callers see a note.
        failure.add_note("A list holds paths. To tokenize the strings in it, pass iter(texts).")
        raise failure from error
