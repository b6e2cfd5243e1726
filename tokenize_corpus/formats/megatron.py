"""Megatron's format: a `.bin` of ids, and an `.idx` in which each row is one document."""

import re
import shlex
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import BinaryIO

from tokenize_corpus.formats.base import CommitFiles, Index, Lengths, TrainerFiles
from tokenize_corpus.formats.binary import NARROW, OFFSET_BYTES, BinaryFormat, running_sums
from tokenize_corpus.rows import ID_WIDTHS, LENGTH_BYTES, Array, offsets_of
from tokenize_corpus.storage.manifest import Manifest
from tokenize_corpus.storage.stores import Store
from tokenize_corpus.util.lazy import np

MAGIC = b"MMIDIDX\0\0"
VERSION = 1
DTYPE_CODES = {"int32": 4, "int64": 5, "uint16": 8, "uint32": 9}

_ONE = (1).to_bytes(LENGTH_BYTES, "little")
_MOST_LISTED = 8
_MOST_BLENDED = 32_766


class TrainerIndex(Index):
    """Megatron's `.idx`, or without its documents, fairseq's."""

    def __init__(self, *, has_documents: bool) -> None:
        self._has_documents = has_documents

    def name_beside(self, data_name: str, *, in_folder: bool) -> str:
        return str(PurePath(data_name).with_suffix(".idx"))

    def content(self, lengths: Lengths, rows: int, dtype: str) -> Iterator[bytes]:
        yield self._header(rows, dtype)
        yield from lengths()
        yield from (sums[:-1].tobytes() for sums in running_sums(lengths(), rows, ID_WIDTHS[dtype]))
        if self._has_documents:  # Each row is a document, so these are the numbers 0 to `rows`.
            yield bytes(OFFSET_BYTES)
            ones = (_ONE * (len(block) // LENGTH_BYTES) for block in lengths())
            yield from (sums[1:].tobytes() for sums in running_sums(ones, rows))

    def bounds(self, file: BinaryIO, rows: int, wanted: range, dtype: str) -> Array:
        lengths_at = len(self._header(rows, dtype))
        offsets_at = lengths_at + rows * LENGTH_BYTES
        file.seek(offsets_at + wanted.start * OFFSET_BYTES)
        start = int.from_bytes(file.read(OFFSET_BYTES), "little") // ID_WIDTHS[dtype]
        file.seek(lengths_at + wanted.start * LENGTH_BYTES)
        lengths = np.frombuffer(file.read(len(wanted) * LENGTH_BYTES), "<i4")
        return start + offsets_of(lengths)

    def row_count(self, size: int) -> int:
        documents = OFFSET_BYTES * self._has_documents
        fixed = len(self._header(0, "int32")) + documents
        return (size - fixed) // (LENGTH_BYTES + OFFSET_BYTES + documents)

    def _header(self, rows: int, dtype: str) -> bytes:
        header = MAGIC + struct.pack("<QBQ", VERSION, DTYPE_CODES[dtype], rows)
        return header + struct.pack("<Q", rows + 1) if self._has_documents else header


_INDEX = TrainerIndex(has_documents=True)


@dataclass(frozen=True, kw_only=True)
class MegatronFormat(BinaryFormat):
    name: str = "megatron"
    dtype: str = "int32"
    dtypes: tuple[str, ...] = (NARROW, "int32", "int64")
    index: Index = _INDEX

    narrow_up_to = 65_499
    is_streamable = False

    def at_commit(self, manifest: Manifest, store: Store) -> CommitFiles:
        """Megatron caches its samples by path, and would cut new data by the old one's lengths."""
        prefixes = (shard.name.removesuffix(".bin") for shard in manifest.files)
        cached = (store.sizes(f"{prefix}/cache") for prefix in prefixes if store.is_disk)
        stale = [n for names in cached for n in names if re.search("Dataset_indices/[^/]+$", n)]
        return CommitFiles(stale=stale)

    def trainer_line(self, files: TrainerFiles) -> str:
        if len(files.shards) > _MOST_BLENDED:
            return f"# Megatron takes {_MOST_BLENDED:,} shards at most. Join them with mix."
        if files.is_split:
            return f"--{files.role}-data-path {_blend(files)}"
        return f"--data-path {_blend(files)} --split 100,0,0"


def _blend(files: TrainerFiles) -> str:
    """Weigh each shard by its size. Without weights, Megatron stops after one epoch."""
    prefixes = [str(path.with_suffix("")) for path in files.paths]
    if len(prefixes) == 1:
        return shlex.quote(prefixes[0])
    # The shell splits the output of a command at spaces, and expands patterns in it.
    is_plain = shlex.quote(str(files.folder)) == str(files.folder)
    if len(prefixes) > _MOST_LISTED and files.manifest.is_sharded and is_plain:
        return f"$(stat -c '%s %n' {files.folder}/part-*.bin | sed 's/.bin$//')"
    weighted = zip(files.shards, prefixes, strict=True)
    return " ".join(f"{shard.bytes} {shlex.quote(prefix)}" for shard, prefix in weighted)
