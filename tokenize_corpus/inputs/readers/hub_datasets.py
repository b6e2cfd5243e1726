"""A Hugging Face dataset as an input: dataset:NAME[:CONFIG[:SPLIT]]."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input, InputFormat, Segment
from tokenize_corpus.inputs.readers.fields import no_such_field
from tokenize_corpus.inputs.readers.strings import blocks_of_strings
from tokenize_corpus.inputs.readers.syntax import Values
from tokenize_corpus.util.errors import InputError

DATASET_PREFIX = "dataset:"

_BATCH_SIZE = 256


class DatasetInput(InputFormat):
    name = "dataset"

    def segments(
        self, source: Input, index: int, options: ReadOptions, first: int
    ) -> Iterator[Segment]:
        texts = _texts_in(source.name, options)
        yield Segment(index, 0, Values(options), blocks_of_strings(texts))


def _texts_in(address: str, options: ReadOptions) -> Iterator[object]:
    """Stream the texts. The library cannot stream splits joined by `+`, so each is opened."""
    name, config, splits = [*address.removeprefix(DATASET_PREFIX).split(":", 2), "", ""][:3]
    with _library_errors(address):
        import datasets

        opened = [
            datasets.load_dataset(name, config or None, split=split.strip(), streaming=True)
            for split in (splits or "train").split("+")
        ]
        for dataset in opened:
            for batch in dataset.with_format("arrow").iter(_BATCH_SIZE):
                columns = [_column(batch, f, address, options) for f in options.text_fields]
                template = options.parsed_template
                yield from template.filled_rows(columns) if template else columns[0]


def _column(table: Any, field: str, address: str, options: ReadOptions) -> Any:
    while field not in table.column_names:
        flatter = table.flatten()
        if flatter.column_names == table.column_names:
            problem = no_such_field(field, table.column_names)
            raise InputError(f"{address}: {problem}. {options.field_fix}.")
        table = flatter
    return table[field].to_pylist()


@contextmanager
def _library_errors(address: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Its errors, and those of what it calls, have no one base.
        cause = str(error).strip().partition("\n")[0].rstrip(". ") or type(error).__name__
        raise InputError(
            f"cannot read {address}: {cause}. Check it against dataset:NAME:CONFIG:SPLIT."
        ) from error
