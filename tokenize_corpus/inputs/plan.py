"""Cuts the inputs into chunks, and says which shard each belongs to.

The inputs' stored bytes, end to end, are divided into windows of one shard's size. A plain file is
cut where a window ends. What has to be unpacked stays in the window that it starts in, and a
window rolls over into a new shard each time that it has given a shard's size of text. So the
windows are known before anything is read, and nothing depends on the chunk size.
"""

import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

from tokenize_corpus.inputs.batches import ByteBlocks
from tokenize_corpus.inputs.blocks import DamagedInputError, as_utf8, read_blocks
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.read_ahead import unpacked_ahead
from tokenize_corpus.inputs.readers.base import Input, Segment, total_size
from tokenize_corpus.inputs.readers.strings import Values
from tokenize_corpus.inputs.readers.syntax import LOOKAHEAD, RECORD_SLACK
from tokenize_corpus.inputs.signatures import HEAD_SIZE
from tokenize_corpus.inputs.spans import CarriedSpan, DamagedSpan, FailedSpan, FileSpan, Span
from tokenize_corpus.options.inputs import UTF8
from tokenize_corpus.util.errors import InputError, RecordError
from tokenize_corpus.util.records import Cursor
from tokenize_corpus.util.stored_files import StoredFile

_HUGE_RECORD = 1 << 20


@dataclass(frozen=True)
class Chunk:
    span: Span
    # Chunks with the same value share a shard. The values rise, and skip.
    shard: int
    offset: int
    end: Cursor
    # This many of its input's stored bytes are done once this chunk is.
    stored: int


@dataclass(frozen=True)
class Plan:
    inputs: Sequence[Input]
    options: ReadOptions
    chunk_size: int
    shard_size: int | None = None
    # Whether each input is a shard of its own.
    per_input: bool = False
    # For a unit's plan: where its inputs start among all, and the windows that it does.
    origin: int = 0
    windows: range | None = None

    @property
    def start(self) -> Cursor:
        if not self.windows or not self.shard_size:
            return Cursor(offset=self.origin, window_offset=self.origin)
        place = self.windows.start * self.shard_size
        skipped = self.bytes_before if self.inputs[0].format.is_text else 0
        return Cursor(start=skipped, offset=place, window=self.windows.start, window_offset=place)

    @property
    def bytes_before(self) -> int:
        """The stored bytes of its first input that lie before its window."""
        place = self.windows.start * self.shard_size if self.windows and self.shard_size else 0
        return max(place - self.origin, 0)

    def chunks(self, start: Cursor, threads: int) -> Generator[Chunk | None, None, None]:
        """Yield the chunks from `start` on, and None while a stream keeps us waiting.

        Up to `threads` compressed files or row groups are unpacked ahead. A failure to read
        becomes the last chunk, so that the work before it is kept.
        """
        cutter = _Cutter(self, start)
        segments = self._segments(start)
        with closing(unpacked_ahead(segments, threads) if threads else segments) as ready:
            for segment in ready:
                cutter.enter(segment, self.input_starts[segment.input_index])
                try:
                    for chunk in self._cut(segment, cutter):
                        if chunk and self.windows and chunk.end.window not in self.windows:
                            return
                        yield chunk
                except (InputError, RecordError) as error:
                    if isinstance(error, DamagedInputError) and not segment.syntax.has_cuts:
                        span = DamagedSpan(segment.syntax)
                        yield cutter.take(span, 0, segment.stored_end, last=True)
                        continue
                    yield cutter.take(FailedSpan(error), 0, 0)
                    return

    def lines_before(self) -> int:
        """Count the lines of its first input that lie before its window."""
        first = next(self._segments(self.start), None)
        if not first or first.input_index:
            return 0
        if isinstance(first.content, StoredFile):
            place = self.start.start
            return FileSpan(first.syntax, first.content, place, place).lines_before()
        return first.rows_before

    @cached_property
    def input_starts(self) -> list[int]:
        return list(itertools.accumulate((s.size for s in self.inputs), initial=self.origin))

    def _segments(self, start: Cursor) -> Generator[Segment]:
        segments = itertools.chain.from_iterable(
            self._segments_of(index, start.segment if index == start.input else 0)
            for index in range(start.input, len(self.inputs))
        )
        for segment in segments:
            if start.finished and (segment.input_index, segment.number) == start[:2]:
                continue
            if self.windows and self.shard_size:
                place = self.input_starts[segment.input_index] + segment.stored_start
                if place // self.shard_size >= self.windows.stop:
                    return
                has_ranges = isinstance(segment.content, StoredFile | InputError)
                if place // self.shard_size < self.windows.start and not has_ranges:
                    continue
            yield segment

    def _segments_of(self, index: int, first: int) -> Iterator[Segment]:
        source = self.inputs[index]
        if source.format.segments:
            segments = source.format.segments(source, self.options, first)
            yield from (replace(segment, input_index=index) for segment in segments)
        elif source.format.syntax:
            content = _ranged_file(source, self.options) or read_blocks(source)
            syntax, packed = (
                source.format.syntax(self.options),
                bool(source.size and source.compression),
            )
            yield Segment(syntax, content, packed, stored_end=source.size, input_index=index)

    def _cut(self, segment: Segment, cutter: "_Cutter") -> Iterator[Chunk | None]:
        content = segment.content
        if isinstance(content, InputError):
            raise content
        if isinstance(content, StoredFile):
            return _ranges(segment, content, cutter)
        source = self.inputs[segment.input_index]
        if source.format.is_text:
            content = as_utf8(content, source, segment.syntax)
        segment.syntax, content = segment.syntax.opened(source.name, content)
        return _carried(segment, content, cutter)


