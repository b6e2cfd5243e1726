"""The unit that writes some of a split's shards, from the segments that reach into them.

A segment is a bucket, or without a shuffle, a pass over a stretch. A shuffled split is its
documents sorted by key, so the way in which the work is divided changes no byte of the output.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from tokenize_corpus.commands.mix.best_fit import best_fit_fields, is_padded, pack_best_fit
from tokenize_corpus.commands.mix.buckets import MOST_BUCKETS, Bucket
from tokenize_corpus.commands.mix.origins import origin_entries, with_padding
from tokenize_corpus.commands.mix.plan import PlannedSplit
from tokenize_corpus.commands.mix.scatter import Pass
from tokenize_corpus.commands.mix.sources.stretches import retyped, unit_tokens
from tokenize_corpus.formats.packing import packing_of, shard_writer
from tokenize_corpus.formats.shards import Files, ShardWriter
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.options.base import to_builtins
from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.options.settings import Settings
from tokenize_corpus.rows import Array, Counts, Rows, offsets_of
from tokenize_corpus.run.executors.pools import chained
from tokenize_corpus.run.orders import Order, UnitRun
from tokenize_corpus.storage.manifest import PackingCounts, TokenizerEntry
from tokenize_corpus.storage.receipts import InputTally, Receipt, Written
from tokenize_corpus.util.records import Cursor

# A shard is written in windows: the documents that start in one range of tokens. Best-fit packs
# each window by itself, so these numbers shape its rows, and must stay as they are.
_LEAST_WINDOW = 1 << 21
_LARGEST_WINDOW = 1 << 24
_ROWS_PER_WINDOW = 512
# A worker of a team has so many tokens ready before it waits for its turn to hand them over.
_TOKENS_AHEAD = 1 << 23
# A bucket on the border of two units is read by both, so each unit should have several.
BUCKETS_PER_UNIT = 4


@dataclass(frozen=True)
class ShardRecipe:
    """How the documents of a mix become shards."""

    writing: Settings
    tokenizer: TokenizerEntry
    settings: MixSettings
    libraries: dict[str, str | None]
    # The number of each source's first document, or -1 if it has none.
    starts: Sequence[int]
    # The type of the codes in origins. A mix of release 0.1.0 that is made again has no origins.
    origin_type: str | None

    @property
    def is_best_fit(self) -> bool:
        return self.settings.pack_mode == "best-fit"

    @property
    def window_tokens(self) -> int:
        row = self.writing.pack if self.writing.pack and self.is_best_fit else 0
        return min(max(_ROWS_PER_WINDOW * row, _LEAST_WINDOW), _LARGEST_WINDOW)

    def writer(self, files: Files, workers: int = 1) -> ShardWriter:
        return shard_writer(
            files,
            format_of(self.writing),
            None if self.is_best_fit else packing_of(self.writing, self.tokenizer),
            keep_empty=not self.settings.shard_tokens,
            further_fields=partial(best_fit_fields, self.writing) if self.is_best_fit else None,
            workers=workers,
        )


class _Window(NamedTuple):
    """A window's rows, ready for the writer."""

    number: int
    shard: int
    rendered: Any
    origins: bytes
    counts: Counts
    # Its documents before packing, by the input that they came from.
    by_input: dict[int, Counts]
    short_rows: int


