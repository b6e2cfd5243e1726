"""Gets records and kept fields out of Arrow's record batches, for Parquet and Arrow files."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa

from tokenize_corpus.inputs.blocks import damaged
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.inputs.readers.strings import NOT_TEXT, value_of
from tokenize_corpus.util.errors import InputError, NoTextError, unreadable
from tokenize_corpus.util.records import END_OF_TEXT, MISSING
from tokenize_corpus.util.remote import cause_of

# About this much text is taken out of a file at a time.
BATCH_BYTES = 1 << 20
MOST_ROWS = 4096
# This many rows are taken at a time where their size is not known until they have been unpacked.
FEW_ROWS = 256
# Seen as bytes, invalid UTF-8 is a bad record, and no damage to the file.
_AS_BYTES = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}


class Columns:
    """The columns of one file. The constructor refuses a file that cannot give the text."""

    def __init__(self, name: str, schema: Any, options: ReadOptions) -> None:
        self._options = options
        fields = list(_fields_in(schema, ()))
        self._paths = {".".join(path): path for path, _ in fields}
        kinds = {".".join(path): kind for path, kind in fields}
        leaves = [field for field, kind in kinds.items() if not pa.types.is_struct(kind)]
        self.kept = [field for field in options.keep_fields if field in kinds]
        try:
            self._found = options.find_fields(lambda f: f if f in kinds else MISSING, leaves.copy)
        except NoTextError as error:
            raise InputError(f"{name}: {'. '.join(error.args)}.") from None
        # The columns that the text is made of.
        self.text = [field for field in dict.fromkeys(self._found) if field is not MISSING]
        for field in () if options.conversation_fields else self.text:
            kind = kinds[field]
            if pa.types.is_nested(kind) or not (options.template or _is_string(kind)):
                fix = options.fix_for_list if "list" in str(kind) else options.field_fix
                raise InputError(f"{name}: the field {field!r} is {kind}, not a string. {fix}.")

    def values_in(self, batch: Any, field: str) -> Any:
        top, *inner = self._paths[field]
        values = batch.column(top)
        for name in inner:
            values = values.flatten()[values.type.get_field_index(name)]
        return values

    def kept_in(self, batch: Any) -> Any:
        """Return a record batch of those kept fields that the file has."""
        return pa.record_batch({field: self.values_in(batch, field) for field in self.kept})

    def slices(self, batch: Any, fields: Sequence[str], *, validate: bool) -> Iterator[Any]:
        """Yield the batch in parts whose `fields` each make about a block."""
        while len(batch):
            columns = [self.values_in(batch[:MOST_ROWS], field) for field in fields]
            columns = [c.view(_AS_BYTES[c.type]) if c.type in _AS_BYTES else c for c in columns]
            for column in columns if validate else ():
                column.validate(full=True)
            # The size of other types counts buffers that all slices share.
            sized = [column for column in columns if column.type in _AS_BYTES.values()]
            rows = min(len(batch), MOST_ROWS if len(sized) == len(columns) else FEW_ROWS)
            while rows > 1 and sum(column[:rows].nbytes for column in sized) > 2 * BATCH_BYTES:
                rows //= 2
            yield batch[:rows]
            batch = batch[rows:]

    def records_in(self, batch: Any) -> bytes:
        """Return a record for each row, in the syntax Values."""
        options = self._options
        if not options.joins_fields and (data := _joined(self.values_in(batch, self.text[0]))):
            return data
        convert = _as_json_values if options.conversation_fields else _as_list
        columns = [
            [MISSING] * len(batch) if field is MISSING else convert(self.values_in(batch, field))
            for field in self._found
        ]
        return b"".join(value_of(row, options) for row in zip(*columns, strict=True))


class KeptColumns:
    """Reads the kept fields from `batches`, but for the first rows. They bypass the workers."""

    def __init__(self, wanted: Sequence[str], batches: Generator[Any], skipped: int) -> None:
        self._wanted, self._batches, self._skipped = wanted, batches, skipped
        self._rest: Any = ()

    def take(self, rows: int, chosen: Sequence[int]) -> list[Any]:
        batches: list[Any] = []
        while rows and (rest := self._rest or next(self._batches, None)) is not None:
            start = min(self._skipped, len(rest))
            batches += filter(None, [rest[start : start + rows]])
            self._rest, self._skipped = rest[start + rows :], self._skipped - start
            rows -= min(rows, len(rest) - start)
        found = {}
        if batches:
            table = pa.Table.from_batches(batches)
            if len(chosen) < len(table):
                table = table.take(pa.array(chosen, pa.int64()))
            found = {name: table[name].combine_chunks() for name in table.column_names}
        return [found.get(name, [MISSING] * len(chosen)) for name in self._wanted]

    def close(self) -> None:
        self._batches.close()


@contextmanager
def opened_for_pyarrow(source: Input, read_ahead: int = 0) -> Iterator[BinaryIO]:
    """Open the file, and turn whatever pyarrow raises in the block into our error."""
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
            kind = source.format.name.title()
            raise damaged(source, f"{source.name} as {kind}: {cause_of(error)}") from error
        source.file.check_unchanged(file)


def _fields_in(fields: Any, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for field in fields:
        yield (*above, field.name), field.type
        if pa.types.is_struct(field.type):
            yield from _fields_in(field.type, (*above, field.name))


def _is_string(kind: Any) -> bool:
    plain = kind.value_type if pa.types.is_dictionary(kind) else kind
    return str(plain).removeprefix("large_").removesuffix("_view") in ("string", "binary", "null")


def _as_list(values: Any) -> list[Any]:
    """Return Python values. In a string, a lone surrogate stands for each invalid byte."""
    if not _is_string(values.type):
        return list(values.to_pylist())
    strings = values.cast(pa.large_binary()).to_pylist()
    return [s if s is None else s.decode(errors="surrogateescape") for s in strings]


def _as_json_values(values: Any) -> list[Any]:
    convert = _json_converter(values.type)
    return [value if value is None else convert(value) for value in _as_list(values)]


def _json_converter(kind: Any) -> Callable[[Any], Any]:
    """Return a function that drops the nulls which a struct has in place of absent fields."""
    if pa.types.is_struct(kind):
        fields = [(field.name, _json_converter(field.type)) for field in kind]
        return lambda row: {name: f(row[name]) for name, f in fields if row[name] is not None}
    if pa.types.is_map(kind):
        item = _json_converter(kind.item_type)
        return lambda pairs: {key: value and item(value) for key, value in pairs}
    if pa.types.is_nested(kind) and hasattr(kind, "value_type"):
        item = _json_converter(kind.value_type)
        return lambda values: [value and item(value) for value in values]
    is_json = getattr(kind, "extension_name", None) == "arrow.json"
    return msgspec.Raw if is_json else lambda value: value


def _joined(values: Any) -> bytes | None:
    """Put END_OF_TEXT after each string. Return None if one is null or has a reserved byte."""
    if values.null_count or values.type not in _AS_BYTES:
        return None
    _, offsets, content = values.buffers()
    width, data = np.int32 if values.type == pa.string() else np.int64, memoryview(content or b"")
    bounds = np.frombuffer(offsets, width, values.offset + len(values) + 1)[
        values.offset :
    ].tolist()
    if np.frombuffer(data[bounds[0] : bounds[-1]], np.uint8).max(initial=0) >= NOT_TEXT[0]:
        return None
    return END_OF_TEXT.join([*map(data.__getitem__, map(slice, bounds, bounds[1:])), b""])
