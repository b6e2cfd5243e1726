"""A finished output's rows as ids, pieces or text, whatever its format."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from tokenize_corpus.core.paths import StrPath
from tokenize_corpus.readback.finished import open_for_reading, reading
from tokenize_corpus.readback.recorded_job import recorded_tokenizer
from tokenize_corpus.readback.vocabulary import Vocabulary

if TYPE_CHECKING:
    from numpy.typing import NDArray


class StoredTokens:
    """The tokenizer is loaded only if it is needed, and is left behind by a pickle."""

    def __init__(self, output: StrPath, model: StrPath | None) -> None:
        finished = open_for_reading(os.fspath(output))
        self.manifest, self.manifest_path = finished.manifest, finished.manifest_path
        self.paths = [shard.path for shard in finished.shards]
        self._model = None if model is None else os.fspath(model)
        self._readers = finished.readers()
        self._dtype = finished.format.dtype
        self._holds_pieces = finished.format.name == "pieces"
        self._first_rows = list(accumulate((shard.rows for shard in finished.shards), initial=0))
        self._last_read: tuple[int, list[bytes]] = (0, [])

    def __len__(self) -> int:
        return self._first_rows[-1]

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name != "vocabulary"}
        return kept | {"_last_read": (0, [])}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(recorded_tokenizer(self.manifest, self._model).library)

    def prepare(self) -> None:
        """Does once what each forked worker would do again."""
        for path, reader in zip(self.paths, self._readers, strict=True):
            with reading(path):
                reader.prepare()
        if self._holds_pieces:
            _ = self.vocabulary

    def rows(self) -> Iterator[bytes]:
        for path, reader in zip(self.paths, self._readers, strict=True):
            with reading(path):
                for block in reader.blocks():
                    yield from block.rows

    def lengths(self) -> Iterator["NDArray[Any]"]:
        for path, reader in zip(self.paths, self._readers, strict=True):
            with reading(path):
                yield from reader.lengths()

    def row(self, number: int) -> bytes:
        first, rows = self._last_read
        if not first <= number < first + len(rows):
            shard = bisect_right(self._first_rows, number) - 1
            with reading(self.paths[shard]):
                first, rows = self._readers[shard].rows_around(number - self._first_rows[shard])
            first += self._first_rows[shard]
            self._last_read = first, rows
        return rows[number - first]

    def ids(self, row: bytes) -> "NDArray[Any]":
        import numpy as np

        if self._dtype:
            return np.frombuffer(row, self._dtype).astype(np.int64)
        if self._holds_pieces:
            return np.array(self.vocabulary.ids_of_pieces(self.pieces(row)), np.int64)
        return np.array(list(map(int, row.split())), np.int64)

    def pieces(self, row: bytes) -> list[str]:
        if self._holds_pieces:
            return self.vocabulary.pieces_of_line(row)
        return self.vocabulary.pieces_of_ids(self.ids(row).tolist())

    def text(self, row: bytes) -> str:
        """Without the BOS and EOS that were put around a record. A packed row shows them."""
        pieces, settings = self.pieces(row), self.manifest["settings"]
        if not settings["pack"]:
            pieces = pieces[bool(settings["bos_token"]) : -1 if settings["eos_token"] else None]
        return self.vocabulary.text_of(pieces)
