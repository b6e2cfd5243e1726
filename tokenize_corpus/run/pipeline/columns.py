"""The further columns of a Parquet output: kept input fields, and where each record came from."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import accumulate, chain
from typing import Any, NamedTuple, Self

from tokenize_corpus.formats.parquet import IDS_COLUMN
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.run.pipeline import column_types
from tokenize_corpus.run.pipeline.column_types import COLUMN_TYPES, MisfitError
from tokenize_corpus.run.pipeline.tally import Failure, Origins, Part, Tally
from tokenize_corpus.util.errors import InputError, RecordError, UsageError
from tokenize_corpus.util.lazy import pa
from tokenize_corpus.util.records import MISSING

_PROVENANCE = {"source_file": "string", "source_line": "int64"}
# The first records decide the columns' types: this many, or fewer if they are long.
_DECIDING_RECORDS = 1000
_DECIDING_TOKENS = 1 << 22


class KeptField(NamedTuple):
    name: str
    type: str | None

    def __str__(self) -> str:
        return f"{self.name}:{self.type}" if self.type else self.name


def kept_fields(given: str | Iterable[str], *, provenance: bool) -> tuple[KeptField, ...]:
    fields: dict[str, KeptField] = {}
    for text in [given] if isinstance(given, str) else given:
        name, _, kind = text.rpartition(":")
        field = KeptField(name, kind) if kind in COLUMN_TYPES else KeptField(text, None)
        if not field.name or not field.name.isprintable():
            raise UsageError(f"--keep-field {text!r}: not a name. Give one such as id or meta.url.")
        if field.name == IDS_COLUMN or (provenance and field.name in _PROVENANCE):
            raise UsageError(
                f"--keep-field {text}: the output has its own column of that name. Leave it out."
            )
        fields[field.name] = field
    return tuple(fields.values())


class _Located(NamedTuple):
    part: Part
    lines_before: int
    origins: Origins


class FurtherColumns:
    """Adds the columns to parts. Their types are kept in `tally`, for a resumed run to use."""

    def __init__(self, writing: OutputOptions, reading: ReadOptions, tally: Tally) -> None:
        self._kept = kept_fields(writing.keep_fields, provenance=writing.provenance)
        self._provenance = _PROVENANCE if writing.provenance else {}
        self._reading = reading
        self._tally = tally

    @classmethod
    def of(cls, writing: OutputOptions, reading: ReadOptions, tally: Tally) -> Self | None:
        return cls(writing, reading, tally) if writing.keep_fields or writing.provenance else None

    def fields(self) -> list[Any]:
        assert self._tally.column_types
        return column_types.fields_from_text(self._tally.column_types)

    def attach(self, outcomes: Iterator[Part | Failure]) -> Iterator[Part | Failure]:
        located = self._located(outcomes)
        head = [] if self._tally.column_types else self._decide_types(located)
        fields = self.fields()
        for item in chain(head, located):
            yield item if isinstance(item, Failure) else self._with_columns(item, fields)

    def _located(self, outcomes: Iterator[Part | Failure]) -> Iterator[_Located | Failure]:
        """Give each part its place. The tally cannot, since deciding the types reads ahead."""
        index, line, reader = -1, 0, None
        with ExitStack() as open_input:
            for part in outcomes:
                if isinstance(part, Failure):
                    yield part
                    return
                if part.end.input != index:
                    open_input.close()
                    index, reader = part.end.input, None
                    source, line = self._tally.sources[index], self._tally.lines_done(index)
                    if self._kept and (
                        reader := source.format.field_reader(source, self._reading, line)
                    ):
                        open_input.callback(reader.close)
                assert part.origins
                lines, values = part.origins
                if reader:
                    values = reader.take(part.lines, lines)
                values = values or [[MISSING] * len(lines)] * len(self._kept)
                yield _Located(part, line, Origins(lines, values))
                line += part.lines

    def _decide_types(self, located: Iterator[_Located | Failure]) -> list[_Located | Failure]:
        """Decide the types from the first records, and return the parts that were read for that."""
        head: list[_Located | Failure] = []
        samples: list[list[Any]] = [[] for _ in self._kept]
        records = tokens = 0
        for item in located:
            head.append(item)
            if isinstance(item, Failure):
                break
            lengths = item.part.rendered.lengths[: _DECIDING_RECORDS - records].tolist()
            *before_each, tokens = accumulate(lengths, initial=tokens)
            count = sum(before < _DECIDING_TOKENS for before in before_each)
            for sample, values in zip(samples, item.origins.values, strict=True):
                sample.append(values[:count])
            records += count
            if records >= _DECIDING_RECORDS or tokens >= _DECIDING_TOKENS:
                break
        fields = []
        for (name, named), sample in zip(self._kept, samples, strict=True):
            kind = column_types.named_type(named) if named else column_types.inferred_type(sample)
            if kind is None and not isinstance(head[-1], Failure):
                raise InputError(
                    f"--keep-field {name}: none of the first {records:,} records has that field. "
                    f"Check the name; if later ones have it, give its type, as in {name}:string."
                )
            fields.append((name, kind or "string"))
        self._tally.column_types = column_types.fields_to_text([*fields, *self._provenance.items()])
        return head

    def _with_columns(self, item: _Located, fields: list[Any]) -> Part | Failure:
        part, lines_before, (lines, values) = item
        if self._provenance:
            name = self._tally.sources[part.end.input].name.encode(errors="backslashreplace")
            numbers = [lines_before + line + 1 for line in lines]
            values = [*values, [name.decode()] * len(lines), numbers]
        columns, source = {}, self._tally.sources[part.end.input]
        for number, (field, column) in enumerate(zip(fields, values, strict=True)):
            if source.format.is_untyped and number < len(self._kept):
                column = _from_cells(column, field.type)
            try:
                columns[field.name] = column_types.fitted(column, field.type)
            except MisfitError as misfit:
                problem = (
                    f"the field {field.name!r} does not fit its column, which is {field.type}. "
                    f"Give a type that does, as in --keep-field {field.name}:string."
                )
                return Failure(part.end.input, RecordError(InputError, lines[misfit.row], problem))
        return part._replace(rendered=part.rendered.with_columns(columns))


def _from_cells(cells: list[Any], kind: Any) -> Any:
    """Return a table's cells as an array. Outside a string column, an empty cell is null."""
    absent = (MISSING,) if kind == pa.string() else (MISSING, "")
    strings = pa.array([None if cell in absent else cell for cell in cells], pa.string())
    if kind in (pa.float64(), pa.bool_()):  # 1.50 and TRUE lose only their spelling.
        with suppress(pa.ArrowInvalid):
            return strings.cast(kind)
    return strings
