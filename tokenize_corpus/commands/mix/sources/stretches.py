"""Divides the sources into stretches, each of which one unit reads from its start to its end."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import xxhash

from tokenize_corpus.commands.mix.sources.boundaries import content_bounds, reframed
from tokenize_corpus.commands.mix.sources.source import Source, SourceFile
from tokenize_corpus.formats.binary import NARROW_IDS
from tokenize_corpus.formats.finished import has_changed, reading
from tokenize_corpus.rows import Array, Rows
from tokenize_corpus.run.orders import Order, UnitRun
from tokenize_corpus.storage.files import Checksum
from tokenize_corpus.storage.mix_record import FrameIds, MixRecord
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.util.errors import InputError, UsageError
from tokenize_corpus.util.remote import changed_while_read

# A mix has about 16 units a stage, unless they would then have fewer tokens than this, or more.
LEAST_UNIT_TOKENS = 1 << 21
_LARGE_UNIT_TOKENS = 1 << 28
_USUAL_UNITS = 16
# Every bucket is read from every stretch's file, so beyond this number the stretches grow.
_MOST_STRETCHES = 4096
# Every id of any tokenizer lies below this number.
WIDE_IDS = 1 << 31


class FileRows(NamedTuple):
    file: SourceFile
    rows: range
    # If a `CheckOrder` has read these rows: the hash of each block that it saw.
    block_hashes: Sequence[int] = ()

    @property
    def key(self) -> tuple[object, range]:
        return self.file.place, self.rows

    @property
    def is_whole(self) -> bool:
        return len(self.rows) == self.file.shard.entry.records

    def share_of(self, count: int) -> int:
        """Return these rows' share of something that the whole file has `count` of."""
        return count * len(self.rows) // (self.file.shard.entry.records or 1)


@dataclass(frozen=True)
class Stretch:
    # The position of its label among the labels.
    source: int
    # The number of its first document: among all those with its label, and among all of the mix.
    first: int
    start: int
    spans: tuple[FileRows, ...]
    # The BOS and EOS that the documents have in the source, and those that they are to get.
    stored_frame: FrameIds
    new_frame: FrameIds | None
    id_bound: int
    keeps_mask: bool = False
    has_conversations: bool = False
    # No document may hold one of these.
    ambiguous_ids: Sequence[int] = ()

    @property
    def name(self) -> str:
        return self.spans[0].file.shard.store.label

    @property
    def frame(self) -> FrameIds:
        return self.new_frame or self.stored_frame

    @property
    def records(self) -> int:
        return sum(len(span.rows) for span in self.spans)

    @property
    def size(self) -> int:
        """About this many stored bytes."""
        return sum(span.share_of(span.file.shard.entry.bytes) for span in self.spans)

    @property
    def identity(self) -> list[object]:
        """Two stretches with the same identity give the same documents."""
        spans = [(file.identity, rows.start, rows.stop) for file, rows, _ in self.spans]
        frames = self.stored_frame, self.new_frame
        ids = self.id_bound, self.ambiguous_ids
        return [self.source, self.first, self.start, frames, ids, self.keeps_mask, spans]

    def lengths(self) -> Iterator[Array]:
        for file, rows, _ in self.spans:
            with reading(file.place):
                for lengths in file.format.reader(file.shard).lengths(rows):
                    yield lengths.astype("int64", copy=False)

    def blocks(self) -> Iterator[Rows]:
        """Yield the documents. Each block that has a hash is checked first, and a file without
        such hashes after its last block, if it is read whole."""
        for span in self.spans:
            file, hashes = span.file, iter(span.block_hashes)
            checksum = Checksum() if span.is_whole and not span.block_hashes else None
            for rows in _blocks_of(span, checksum):
                if span.block_hashes and _hash_of(rows) != next(hashes, None):
                    raise changed_while_read(str(file.place), InputError)
                self._check_ids(file, rows)
                typed, new = retyped(rows, id_type(self.id_bound)), self.new_frame
                typed = typed if self.keeps_mask else typed.with_mask(None)
                yield reframed(typed, self.stored_frame, new) if new else typed
            if checksum:
                _check_file(file, checksum)
            file.refuse_change()

    def with_hashes(self, hashes: Mapping[object, Sequence[int]]) -> "Stretch":
        spans = (span._replace(block_hashes=hashes.get(span.key, ())) for span in self.spans)
        return replace(self, spans=tuple(spans))

    def _check_ids(self, file: SourceFile, rows: Rows) -> None:
        for number in (rows.ids.min(initial=0), rows.ids.max(initial=0)):
            if not 0 <= int(number) < self.id_bound:
                _check_file(file)
                raise InputError(
                    f"{file.place} holds the id {number}, and the tokenizer's go from 0 to "
                    f"{self.id_bound - 1:,}. Name the tokenizer that made it with --model."
                )
        # A chat template puts control tokens into every conversation.
        if self.ambiguous_ids and not self.has_conversations:
            starts, stops = content_bounds(rows, self.stored_frame)
            found = np.flatnonzero(np.isin(rows.ids, self.ambiguous_ids))
            if (found.searchsorted(starts) < found.searchsorted(stops)).any():
                raise UsageError(
                    f"{self.name} has a control token inside a document, which the release that "
                    "made another source spells out as text. So --split and --dedup would not "
                    "know its copies. Tokenize the older sources again."
                )