def _ranged_file(source: Input, options: ReadOptions) -> StoredFile | None:
    """Return the input's file, if workers can read byte ranges of it themselves."""
    syntax, is_plain = source.format.syntax, not source.compression and options.encoding == UTF8
    return source.file if syntax and is_plain and syntax(options).has_ranges else None


class _Cutter:
    def __init__(self, plan: Plan, cursor: Cursor) -> None:
        self._chunk_size = plan.chunk_size
        self._shard_size = plan.shard_size or 1 << 62
        self._per_input = plan.per_input
        self._input_start = 0
        self.cursor = cursor

    def enter(self, segment: Segment, input_start: int) -> None:
        self._input_start = input_start
        if (segment.input_index, segment.number) != self.cursor[:2]:
            self.cursor = self.cursor._replace(
                input=segment.input_index, segment=segment.number, start=0, finished=False
            )
            self.reach(segment.stored_start)

    def reach(self, stored: int) -> int:
        """Move to the window of this place in the input, and return how much of it is left."""
        window, used = divmod(self._input_start + stored, self._shard_size)
        if window != self.cursor.window:
            self.cursor = self.cursor._replace(window=window, window_offset=self.cursor.offset)
        return self._shard_size - used

    def room(self) -> int:
        """Return the bytes up to the next chunk end, which a pipe or a resumed run cannot move."""
        in_chunk = self.cursor.start % self._chunk_size
        return min(self._chunk_size - in_chunk, self._shard_size - self._in_shard())

    def take(self, span: Span, size: int, stored: int, *, last: bool = False) -> Chunk:
        before = self.cursor
        shard = before.input if self._per_input else before.offset - self._in_shard()
        self.cursor = before._replace(
            start=before.start + size, offset=before.offset + size, finished=last
        )
        return Chunk(span, shard, before.offset, self.cursor, stored)

    def _in_shard(self) -> int:
        return (self.cursor.offset - self.cursor.window_offset) % self._shard_size


def _ranges(segment: Segment, file: StoredFile, cutter: _Cutter) -> Iterator[Chunk]:
    while not cutter.cursor.finished:
        start, end = cutter.cursor.start, file.size
        if segment.syntax.has_cuts:
            left_in_window = cutter.reach(start)
            end = min(end, start + cutter.room(), start + left_in_window)
        span = FileSpan(segment.syntax, file, start, end)
        yield cutter.take(span, end - start, end, last=end == file.size)


