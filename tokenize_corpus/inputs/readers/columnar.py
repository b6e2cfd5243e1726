"""Gets records and kept fields out of Arrow's record batches, for Parquet and Arrow files."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import msgspec

from tokenize_corpus.inputs.batches import NoTextError
from tokenize_corpus.inputs.blocks import damaged
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input, unreadable
from tokenize_corpus.inputs.readers.syntax import NOT_TEXT, terminated, text_or_error
from tokenize_corpus.util.errors import InputError
from tokenize_corpus.util.records import END_OF_TEXT, MISSING
from tokenize_corpus.util.remote import cause_of

# About this much text is taken out of a file at a time.
BATCH_BYTES = 1 << 20
MOST_ROWS = 4096
# This many rows are taken at a time where their size is not known until they have been unpacked.
FEW_ROWS = 256


class Columns:
    """The columns of one file. The constructor refuses a file that cannot give the text."""

    def __init__(self, name: str, schema: Any, options: ReadOptions) -> None:
        import pyarrow as pa

        self._options = options
        fields = list(_fields_in(schema, ()))
        self._paths = {".".join(path): path for path, _ in fields}
        kinds = {".".join(path): kind for path, kind in fields}
        leaves = [field for field, kind in kinds.items() if not pa.types.is_struct(kind)]
        self.kept = [field for field in options.keep_fields if field in kinds]
        try:
            self._found = options.find_fields(
                lambda f: f if f in kinds else MISSING, lambda: leaves
            )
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
        import pyarrow as pa

        return pa.record_batch({field: self.values_in(batch, field) for field in self.kept})

    def slices(self, batch: Any, fields: Sequence[str]) -> Iterator[Any]:
        """Yield the batch in parts that each make a block, once their `fields` are found sound."""
        import pyarrow as pa

        # Invalid UTF-8 is a bad record, and no damage to the file.
        as_bytes = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}
        while len(batch):
            columns = [self.values_in(batch[:MOST_ROWS], field) for field in fields]
            columns = [c.view(as_bytes[c.type]) if c.type in as_bytes else c for c in columns]
            for column in columns:
                column.validate(full=True)  # pyarrow trusts a file's offsets.
            # The size of other types counts buffers that all slices share.
            sized = [column for column in columns if column.type in as_bytes.values()]
            rows = min(len(batch), MOST_ROWS if len(sized) == len(columns) else FEW_ROWS)
            while rows > 1 and sum(column[:rows].nbytes for column in sized) > 2 * BATCH_BYTES:
                rows //= 2
            yield batch[:rows]
            batch = batch[rows:]

    def records_in(self, batch: Any) -> bytes:
        """Return a record for each row, in the syntax Values."""
        options = self._options
        if not options.joins_fields:
            data = _quickly_terminated(self.values_in(batch, self.text[0]))
            if data is not None:
                return data
        convert = _as_json_values if options.conversation_fields else _as_list
        columns = [
            [MISSING] * len(batch) if field is MISSING else convert(self.values_in(batch, field))
            for field in self._found
        ]
        return b"".join(
            terminated(text_or_error(options, row)) for row in zip(*columns, strict=True)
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
            kind = source.format.name.title()
            raise damaged(source, f"{source.name} as {kind}: {cause_of(error)}") from error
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
    """Return Python values. In a string, a lone surrogate stands for each invalid byte."""
    import pyarrow as pa

    if not _is_string(values.type):
        return list(values.to_pylist())
    strings = values.cast(pa.large_binary()).to_pylist()
    return [s if s is None else s.decode(errors="surrogateescape") for s in strings]


def _as_json_values(values: Any) -> list[Any]:
    convert = _json_converter(values.type)
    return [value if value is None else convert(value) for value in _as_list(values)]


def _json_converter(kind: Any) -> Callable[[Any], Any]:
    """Return a function that drops the nulls which a struct has in place of absent fields."""
    import pyarrow as pa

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