@dataclass(frozen=True, kw_only=True)
class CheckOrder(Order):
    """Checks a file against its checksum, for later units that will read only some of it.

    Its findings have the hashes of each span's blocks, which tie what those read to this check.
    """

    spans: Sequence[FileRows]

    def identity(self) -> object:
        return [self.spans[0].file.identity, [(s.rows.start, s.rows.stop) for s in self.spans]]

    def do(self, run: UnitRun) -> Receipt:
        checksum, hashes = Checksum(), []
        for span in self.spans:
            hashes.append(list(map(_hash_of, _blocks_of(span, checksum))))
            run.advance(len(hashes) / len(self.spans))
        _check_file(self.spans[0].file, checksum)
        return self.receipt(hashes)


def check_orders(stretches: Iterable[Stretch], *, are_read_whole: bool) -> list[CheckOrder]:
    """If stretches `are_read_whole`, a file that lies within one needs no check of its own."""
    by_file: dict[object, list[FileRows]] = {}
    for span in (span for stretch in stretches for span in stretch.spans):
        if span.file.shard.entry.checksum and not (are_read_whole and span.is_whole):
            by_file.setdefault(span.file.place, []).append(span)
    return [
        CheckOrder(name=f"check-{number}", size=spans[0].file.shard.entry.bytes, spans=spans)
        for number, spans in enumerate(by_file.values())
    ]


def _blocks_of(span: FileRows, checksum: Checksum | None) -> Iterator[Rows]:
    file = span.file
    with reading(file.place):
        yield from file.format.reader(file.shard._replace(checksum=checksum)).rows(span.rows)


def _hash_of(rows: Rows) -> int:
    digest = 0
    for values in (rows.lengths, rows.ids, *([] if rows.mask is None else [rows.mask])):
        digest = xxhash.xxh3_64_intdigest(np.ascontiguousarray(values).data, digest)
    return digest


def retyped(rows: Rows, dtype: Any) -> Rows:
    """The ids must fit `dtype`. If it is as wide as theirs, they then need no copy."""
    if rows.ids.itemsize != np.dtype(dtype).itemsize:
        return rows.astype(dtype)
    return Rows(rows.ids.view(dtype), rows.lengths, rows.mask, rows.columns)


def id_type(id_bound: int) -> np.dtype[Any]:
    """Return the type that ids have within a mix, whatever its sources and its output have."""
    return np.dtype("<u2" if id_bound <= NARROW_IDS else "<u4")


def _check_file(file: SourceFile, start: Checksum | None = None) -> None:
    """Check a file and its index against their checksums. `start` covers bytes already read."""
    store, shard, _ = file.shard
    for entry in shard.all_files() if shard.checksum else ():
        if not store.checksum_of(entry, start if entry is shard else None):
            raise has_changed(store.place_of(entry.name))


def unit_tokens(total: int, most_units: int) -> int:
    """Return about how many of a stage's `total` tokens each of its units should have."""
    usual = min(max(total // _USUAL_UNITS, LEAST_UNIT_TOKENS), _LARGE_UNIT_TOKENS)
    return max(usual, -(-total // most_units))


def stretches_of(sources: Sequence[Source], mix: MixRecord, starts: Sequence[int]) -> list[Stretch]:
    """Return the stretches in the order of the sources. The mix does not depend on their sizes.

    `starts` has the number of each source's first document.
    """
    total = sum(_weight(file) for source in sources for file in source.files)
    target, numbers = unit_tokens(total, _MOST_STRETCHES), {n: i for i, n in enumerate(mix.labels)}
    stretches, counted = [], Counter[str]()
    for source, entry, start in zip(sources, mix.sources, starts, strict=True):
        frame = None if entry.has_conversations else mix.frame
        chat = entry.has_conversations and not mix.settings.train_on, entry.has_conversations
        offset = start - counted[entry.label]
        for spans in _grouped(source.files, target):
            place = numbers[entry.label], counted[entry.label], offset + counted[entry.label]
            stretches.append(
                Stretch(*place, spans, entry.frame, frame, mix.id_bound, *chat, mix.ambiguous_ids)
            )
            counted[entry.label] += stretches[-1].records
    return stretches


def whole_stretch(source: Source) -> Stretch:
    """Return all documents of an output that is only compared with, such as a benchmark."""
    assert source.manifest
    settings, ids = source.manifest.settings, source.manifest.tokenizer.added_tokens
    frame = ids.get(settings.bos_token or ""), ids.get(settings.eos_token or "")
    spans = tuple(FileRows(file, range(file.shard.entry.records)) for file in source.files)
    return Stretch(0, 0, 0, spans, frame, None, WIDE_IDS)


def _grouped(files: Sequence[SourceFile], target: int) -> Iterator[tuple[FileRows, ...]]:
    """Join small files, and cut large ones. Text is not cut, since it has no index."""
    group, weight = list[FileRows](), 0
    for file in files:
        rows = file.shard.entry.records
        cuts = max(min(_weight(file) // target, rows) if file.format.dtype else 1, 1)
        for start, stop in pairwise(rows * cut // cuts for cut in range(cuts + 1)):
            group.append(FileRows(file, range(start, stop)))
            weight += _weight(file) // cuts
            if weight >= target:
                yield tuple(group)
                group, weight = [], 0
    if group:
        yield tuple(group)


def _weight(file: SourceFile) -> int:
    return file.shard.entry.tokens + file.shard.entry.records
