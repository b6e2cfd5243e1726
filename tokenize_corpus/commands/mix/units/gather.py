"""The unit that writes some of a split's shards, from the segments that reach into them."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby
from operator import itemgetter

import numpy as np

from tokenize_corpus.commands.mix.documents import Array, Documents, bounds_of, joined
from tokenize_corpus.commands.mix.planning.plan import PlannedSplit
from tokenize_corpus.commands.mix.units.best_fit import best_fit_fields, pack_best_fit
from tokenize_corpus.commands.mix.units.order import Advance, Order
from tokenize_corpus.commands.mix.units.segments import Segment
from tokenize_corpus.formats.packed_shards import shard_writer
from tokenize_corpus.formats.packing import packing_of
from tokenize_corpus.formats.shards import Files, ShardWriter
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.options.base import to_builtins
from tokenize_corpus.options.mix import MixSettings
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.rows import Counts, Rows
from tokenize_corpus.run import run_unit
from tokenize_corpus.storage.manifest import PackingCounts, TokenizerEntry
from tokenize_corpus.storage.receipts import InputTally, Receipt, Written
from tokenize_corpus.storage.staging import Attempt
from tokenize_corpus.util.records import Cursor

# A shard is written in windows: the documents that start in one range of tokens. Best-fit packs
# each window by itself, so these numbers shape its rows, and must stay as they are.
_LEAST_WINDOW = 1 << 21
_LARGEST_WINDOW = 1 << 24
_ROWS_PER_WINDOW = 512


@dataclass(frozen=True)
class ShardRecipe:
    """How the documents of a mix become shards."""

    writing: OutputOptions
    tokenizer: TokenizerEntry
    settings: MixSettings
    libraries: dict[str, str | None]

    @property
    def is_best_fit(self) -> bool:
        return self.settings.pack_mode == "best-fit"

    @property
    def window_tokens(self) -> int:
        return min(max(_ROWS_PER_WINDOW * (self.writing.pack or 0), _LEAST_WINDOW), _LARGEST_WINDOW)

    def writer(self, files: Files) -> ShardWriter:
        return shard_writer(
            files,
            format_of(self.writing),
            None if self.is_best_fit else packing_of(self.writing, self.tokenizer),
            self.tokenizer.unknown_id,
            keep_empty=not self.settings.shard_tokens,
            further_fields=best_fit_fields if self.is_best_fit else None,
        )


@dataclass(frozen=True, kw_only=True)
class GatherOrder(Order):
    """A checkpoint's cursor has the number of the next window."""

    recipe: ShardRecipe
    split: PlannedSplit
    shards: range
    segments: Sequence[Segment]
    # The tokens of the split that come before the first of those segments.
    first_position: int
    # It stands for the documents in all the segments of the split.
    content_digest: str

    def identity(self) -> object:
        recipe, shards = to_builtins(self.recipe), [self.shards.start, self.shards.stop]
        return [recipe, self.split, shards, self.content_digest]

    def fraction_done(self, checkpoint: Receipt) -> float:
        return checkpoint.cursor.window / len(self.windows)

    def do(self, attempt: Attempt | None, kept: list[Receipt], advance: Advance) -> Receipt:
        assert attempt
        return _Gathering(self, attempt, kept).run(advance)

    @cached_property
    def windows(self) -> list[tuple[int, int]]:
        """The shard of each window, and the position in the split at which it starts."""
        windows = []
        for shard in self.shards:
            start, stop = self.split.shard_start(shard), self.split.shard_start(shard + 1)
            count = -((start - stop) // self.recipe.window_tokens)
            windows += [(shard, start + (stop - start) * n // count) for n in range(count)]
        return windows

    def batches(self, first_window: int) -> Iterator[tuple[int, Documents]]:
        """Yield the unit's documents from this window on, each batch with its window's number."""
        assert self.staging
        stop, position = self.split.shard_start(self.shards.stop), self.first_position
        edges = np.array([*(start for _, start in self.windows), stop])
        for segment in self.segments:
            if position + segment.tokens < edges[first_window]:
                position += segment.tokens
                continue
            for documents in filter(lambda d: len(d.headers), segment.documents(self.staging)):
                bounds = position + bounds_of(documents.lengths)
                low, high = edges.searchsorted(bounds[[0, -2]], "right").tolist()
                cut = documents.cut(bounds.searchsorted(edges[low:high]))
                for window, batch in enumerate(cut, low - 1):
                    if first_window <= window < len(self.windows) and len(batch.headers):
                        yield window, batch
                if (position := int(bounds[-1])) >= stop:
                    return


class _Gathering:
    def __init__(self, order: GatherOrder, attempt: Attempt, kept: list[Receipt]) -> None:
        self._order, self._recipe, self._attempt = order, order.recipe, attempt
        self._writer = order.recipe.writer(attempt)
        self._inputs: dict[int, InputTally] = defaultdict(InputTally)
        self._padding = PackingCounts()
        self._window = 0
        if kept:
            self._writer.restore([receipt.written for receipt in kept])
            self._inputs.update(kept[-1].inputs)
            self._padding = kept[-1].written.packing or self._padding
            self._window = kept[-1].cursor.window

    def run(self, advance: Advance) -> Receipt:
        order, saved_at = self._order, time.monotonic()
        for window, numbered in groupby(order.batches(self._window), itemgetter(0)):
            self._window = window
            (shard, _), batches = order.windows[self._window], map(itemgetter(1), numbered)
            first = next(batches)
            has_closed = self._writer.close_before(shard, self._counts_of(first.block))
            if has_closed or time.monotonic() - saved_at >= run_unit.CHECKPOINT_SECONDS:
                self._checkpoint()
                saved_at = time.monotonic()
            if self._recipe.is_best_fit:
                self._write_best_fit(shard, joined([first, *batches]))
            else:
                for batch in chain([first], batches):
                    self._count(batch)
                    self._write(shard, batch.block)
            advance((self._window + 1) / len(order.windows))
        return self._receipt(self._writer.finish(), is_done=True)

    def _write(self, shard: int, rows: Rows) -> None:
        counts = self._counts_of(rows)
        self._writer.close_before(shard, counts)
        self._writer.write(shard, rows, counts)

    def _write_best_fit(self, shard: int, documents: Documents) -> None:
        self._count(documents)
        if not len(documents.ids):
            return
        recipe, (_, start) = self._recipe, self._order.windows[self._window]
        packing = packing_of(recipe.writing, recipe.tokenizer)
        assert packing and packing.pad_id is not None
        seed = ("rows", recipe.settings.seed, start) if recipe.settings.shuffle else None
        rows = pack_best_fit(documents.block, packing.size, packing.pad_id, seed)
        self._padding.short_rows += int((rows.real_lengths < packing.size).sum())
        self._padding.padding_tokens += len(rows.block.ids) - len(documents.ids)
        self._write(shard, rows.block.with_columns(rows.columns()))

    def _count(self, documents: Documents) -> None:
        """Add the documents to the tally of the input that each came from."""
        inputs, lengths = documents.headers["input"], documents.lengths
        with_unknown = bounds_of(lengths).searchsorted(self._unknowns(documents.ids), "right") - 1
        records = np.bincount(inputs)
        tokens = np.bincount(inputs, lengths)
        unknown = np.bincount(inputs[with_unknown], minlength=len(records))
        for n in np.flatnonzero(records).tolist():
            self._inputs[n].counts += Counts(int(records[n]), int(tokens[n]), int(unknown[n]))

    def _counts_of(self, block: Rows) -> Counts:
        return Counts(len(block.lengths), len(block.ids), len(self._unknowns(block.ids)))

    def _unknowns(self, ids: Array) -> Array:
        unknown_id = self._recipe.tokenizer.unknown_id
        return np.flatnonzero(ids[:0] if unknown_id is None else ids == unknown_id)

    def _checkpoint(self) -> None:
        if self._writer.can_save(on_disk=self._attempt.staging.store.is_disk):
            self._attempt.add(self._receipt(self._writer.save(), is_done=False))

    def _receipt(self, written: Written, *, is_done: bool) -> Receipt:
        if self._recipe.is_best_fit:
            written.packing = self._padding
        cursor = Cursor(window=self._window)
        return Receipt(is_done, self._order.digest, written, cursor, dict(self._inputs))
