"""What `train` reports, during a run and after it."""

from dataclasses import dataclass
from pathlib import Path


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
