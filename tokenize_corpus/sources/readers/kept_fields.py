"""The columns of a Parquet input that are carried into the output beside the text."""

from collections.abc import Sequence
from typing import Any

from tokenize_corpus.core.records import MISSING
from tokenize_corpus.sources.finding.inputs import Input
from tokenize_corpus.sources.options import ReadOptions
from tokenize_corpus.sources.readers.parquet import ParquetInput


class ParquetFields:
    """Reads on from `first_row`. The text travels through the workers, but these need not."""

    def __init__(self, source: Input, options: ReadOptions, first_row: int) -> None:
        assert source.file
        parquet = ParquetInput(source.name, source.file, options)
        self._wanted = options.keep_fields
        self._present = [name for name in self._wanted if name in parquet.field_paths]
        self._batches = parquet.field_batches(self._present, first_row)
        self._rest: Any = ()

    def take(self, rows: int, chosen: Sequence[int]) -> list[Any]:
        """Each field's values in the `chosen` ones of the next `rows`."""
        import pyarrow as pa

        batches = []
        while rows and self._present:
            self._rest = self._rest if len(self._rest) else next(self._batches)
            batches.append(self._rest[:rows])
            self._rest = self._rest[rows:]
            rows -= len(batches[-1])
        found = {}
        if batches:
            table = pa.Table.from_batches(batches)
            if len(chosen) < len(table):
                table = table.take(pa.array(chosen, pa.int64()))
            found = {name: table[name].combine_chunks() for name in self._present}
        return [found.get(name, [MISSING] * len(chosen)) for name in self._wanted]

    def close(self) -> None:
        self._batches.close()