@dataclass(frozen=True, kw_only=True)
class GatherOrder(Order):
    """A checkpoint's cursor has the number of the next window."""

    uses_team = True

    recipe: ShardRecipe
    split: PlannedSplit
    shards: range
    segments: Sequence[Bucket | Pass]
    # The tokens of the split that come before the first of those segments.
    first_position: int
    # It stands for the documents in all the segments of the split.
    content_digest: str

    def identity(self) -> object:
        recipe, shards = to_builtins(self.recipe), [self.shards.start, self.shards.stop]
        return [recipe, self.split, shards, self.content_digest]

    def size_done(self, checkpoints: Sequence[Receipt]) -> int:
        return self._size_before(checkpoints[-1].cursor.window)

    def do(self, run: UnitRun) -> Receipt:
        last = run.kept[-1] if run.kept else Receipt(False, self.digest)
        inputs, next_window = defaultdict(InputTally, last.inputs), last.cursor.window
        writer = self.recipe.writer(run.files, run.workers)
        padding = last.written.packing or PackingCounts()

        def count(window: _Window) -> dict[str, Any]:
            nonlocal next_window
            next_window = window.number + 1
            writer.write_origins(window.shard, window.origins)
            for position, counts in window.by_input.items():
                inputs[position].counts += counts
            padding.short_rows += window.short_rows
            padding.padding_tokens += window.counts.tokens
            padding.padding_tokens -= sum(counts.tokens for counts in window.by_input.values())
            return {"done": self._size_before(next_window)}

        def receipt_of(written: Written, is_done: bool) -> Receipt:
            if self.recipe.is_best_fit:
                written.packing = padding
            return Receipt(is_done, self.digest, written, Cursor(window=next_window), dict(inputs))

        ahead = max(_TOKENS_AHEAD // self.recipe.window_tokens, 1)
        tasks = self._tasks(next_window, run.workers)
        windows = chained(self._rendered, tasks, run.workers, ahead)
        return run.write_shards(writer, windows, count, receipt_of)

    @cached_property
    def windows(self) -> list[tuple[int, int]]:
        """The shard of each window, and the position in the split at which it starts."""
        windows = []
        for shard in self.shards:
            start, stop = self.split.shard_start(shard), self.split.shard_start(shard + 1)
            count = -((start - stop) // self.recipe.window_tokens)
            windows += [(shard, start + (stop - start) * n // count) for n in range(count)]
        return windows

    def _size_before(self, window: int) -> int:
        return (self.size or 0) * window // (len(self.windows) or 1)

    def _tasks(self, first: int, workers: int) -> list[range]:
        """Divide the windows from `first` on among a team.

        A segment on the border of two tasks is read for both, so a task is never shorter than one.
        """
        end, window = len(self.windows), self.recipe.window_tokens
        if workers == 1:
            return [range(first, end)] * (first < end)
        segment = -(-max(segment.tokens for segment in self.segments) // window)
        even, usual = -((first - end) // workers), max(2 * segment, _TOKENS_AHEAD // window)
        step = max(min(even, usual), segment, 1)
        return [range(start, min(start + step, end)) for start in range(first, end, step)]

    def _rendered(self, windows: range) -> Iterator[_Window]:
        for number, numbered in groupby(self._batches(windows), itemgetter(0)):
            documents = Rows.joined([batch for _, batch in numbered])
            shard, start = self.windows[number]
            # The rows may go to another process, so they leave their keys and origins behind.
            rows = Rows(documents.ids, documents.lengths, documents.mask)
            recipe, short_rows = self.recipe, 0
            origins = origin_entries(documents, recipe.origin_type or "<i8")
            if recipe.is_best_fit:
                rows, origins, short_rows = self._best_fit(documents, origins, start)
            if recipe.writing.dtype:
                rows = retyped(rows, recipe.writing.dtype)
            yield _Window(
                number,
                shard,
                format_of(recipe.writing).render_rows(rows),
                origins.tobytes() if recipe.origin_type else b"",
                Counts(len(rows), rows.tokens, len(self._unknowns(rows.ids))),
                self._by_input(documents),
                short_rows,
            )

    def _best_fit(self, documents: Rows, origins: Array, start: int) -> tuple[Rows, Array, int]:
        """Pack the window at `start`. Return its rows, their origins, and how many are short."""
        recipe = self.recipe
        packing = packing_of(recipe.writing, recipe.tokenizer)
        if not documents.tokens:
            return documents[:0], origins[:0], 0
        assert packing
        seed = ("rows", recipe.settings.seed, start) if recipe.settings.shuffle else None
        packed = pack_best_fit(documents, packing.size, seed)
        gaps = packing.size - np.diff(packed.row_offsets)
        origins = origin_entries(packed.parts, origins.dtype["code"])
        origins = with_padding(origins, packed.counts, gaps)
        if is_padded(recipe.writing):
            assert packing.pad_id is not None
            rows = packed.padded(packing.size, packing.pad_id, has_mask=recipe.writing.has_mask)
        else:
            rows = packed.unpadded()
        return rows, origins, int(np.count_nonzero(gaps))

    def _batches(self, windows: range) -> Iterator[tuple[int, Rows]]:
        """Yield the documents of these windows, each batch with its window's number."""
        end, position = self.split.shard_start(self.shards.stop), self.first_position
        edges = np.array([*(start for _, start in self.windows), end])
        for segment in self.segments:
            if position + segment.tokens < edges[windows.start]:
                position += segment.tokens
                continue
            for documents in filter(len, segment.rows()):
                bounds = position + documents.offsets
                low, high = edges.searchsorted(bounds[[0, -2]], "right").tolist()
                cut = documents.cut(bounds.searchsorted(edges[low:high]))
                for window, batch in enumerate(cut, low - 1):
                    if window in windows and len(batch):
                        yield window, batch
                if (position := int(bounds[-1])) >= edges[windows.stop]:
                    return

    def _by_input(self, documents: Rows) -> dict[int, Counts]:
        starts, numbers = np.array(self.recipe.starts), documents.columns["document"] >> 1
        order, lengths = starts.argsort(kind="stable"), documents.lengths
        inputs = order[starts[order].searchsorted(numbers.astype(np.int64), "right") - 1]
        with_unknown = documents.offsets.searchsorted(self._unknowns(documents.ids), "right") - 1
        records, tokens = np.bincount(inputs), np.bincount(inputs, lengths)
        unknown = np.bincount(inputs[with_unknown], minlength=len(records))
        trained = np.zeros_like(records)
        if self.recipe.writing.has_mask:
            by_document = np.diff(offsets_of(documents.trained)[documents.offsets])
            trained = np.bincount(inputs, by_document)
        table = np.array([records, tokens, unknown, trained], np.int64).T.tolist()
        return {n: Counts(r, t, u, trained_tokens=m) for n, (r, t, u, m) in enumerate(table) if r}

    def _unknowns(self, ids: Array) -> Array:
        unknown_id = self.recipe.tokenizer.unknown_id
        return np.flatnonzero(ids[:0] if unknown_id is None else ids == unknown_id)


def gather_orders(
    recipe: ShardRecipe, split: PlannedSplit, segments: Sequence[Bucket | Pass], content: str
) -> Iterator[GatherOrder]:
    starts = list(accumulate((segment.tokens for segment in segments), initial=0))
    units = gather_units(split)
    for unit, shards in enumerate(pairwise(split.shards * n // units for n in range(units + 1))):
        start, stop = map(split.shard_start, shards)
        # A segment that ends where the unit starts may end in empty documents, which are its.
        first, end = bisect_left(starts, start, lo=1) - 1, bisect_left(starts, stop)
        yield GatherOrder(
            name=f"gather-{split.name}-{unit}",
            size=stop - start,
            recipe=recipe,
            split=split,
            shards=range(*shards),
            segments=segments[first:end],
            first_position=starts[first],
            content_digest=content,
        )


def gather_units(split: PlannedSplit) -> int:
    each = unit_tokens(split.tokens, MOST_BUCKETS // BUCKETS_PER_UNIT)
    return min(-(-split.tokens // each), split.shards)
