"""Reads an input from its start, as blocks of bytes."""

import codecs
import os
import select
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from tokenize_corpus.inputs.batches import ByteBlock, ByteBlocks
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.inputs.readers.syntax import Syntax
from tokenize_corpus.inputs.signatures import HEAD_SIZE, LFS_POINTER, ONLY_A_POINTER
from tokenize_corpus.options.inputs import UTF8
from tokenize_corpus.util.compression import DamagedArchiveError
from tokenize_corpus.util.errors import InputError, unreadable
from tokenize_corpus.util.records import marked_utf8
from tokenize_corpus.util.stored_files import StoredFile

_READ_SIZE = 1 << 20
# Compressed data is read in smaller blocks, so that progress is known closely.
_PACKED_READ_SIZE = 1 << 18
_GLANCE_SIZE = 1 << 15
_READ_AHEAD = 8 << 20
_PATIENCE_MS = 50

_MARK_UNDECODABLE = "tokenize_corpus.mark"
codecs.register_error(_MARK_UNDECODABLE, lambda error: ("\udcfe", getattr(error, "end", 0)))


class DamagedInputError(InputError):
    """An input cannot be unpacked."""


def read_blocks(source: Input) -> ByteBlocks:
    """Yield the decompressed content of a file or a pipe."""
    stored = 0

    def raw() -> Iterator[bytes]:
        nonlocal stored
        size = _PACKED_READ_SIZE if source.compression else _READ_SIZE
        for data in _file_blocks(source.file, size) if source.file else source.stream:
            stored += len(data)
            yield data

    try:
        for data in source.compression.decompress(raw()) if source.compression else raw():
            yield ByteBlock(data, stored)
    except OSError as error:
        raise unreadable(source.name, error) from error
    except DamagedArchiveError as error:
        raise damaged(source, f"{source.name}: {error}") from error


def damaged(source: Input, problem: str) -> InputError:
    """Return the error for a file that cannot be unpacked. Often it was never downloaded."""
    if source.file and source.file.size < _GLANCE_SIZE:
        with suppress(OSError), source.file.open() as file:
            if LFS_POINTER.match(file.read()):
                return DamagedInputError(f"{source.name}: {'. '.join(ONLY_A_POINTER)}.")
    return DamagedInputError(f"cannot read {problem}. Get a whole copy of it.")


def first_bytes(source: Input, size: int = _GLANCE_SIZE) -> bytes:
    """Return the start of a file's content. It is empty for a stream, or if reading fails."""
    head = bytearray()
    if source.file:
        with (
            suppress(OSError, DamagedArchiveError),
            source.file.open(min(size, _READ_AHEAD)) as file,
        ):
            raw = iter(partial(file.read, _GLANCE_SIZE), b"")
            for data in source.compression.decompress(raw) if source.compression else raw:
                head += data
                if len(head) >= size:
                    break
    return bytes(head[:size])


def first_text(source: Input, encoding: str, size: int = _GLANCE_SIZE) -> str:
    """Return `first_bytes` as text, with no byte order mark."""
    return first_bytes(source, size).decode(encoding, "replace").removeprefix("\ufeff")


def _file_blocks(file: StoredFile, size: int) -> Iterator[bytes]:
    with file.open(_READ_AHEAD) as opened:
        for number, data in enumerate(iter(partial(opened.read, size), b""), 1):
            if number * size % _READ_AHEAD == 0:
                file.check_unchanged(opened)
            yield data
        file.check_unchanged(opened)


def piped_bytes(target: str | int) -> Iterator[bytes]:
    """Read the pipe at a path or a descriptor, which is not opened until it is first read."""
    with open(target, "rb", buffering=0, closefd=not isinstance(target, int)) as stream:
        poller = select.poll()
        poller.register(stream, select.POLLIN)
        while True:
            # Give way, so that a slow producer does not keep us from noticing a failure.
            if not poller.poll(_PATIENCE_MS):
                yield b""
            elif data := os.read(stream.fileno(), _READ_SIZE):
                yield data
            else:
                return


def as_utf8(blocks: Iterable[ByteBlock], source: Input, syntax: Syntax) -> ByteBlocks:
    """Convert the blocks to UTF-8, and refuse what is evidently not text in their encoding."""
    encoding = syntax.options.encoding
    decoder = codecs.getincrementaldecoder(encoding)(_MARK_UNDECODABLE)
    head = b""
    stored = 0
    try:
        for data, stored in blocks:
            if len(head) < HEAD_SIZE:
                head += data[:HEAD_SIZE]
                syntax.check_signature(head)
            yield ByteBlock(data if encoding == UTF8 else marked_utf8(decoder.decode(data)), stored)
        yield ByteBlock(marked_utf8(decoder.decode(b"", final=True)), stored)
    except UnicodeError as error:
        raise InputError(f"cannot read {source.name}: {error}. Check --encoding.") from error
