"""What `train` reports, during a run and after it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tokenize_corpus.run.results import ReadResult
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.util.sums import Efficiency


@dataclass(frozen=True, kw_only=True)
class TrainProgress:
    """Passed to `train`'s callback for each chunk read, and then several times a second."""

    # "counting", "sampling" or "training".
    stage: str
    # These are set while counting and sampling. The total is None when an input is a stream.
    input_bytes: int = 0
    total_bytes: int | None = None
    # These are set while training. Its first call comes before the trainer starts.
    algorithm: str | None = None
    status: str = ""
    sample_records: int = 0
    sample_bytes: int = 0
    memory_needed: int = 0


@dataclass(kw_only=True)
class LanguageCounts:
    label: str
    # Blank records do not count as found.
    records_found: int = 0
    bytes_found: int = 0
    blank_records: int = 0
    # The part of `bytes_found` that `truncate` cuts off.
    bytes_cut: int = 0
    # A repeated record counts each time.
    records_used: int = 0
    bytes_used: int = 0
    # The records used that reach the trainer in several parts.
    records_split: int = 0


@dataclass(kw_only=True)
class LanguageReport(LanguageCounts):
    # The language's share of all records found, and of all records used.
    share_before: float
    share_after: float
    # These are measured with the new tokenizer, on some of the records found.
    tokens_per_word: float
    bytes_per_token: float
    unknown_rate: float


@dataclass(frozen=True, kw_only=True)
class Trained:
    algorithm: str
    vocab_size: int
    folder: Path
    files: tuple[Path, ...]
    # "fast" or "library". The reason says why the fast engine was not used.
    engine: str
    engine_reason: str | None
    seconds: float
    peak_memory: int
    languages: tuple[LanguageReport, ...]


@dataclass(frozen=True, kw_only=True)
class TrainResult(ReadResult):
    # There is one for each algorithm.
    tokenizers: tuple[Trained, ...]


def language_reports(
    library: Library, languages: Sequence[LanguageCounts], trials: Mapping[str, Sequence[bytes]]
) -> tuple[LanguageReport, ...]:
    """Try the new tokenizer on each language's trial records."""
    found = sum(own.records_found for own in languages)
    used = sum(own.records_used for own in languages)
    reports = []
    for own in languages:
        trial = trials[own.label]
        ids = [n for row in library.encode([record.decode() for record in trial]) for n in row.ids]
        unknowns = sum(number == library.unknown_id for number in ids)
        words = sum(len(record.split()) for record in trial)
        rates = Efficiency(words, sum(map(len, trial)), len(ids), unknowns).rates()
        shares = {"share_before": own.records_found / found, "share_after": own.records_used / used}
        reports.append(LanguageReport(**{**vars(own), **shares, **rates}))
    return tuple(reports)
