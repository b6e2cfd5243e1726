"""A finished output's rows as ids, pieces or text: `TokenDataset` and the `decode` command."""

import json
import operator
import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, SupportsIndex, overload

from tokenize_corpus.engine.library_engine import Vocabulary
from tokenize_corpus.formats.finished import FinishedOutput, open_finished, reading
from tokenize_corpus.formats.parquet import labels_of
from tokenize_corpus.formats.text import LINE_COLUMN
from tokenize_corpus.options.base import method_takes, takes
from tokenize_corpus.options.tokenizer import FinishedOutputOptions
from tokenize_corpus.rows import Array, Rows
from tokenize_corpus.run.recorded_job import recorded_tokenizer
from tokenize_corpus.util.lazy import np
from tokenize_corpus.util.paths import StrPath


class Row(NamedTuple):
    batch: Rows
    position: int

    @property
    def tokens(self) -> slice:
        """Where the row lies in the batch's ids and mask."""
        offsets = self.batch.offsets
        return slice(offsets[self.position], offsets[self.position + 1])


class StoredTokens:
    """The tokenizer is loaded only if it is needed, and is left behind by a pickle."""

    def __init__(self, finished: FinishedOutput, model: StrPath | None) -> None:
        self._finished = finished
        finished.check_cheaply()
        self._store, self._manifest = finished.store, finished.manifest
        self._model = None if model is None else os.fspath(model)
        self._places = [self._store.place_of(shard.name) for shard in self._manifest.files]
        self._readers = list(map(finished.reader, self._manifest.files))
        self._first_rows = [0, *accumulate(shard.records for shard in self._manifest.files)]
        self._last_read: tuple[int, Rows] | None = None

    def __len__(self) -> int:
        return self._first_rows[-1]

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name != "vocabulary"}
        return kept | {"_last_read": None}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(recorded_tokenizer(self._manifest, self._model).library)

    def manifest_as_written(self) -> Any:
        return json.loads(self._store.read(self._finished.manifest_name) or b"")

    def prepare(self) -> None:
        """Get ready for `row`, so that each forked worker need not do that again."""
        if not self._finished.format.dtype:  # Text is read whole, to find its rows.
            for shard, reader in zip(self._manifest.files, self._readers, strict=True):
                self._finished.check_rows(shard, reader)
        if self._finished.format.holds_pieces:
            _ = self.vocabulary

    def rows(self) -> Iterator[Row]:
        for number, shard in enumerate(self._manifest.files):
            with reading(self._places[number]):
                for rows in self._readers[number].rows(range(shard.records)):
                    yield from (Row(rows, position) for position in range(len(rows)))

    def lengths(self) -> Iterator[Array]:
        for number, shard in enumerate(self._manifest.files):
            with reading(self._places[number]):
                yield from self._readers[number].lengths(range(shard.records))

    def locate(self, number: int) -> tuple[int, int]:
        """Return the number of a row's shard, and the row's number within that."""
        shard = bisect_right(self._first_rows, number) - 1
        return shard, number - self._first_rows[shard]

    def row(self, number: int) -> Row:
        read = self._last_read
        if not read or not 0 <= number - read[0] < len(read[1]):
            shard, within = self.locate(number)
            with reading(self._places[shard]):
                first, rows = self._readers[shard].rows_around(within)
            self._last_read = read = first + self._first_rows[shard], rows
        return Row(read[1], number - read[0])

    def ids(self, row: Row) -> Array:
        if self._finished.format.holds_pieces:
            return np.array(self.vocabulary.ids_of_pieces(self.pieces(row)), np.int64)
        return row.batch.ids[row.tokens].astype(np.int64)

    def labels(self, row: Row) -> Array:
        if row.batch.mask is None:
            return self.ids(row)
        return labels_of(row.batch[row.position : row.position + 1]).astype("int64")

    def pieces(self, row: Row) -> list[str]:
        vocabulary = self.vocabulary
        with reading(self._store.label):
            if self._finished.format.holds_pieces:
                return vocabulary.pieces_of_line(row.batch.columns[LINE_COLUMN][row.position])
            return vocabulary.pieces_of_ids(row.batch.ids[row.tokens].tolist())

    def text(self, row: Row) -> str:
        """Decode a row, without the BOS and EOS around a record. A packed row shows them."""
        pieces, framing = self.pieces(row), self._manifest.settings
        if not self._manifest.settings.pack:
            # A foreign document in a mix may lack them.
            starts, ends = pieces[:1] == [framing.bos_token], pieces[-1:] == [framing.eos_token]
            pieces = pieces[starts : -1 if ends else None]
        return self.vocabulary.text_of(pieces)


class TokenDataset(Sequence[Array]):
    """The rows of a finished output, each as a new int64 array.

    It keeps no file open, so a PyTorch `DataLoader` can fork or pickle it. Only an output of
    pieces needs its tokenizer; `model` says where that is, if it has moved.
    """

    @method_takes(FinishedOutputOptions)
    def __init__(self, options: FinishedOutputOptions) -> None:
        self._stored = StoredTokens(open_finished(options.output), options.model)
        self._stored.prepare()

    def __len__(self) -> int:
        return len(self._stored)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Array: ...

    @overload
    def __getitem__(self, index: slice) -> list[Array]: ...

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        return self._stored.ids(self._row(index))

    def __iter__(self) -> Iterator[Array]:
        return map(self._stored.ids, self._stored.rows())

    def labels(self, index: SupportsIndex) -> Array:
        """Return a row's ids, with -100 for each that is not trained. They are not shifted."""
        return self._stored.labels(self._row(index))

    def _row(self, index: SupportsIndex) -> Row:
        number = operator.index(index)
        if not -len(self) <= number < len(self):
            raise IndexError(f"there is no row {number:,} among {len(self):,}")
        return self._stored.row(number % len(self))


@takes(FinishedOutputOptions)
def decode(options: FinishedOutputOptions) -> Iterator[str]:
    """The text of each row of `output`, as its tokenizer's library decodes it.

    `model` says where the tokenizer is, if it has moved.
    """
    stored = StoredTokens(open_finished(options.output), options.model)
    _ = stored.vocabulary  # A missing tokenizer is an error now, not at the first row.
    return map(stored.text, stored.rows())
