"""Megatron files that another tool wrote. Nothing in their indexes is believed unchecked."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import xxhash

from tokenize_corpus.formats.base import Format, StoredShard
from tokenize_corpus.formats.finished import reading
from tokenize_corpus.formats.megatron import DTYPE_CODES, MAGIC, VERSION, TrainerIndex
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.rows import ID_WIDTHS, Array, offsets_of
from tokenize_corpus.storage.manifest import FileEntry, ShardEntry
from tokenize_corpus.storage.stores import Store
from tokenize_corpus.util.errors import InputError

# The magic, the version, the ids' type, the number of sequences, and one more than of documents.
_HEADER = struct.Struct(f"<{len(MAGIC)}sQBQQ")
_LONGEST_DOCUMENT = 2**31 - 1
_FINGERPRINTED = 1 << 14


class _ForeignIndex(TrainerIndex):
    """Its rows are documents, each of which may be several sequences, such as sentences."""

    def __init__(self, place: str, sequences: int, data_size: int) -> None:
        super().__init__(has_documents=True)
        self.place = place
        self.sequences = sequences
        self.data_size = data_size

    def bounds(self, file: BinaryIO, rows: int, wanted: range, dtype: str) -> Array:
        def read(offset: int, kind: str, first: int, count: int) -> Array:
            width = np.dtype(kind).itemsize
            file.seek(_HEADER.size + offset + first * width)
            return np.frombuffer(file.read(count * width), kind, count)

        total, width = self.sequences, ID_WIDTHS[dtype]
        firsts = read(12 * total, "<i8", wanted.start, len(wanted) + 1)
        first, end = int(firsts[0]), int(firsts[-1])
        if (firsts[1:] < firsts[:-1]).any() or first < 0 or end > total:
            raise _unsound(self.place, "its documents are out of order, or beyond its sequences")
        if (first and not wanted.start) or (end != total and wanted.stop == rows):
            raise _unsound(self.place, "some of its sequences are in no document")
        lengths = read(0, "<i4", first, end - first)
        # The next sequence, or the file's end, shows where the last one must stop.
        offsets = read(4 * total, "<i8", first, min(end + 1, total) - first)
        offsets = np.append(offsets, self.data_size)[: end - first + 1]
        start = int(offsets[0]) if first else 0
        if (lengths < 0).any():
            raise _unsound(self.place, "a sequence has a negative length")
        is_inside = 0 <= start <= offsets[-1] <= self.data_size and not start % width
        if not is_inside or (offsets != start + offsets_of(lengths) * width).any():
            raise _unsound(self.place, "its sequences do not lie back to back in the .bin file")
        bounds: Array = offsets[firsts - first] // width
        if np.diff(bounds).max() > _LONGEST_DOCUMENT:
            raise _unsound(self.place, f"a document has over {_LONGEST_DOCUMENT:,} tokens")
        return bounds


def sampled_content(shards: Sequence[StoredShard]) -> list[tuple[str, int, str]]:
    """Return each file's name and size, and a hash of its first and last bytes."""
    store = shards[0].store

    def ends_of(entry: FileEntry) -> tuple[str, int, str]:
        with reading(store.place_of(entry.name)), store.open(entry.name) as file:
            ends = file.read(_FINGERPRINTED)
            file.seek(max(entry.bytes - _FINGERPRINTED, 0))
            ends += file.read(_FINGERPRINTED)
        return entry.name, entry.bytes, xxhash.xxh3_64_hexdigest(ends)

    entries = [entry for shard in shards for entry in shard.entry.all_files()]
    return store.each(ends_of, entries)


def foreign_shard(store: Store, prefix: str) -> tuple[StoredShard, Format]:
    """Check the index's header and size. The rest of it is checked as it is read."""
    data, index = (_entry_of(store, prefix + suffix) for suffix in (".bin", ".idx"))
    place = str(store.place_of(index.name))
    with reading(place), store.open(index.name) as file:
        header = file.read(_HEADER.size).ljust(_HEADER.size, b"\0")
    magic, version, code, sequences, bounds = _HEADER.unpack(header)
    if (magic, version) != (MAGIC, VERSION):
        raise _unsound(place, "it does not start as one")
    if not (dtype := next((name for name in DTYPE_CODES if DTYPE_CODES[name] == code), None)):
        raise _unsound(place, f"its ids have type {code}, and not one of {', '.join(DTYPE_CODES)}")
    if index.bytes != (size := _HEADER.size + 12 * sequences + 8 * bounds):
        raise _unsound(place, f"it has {index.bytes:,} bytes, and its header calls for {size:,}")
    if bounds < 2 and (sequences or data.bytes):
        raise _unsound(place, "it lists no documents")
    checked = _ForeignIndex(place, sequences, data.bytes)
    tokens = data.bytes // ID_WIDTHS[dtype]
    entry = ShardEntry(data.name, data.bytes, "", max(bounds - 1, 0), tokens, 0, index)
    return StoredShard(store, entry), replace(FORMATS["megatron"], dtype=dtype, index=checked)


def _entry_of(store: Store, name: str) -> FileEntry:
    if not (stamp := store.stamp(name)):
        raise InputError(
            f"{store.place_of(name)} is missing. Megatron's files come in pairs of a .bin and "
            "an .idx; copy both."
        )
    return FileEntry(name, stamp.size, "")


def _unsound(place: str, problem: str) -> InputError:
    return InputError(
        f"{place} is not a sound Megatron index: {problem}. "
        "Check that it is whole, and belongs to the .bin file beside it."
    )
