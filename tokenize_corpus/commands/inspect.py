"""The `inspect` command: what an output holds."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Any

from tokenize_corpus.commands.dataset import StoredTokens
from tokenize_corpus.formats.finished import FinishedOutput, open_splits
from tokenize_corpus.formats.parquet import NO_LOSS
from tokenize_corpus.options.base import Plain, optional, takes
from tokenize_corpus.options.checks import whole_number
from tokenize_corpus.options.tokenizer import FinishedOutputOptions
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.lazy import np

if TYPE_CHECKING:
    from tokenize_corpus.commands.mix.origins import Origin


@dataclass(frozen=True, kw_only=True)
class LengthRange:
    shortest: int
    longest: int
    rows: int


@dataclass(frozen=True, kw_only=True)
class Lengths:
    """Of an output's rows, in tokens."""

    shortest: int
    median: int
    mean: float
    longest: int
    histogram: tuple[LengthRange, ...]


@dataclass(frozen=True, kw_only=True)
class Segment:
    """A run of tokens that are all trained, or all not."""

    text: str
    is_trained: bool


@dataclass(frozen=True, kw_only=True)
class Record:
    number: int
    ids: tuple[int, ...]
    pieces: tuple[str, ...]
    text: str
    # Only where the output has a mask. A label is the id, or -100 if the token is not trained.
    labels: tuple[int, ...] | None = None
    segments: tuple[Segment, ...] | None = None
    # Only for a row of a mix: the documents in it.
    origins: tuple["Origin", ...] = ()


@dataclass(frozen=True, kw_only=True)
class InspectResult:
    manifest: dict[str, Any]
    # As many as there are records, unless they are packed.
    rows: int
    # None if there are no rows, or one record was asked for.
    lengths: Lengths | None
    record: Record | None
    # Only for a whole mix, whose other fields are those of its training split.
    splits: dict[str, "InspectResult"] = field(default_factory=dict)

    @property
    def records(self) -> int:
        return int(self.manifest["records"])

    @property
    def tokens(self) -> int:
        return int(self.manifest["tokens"])

    @property
    def unknown_rate(self) -> float:
        return int(self.manifest["unknown_tokens"]) / (self.tokens or 1)


class InspectOptions(FinishedOutputOptions):
    record: Plain[int | None] = optional(
        whole_number(0), "N", "Show this record alone. The first is 0."
    )


@takes(InspectOptions)
def inspect(options: InspectOptions) -> InspectResult:
    """The manifest of `output`, with the lengths of all its rows, or else with row `record`.

    Rows count from 0. Showing one needs the tokenizer; `model` says where it is, if it has moved.
    In the folder of a whole mix, `record` is a row of the training split.
    """
    if options.model is not None and options.record is None:
        raise UsageError("--model is used only by --record. Pass that too, or leave it out.")
    found = open_splits(options.output)
    if "" in found or options.record is not None:
        return _inspected(next(iter(found.values())), options)
    splits = {name: _inspected(finished, options) for name, finished in found.items()}
    return replace(next(iter(splits.values())), splits=splits)


def _inspected(finished: FinishedOutput, options: InspectOptions) -> InspectResult:
    stored, number = StoredTokens(finished, options.model), options.record
    return InspectResult(
        manifest=stored.manifest_as_written(),
        rows=len(stored),
        lengths=_lengths(stored) if number is None else None,
        record=None if number is None else _record(finished, stored, number),
    )


def _record(finished: FinishedOutput, stored: StoredTokens, number: int) -> Record:
    if not 0 <= number < len(stored):
        choices = (
            f"Give one from 0 to {len(stored) - 1:,}" if len(stored) else "The output is empty"
        )
        raise UsageError(f"--record {number}: there is no such record. {choices}.")
    stored.prepare()
    row = stored.row(number)
    ids, pieces = tuple(stored.ids(row).tolist()), tuple(stored.pieces(row))
    record = Record(number=number, ids=ids, pieces=pieces, text=stored.text(row))
    if finished.format.has_mask:
        labels, text_of = tuple(stored.labels(row).tolist()), stored.vocabulary.text_of
        runs = groupby(zip(pieces, labels, strict=True), lambda token: token[1] != NO_LOSS)
        segments = (
            Segment(text=text_of([p for p, _ in run]), is_trained=is_on) for is_on, run in runs
        )
        record = replace(record, labels=labels, segments=tuple(segments))
    if finished.manifest.mix:
        from tokenize_corpus.commands.mix.origins import origins_of

        shard, within = stored.locate(number)
        origins = origins_of(finished, finished.manifest.files[shard], within)
        record = replace(record, origins=tuple(origins))
    return record


def _lengths(stored: StoredTokens) -> Lengths | None:
    rows_by_length: Counter[int] = Counter()
    for block in stored.lengths():
        values, counts = np.unique(block, return_counts=True)
        rows_by_length.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
    if not rows_by_length:
        return None
    lengths = sorted(rows_by_length)
    rows_up_to = list(accumulate(rows_by_length[length] for length in lengths))
    total = rows_up_to[-1]
    by_bits: Counter[int] = Counter()
    for length, rows in rows_by_length.items():
        by_bits[length.bit_length()] += rows
    return Lengths(
        shortest=lengths[0],
        median=lengths[bisect_right(rows_up_to, (total - 1) // 2)],
        mean=sum(length * rows for length, rows in rows_by_length.items()) / total,
        longest=lengths[-1],
        histogram=tuple(
            LengthRange(
                shortest=max((1 << bits) // 2, lengths[0]),
                longest=min((1 << bits) - 1, lengths[-1]),
                rows=by_bits[bits],
            )
            for bits in range(min(by_bits), max(by_bits) + 1)
        ),
    )
