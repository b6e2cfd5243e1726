"""What a job reports, during a run and after it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Progress:
    """Passed to `encode`'s callback once the tokenizer is loaded, and then for each chunk."""

    input_bytes: int
    # None when an input is a stream.
    total_bytes: int | None
    # Of `input_bytes`, those that an earlier run did.
    resumed_bytes: int = 0
    records: int
    tokens: int
    hints: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class OutputResult:
    """What one output holds. Counts are of the records, BOS and EOS included, before packing."""

    records: int
    tokens: int
    # None unless the output has a mask.
    trained_tokens: int | None = None
    # With `pack`: rows, short_rows, padding_tokens and dropped_tokens.
    packing: dict[str, int] | None = None
    # What opens the output in its trainer. None for text, a pipe, or no tokens.
    trainer_line: str | None = None
    # The data files, without indexes. URLs are strings. A stream, a `task` and a dry run have none.
    files: tuple[Path | str, ...] = ()
    manifest: Path | str | None = None


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """What one run of a job did."""

    # The inputs as they are stored, and how much of that an earlier run did.
    input_bytes: int
    resumed_bytes: int
    seconds: float
    # True if the folder already held this very result, and was left alone.
    up_to_date: bool
    warnings: tuple[str, ...]
    hints: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class EncodeResult(OutputResult, RunResult):
    """What `encode` returns."""

    unknown_tokens: int
    skipped_records: int
    # Those that `on_error` replaced or skipped, and the place and problem of the first few.
    bad_records: int
    first_bad_records: tuple[str, ...]
    # What this run read, once decompressed.
    unpacked_bytes: int
    backend: str
    # "fast" or "library", and the reason if it is the latter.
    engine: str
    engine_reason: str | None
    # None where a tokenizer.json has a numbering of its own.
    id_layout: str | None
    # The id of each special token that was asked for, and of BOS and EOS.
    added_tokens: dict[str, int]
    # After a `task`: the planned shards that no share has done yet.
    missing_shards: int | None

    @property
    def unknown_rate(self) -> float:
        return self.unknown_tokens / self.tokens if self.tokens else 0.0