def _carried(segment: Segment, blocks: ByteBlocks, cutter: _Cutter) -> Iterator[Chunk | None]:
    syntax = segment.syntax
    too_long = syntax.options.max_record_size + RECORD_SLACK
    waiting = bytearray()
    done_earlier = cutter.cursor.start
    searched = stored = 0

    def take(size: int, *, cut_short: bool = False, last: bool = False) -> Chunk:
        opens_text = not cutter.cursor.start and not isinstance(syntax, Values)
        with memoryview(waiting) as view:
            head = bytes(view[:HEAD_SIZE]) if opens_text else None
            span = CarriedSpan(syntax, bytes(view[:size]), head, cut_short)
        del waiting[:size]
        # Of the bytes read, those that are still waiting are not done.
        done = stored if segment.packed else max(stored - len(waiting), 0)
        return cutter.take(span, size, max(done, segment.stored_end) if last else done, last=last)

    def whole_chunks() -> Iterator[Chunk]:
        nonlocal searched
        while cut := syntax.cut_after(waiting, max(searched, cutter.room() - 1)):
            yield take(cut)
            searched = 0
        searched = max(len(waiting) - LOOKAHEAD, 0)

    for data, stored in blocks:  # noqa: B007 (`take` uses it)
        waiting += memoryview(data)[done_earlier:]
        done_earlier = max(done_earlier - len(data), 0)
        # A table is searched from its last cut, so in a huge cell each search waits for twice more.
        is_in_huge_record = searched > cutter.room() + _HUGE_RECORD
        if not is_in_huge_record or len(waiting) > min(2 * searched, too_long):
            yield from whole_chunks()
        latest_start = cutter.room() if syntax.has_cuts else 0
        if len(waiting) > latest_start + too_long:
            yield take(latest_start + min(HEAD_SIZE, too_long), cut_short=True)
            return
        if not data:
            yield None
    yield from whole_chunks()
    yield take(len(waiting), last=True)


@dataclass(frozen=True)
class Unit:
    """A unit gives one shard, none if no record starts in it, or several if it unpacks to more."""

    number: int
    # Its plan has only the inputs that it touches. This is the first one's place among all.
    first_input: int
    plan: Plan
    # The stored bytes that it covers. They are not known if an input is a stream.
    size: int | None


def units_of(plan: Plan) -> list[Unit]:
    """Return a unit for each window, or for each input.

    A plan with one output file, or with a stream among its inputs, is a single unit.
    """
    total = total_size(plan.inputs)
    if total is None or not (plan.shard_size or plan.per_input):
        return [Unit(0, 0, plan, total)]
    starts = plan.input_starts
    stretches = (
        (window, index, size)
        for index, source in enumerate(plan.inputs)
        for window, size in _stretches(source, index, starts[index], plan)
    )
    units: list[Unit] = []
    for window, group in itertools.groupby(stretches, lambda each: each[0]):
        _, indexes, sizes = zip(*group, strict=True)
        inputs, origin = plan.inputs[indexes[0] : indexes[-1] + 1], starts[indexes[0]]
        windows = range(window, window + 1) if plan.shard_size else None
        part = replace(plan, inputs=inputs, origin=origin, windows=windows)
        units.append(Unit(len(units), indexes[0], part, sum(sizes)))
    return units


def _stretches(source: Input, index: int, start: int, plan: Plan) -> Iterator[tuple[int, int]]:
    """Yield each window in which a record of `source` may start, with its bytes in that window."""
    end, width, form = start + source.size, plan.shard_size, source.format
    has_cuts = form.syntax and form.syntax(plan.options).has_cuts
    is_divisible = form.has_row_groups or (has_cuts and _ranged_file(source, plan.options))
    if not width or start == end or not is_divisible:
        yield start // width if width else index, end - start
        return
    for window in range(start // width, (end - 1) // width + 1):
        yield window, min(end, (window + 1) * width) - max(start, window * width)
