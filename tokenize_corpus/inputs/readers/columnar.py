"""Gets records and kept fields out of Arrow's record batches, for Parquet and Arrow files."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

from tokenize_corpus.inputs.batches import UNDECODABLE, no_such_field
from tokenize_corpus.inputs.blocks import damaged
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input, unreadable
from tokenize_corpus.inputs.readers.syntax import NOT_TEXT, terminated
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.records import END_OF_TEXT, MISSING

# About this much text is taken out of a file at a time.
BATCH_BYTES = 1 << 20
# Repeated values take no room in a file, so its sizes alone do not bound a batch.
MOST_ROWS = 4096
# These formats do not check their strings, which may so hold the bytes that mean something to us.
_RESERVED = bytes.maketrans(NOT_TEXT + END_OF_TEXT, UNDECODABLE * 2)


class Columns:
    """The columns of one file. The constructor refuses a file that cannot give the text."""

    def __init__(self, name: str, schema: Any, options: ReadOptions) -> None:
        import pyarrow as pa

        self._options = options
        fields = list(_fields_in(schema, ()))
        self._paths = {".".join(path): path for path, _ in fields}
        self.kept = [field for field in options.keep_fields if field in self._paths]
        leaves = {".".join(path): kind for path, kind in fields if not pa.types.is_struct(kind)}
        for field in options.text_fields:
            if (kind := leaves.get(field)) is None:
                problem = no_such_field(field, [*leaves])
            elif pa.types.is_nested(kind) or not (options.template or _is_string(kind)):
                problem = f"the field {field!r} is {kind}, not a string"
            else:
                continue
            raise InputError(f"{name}: {problem}. {options.field_fix}.")

    def values_in(self, batch: Any, field: str) -> Any:
        top, *inner = self._paths[field]
        values = batch.column(top)
        for name in inner:
            values = values.flatten()[values.type.get_field_index(name)]
        return values

    def kept_in(self, batch: Any) -> Any:
        """Return a record batch of those kept fields that the file has."""
        import pyarrow as pa

        return pa.record_batch({field: self.values_in(batch, field) for field in self.kept})

    def records_in(self, batch: Any) -> bytes:
        """Return a record for each row, in the syntax Values."""
        columns = [self.values_in(batch, field) for field in self._options.text_fields]
        if template := self._options.parsed_template:
            return b"".join(map(terminated, template.filled_rows(list(map(_as_list, columns)))))
        if (data := _quickly_terminated(columns[0])) is not None:
            return data
        null = NOT_TEXT + f"the field {self._options.text_field!r} is null".encode()
        return b"".join(
            (null if value is None else value.translate(_RESERVED)) + END_OF_TEXT
            for value in _as_list(columns[0])
        )


class KeptColumns:
    """Reads the kept fields from `batches`. Unlike the text, they bypass the workers."""

    def __init__(
        self, wanted: Sequence[str], present: Sequence[str], batches: Generator[Any, None, None]
    ) -> None:
        self._wanted = wanted
        self._present = present
        self._batches = batches
        self._rest: Any = ()

    def take(self, rows: int, chosen: Sequence[int]) -> list[Any]:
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


@contextmanager
def opened_for_pyarrow(source: Input, read_ahead: int = 0) -> Iterator[BinaryIO]:
    """Open the file, and turn whatever pyarrow raises in the block into our error."""
    import pyarrow as pa

    assert source.file
    try:
        file = source.file.open(read_ahead)
    except OSError as error:
        raise unreadable(source.name, error) from error
    with file:
        try:
            yield file
        except (InputError, MemoryError):
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            source.file.check_unchanged(file)
            cause = str(error).partition("\n")[0].rstrip(". ")
            kind = source.format.name.title()
            raise damaged(source, f"{source.name} as {kind}: {cause}") from error
        source.file.check_unchanged(file)


def _fields_in(fields: Any, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    import pyarrow as pa

    for field in fields:
        yield (*above, field.name), field.type
        if pa.types.is_struct(field.type):
            yield from _fields_in(field.type, (*above, field.name))


def _is_string(kind: Any) -> bool:
    import pyarrow as pa

    plain = kind.value_type if pa.types.is_dictionary(kind) else kind
    return str(plain).removeprefix("large_").removesuffix("_view") in ("string", "binary", "null")


def _as_list(values: Any) -> list[Any]:
    """Return Python values. Strings come as bytes, since they may be invalid UTF-8."""
    import pyarrow as pa

    return list((values.cast(pa.large_binary()) if _is_string(values.type) else values).to_pylist())


def _quickly_terminated(values: Any) -> bytes | None:
    """Put END_OF_TEXT after each string. Return None if one is null or has a reserved byte."""
    import numpy as np
    import pyarrow as pa

    if values.null_count or values.type not in (pa.string(), pa.large_string()):
        return None
    data, bounds = bytes_and_bounds(values)
    if data.max(initial=0) >= NOT_TEXT[0]:
        return None
    return np.insert(data, bounds[1:], END_OF_TEXT[0]).tobytes()


def bytes_and_bounds(strings: Any) -> tuple[Any, Any]:
    """Return numpy arrays of the strings' bytes, and of the places where they start and end."""
    import numpy as np
    import pyarrow as pa

    _, offsets, content = strings.buffers()
    width = np.int32 if strings.type == pa.string() else np.int64
    bounds = np.frombuffer(offsets, width, strings.offset + len(strings) + 1)[strings.offset :]
    return np.frombuffer(content or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]
