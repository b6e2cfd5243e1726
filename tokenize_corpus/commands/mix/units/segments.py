"""A split's documents, in their final order, are a row of segments whose sizes are known."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tokenize_corpus.commands.mix.documents import Documents, id_type, joined
from tokenize_corpus.commands.mix.planning.selection import Selection
from tokenize_corpus.commands.mix.units.buckets import (
    BucketFile,
    BucketWriter,
    DamagedSliceError,
    bucket_numbers,
)
from tokenize_corpus.run.orders import DamagedScratchError
from tokenize_corpus.storage.files import OutputFile, using_scratch, writing
from tokenize_corpus.storage.staging import Staging

# Sorting takes twice this. A larger bucket is first divided again, in a temporary file.
MOST_SORTED_AT_ONCE = 128 << 20
_FILES_AT_ONCE = 16


class Segment(Protocol):
    @property
    def tokens(self) -> int: ...

    def documents(self, staging: Staging) -> Iterator[Documents]: ...


@dataclass(frozen=True)
class Pass:
    """Without a shuffle, a segment is one pass over a stretch, and needs no scratch file."""

    selection: Selection
    split: int
    repeat: int
    tokens: int

    def documents(self, staging: Staging) -> Iterator[Documents]:
        return self.selection.in_order(self.split, self.repeat)


@dataclass(frozen=True)
class Bucket:
    """With a shuffle, a segment is one bucket from all the scattered files, sorted by key."""

    files: Sequence[BucketFile]
    # Its number in those files, and how many buckets its split has.
    number: int
    of_split: int
    id_bound: int
    tokens: int
    memory: int

    def documents(self, staging: Staging) -> Iterator[Documents]:
        try:
            if self.memory <= MOST_SORTED_AT_ONCE:
                yield from _sorted(list(self._slices(staging)))
            else:
                yield from self._sorted_in_parts(staging)
        except (DamagedSliceError, OSError) as error:
            raise DamagedScratchError(
                f"a scratch file of {staging.store.label} is damaged, or cannot be read. "
                "Run again without --task, which makes it again."
            ) from error

    def _slices(self, staging: Staging) -> Iterator[Documents]:
        def slices_in(file: BucketFile) -> list[Documents]:
            with staging.store.open(file.name) as opened:
                return file.read(opened, self.number, id_type(self.id_bound))

        for first in range(0, len(self.files), _FILES_AT_ONCE):
            for slices in staging.store.each(slices_in, self.files[first : first + _FILES_AT_ONCE]):
                yield from slices

    def _sorted_in_parts(self, staging: Staging) -> Iterator[Documents]:
        count, place = (
            2 * -(-self.memory // MOST_SORTED_AT_ONCE),
            staging.store.place_of(staging.folder),
        )
        folder = place if isinstance(place, Path) else None
        label = f"a temporary file in {folder or tempfile.gettempdir()}"
        with writing(label) if folder else using_scratch():
            scratch = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        with scratch, OutputFile("", label, os.dup(scratch.fileno())) as file:
            writer = BucketWriter(file, count)
            for documents in self._slices(staging):
                keys = documents.headers["key"]
                writer.add(documents, bucket_numbers(keys, self.of_split * count) % count)
            divided, _ = writer.finish()
            for part in range(count):
                yield from _sorted(divided.read(scratch, part, id_type(self.id_bound)))


def _sorted(slices: list[Documents]) -> Iterator[Documents]:
    """Empty `slices` on the way, so that there are never three copies of them."""
    if slices:
        documents = joined(slices)
        slices.clear()
        documents = documents.take(documents.headers["key"].argsort(kind="stable"))
        yield documents
