"""What the commands report, during a run and after it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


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
class EncodeResult:
    """Counts are of the records, BOS and EOS included, before any packing."""

    records: int
    tokens: int
    unknown_tokens: int
    skipped_records: int
    # Those that `on_error` replaced or skipped, and the place and problem of the first few.
    bad_records: int
    first_bad_records: tuple[str, ...]
    # The inputs as they are stored, and how much of that an earlier run did.
    input_bytes: int
    resumed_bytes: int
    # What this run read, once decompressed.
    unpacked_bytes: int
    seconds: float
    backend: str
    # "fast" or "library", and the reason if it is the latter.
    engine: str
    engine_reason: str | None
    # None where a tokenizer.json has a numbering of its own.
    id_layout: str | None
    # The id of each special token that was asked for, and of BOS and EOS.
    added_tokens: dict[str, int]
    # With `pack`: rows, short_rows, padding_tokens and dropped_tokens.
    packing: dict[str, int] | None
    # What opens the output in its trainer. None for text, a pipe, or no tokens.
    trainer_line: str | None
    # The data files, without indexes. URLs are strings. Empty, and None, for a stream or a `task`.
    files: tuple[Path | str, ...]
    manifest: Path | str | None
    # After a `task`: the planned shards that no share has done yet.
    missing_shards: int | None
    # True if the folder already held this very result, and was left alone.
    up_to_date: bool
    warnings: tuple[str, ...]
    hints: tuple[str, ...]

    @property
    def unknown_rate(self) -> float:
        return self.unknown_tokens / self.tokens if self.tokens else 0.0


@dataclass(frozen=True, kw_only=True)
class VerifyResult:
    """What was found in an output that passed."""

    records: int
    tokens: int
    files: tuple[Path | str, ...]
    manifest: Path | str
    deep: bool
    # With `deep`: what the output was made again with, such as "the library".
    compared_with: str | None = None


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
class Record:
    number: int
    ids: tuple[int, ...]
    pieces: tuple[str, ...]
    text: str


@dataclass(frozen=True, kw_only=True)
class InspectResult:
    manifest: dict[str, Any]
    # As many as there are records, unless they are packed.
    rows: int
    # None if there are no rows, or one record was asked for.
    lengths: Lengths | None
    record: Record | None

    @property
    def records(self) -> int:
        return int(self.manifest["records"])

    @property
    def tokens(self) -> int:
        return int(self.manifest["tokens"])

    @property
    def unknown_rate(self) -> float:
        return int(self.manifest["unknown_tokens"]) / (self.tokens or 1)


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    files: tuple[Path, ...]
    vocab_size: int
    warnings: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class TrainProgress:
    """Passed to `train`'s callback for each chunk read, and then several times a second."""

    # "counting", "sampling" or "training".
    stage: str
    # In the first two. The total is None when an input is a stream.
    input_bytes: int = 0
    total_bytes: int | None = None
    # In the last, whose first call comes before the trainer starts.
    algorithm: str | None = None
    status: str = ""
    sample_records: int = 0
    sample_bytes: int = 0
    memory_needed: int = 0


@dataclass(frozen=True, kw_only=True)
class LanguageReport:
    label: str
    # Those that are not blank.
    records_found: int
    bytes_found: int
    blank_records: int
    bytes_cut: int
    # Repeats count each time.
    records_used: int
    bytes_used: int
    records_split: int
    # Of all records.
    share_before: float
    share_after: float
    # On a sample of the records found.
    tokens_per_word: float
    bytes_per_token: float
    unknown_rate: float


@dataclass(frozen=True, kw_only=True)
class Trained:
    algorithm: str
    vocab_size: int
    folder: Path
    files: tuple[Path, ...]
    seconds: float
    peak_memory: int
    languages: tuple[LanguageReport, ...]


@dataclass(frozen=True, kw_only=True)
class TrainResult:
    # One for each algorithm.
    tokenizers: tuple[Trained, ...]
    bad_records: int
    first_bad_records: tuple[str, ...]
    warnings: tuple[str, ...]
