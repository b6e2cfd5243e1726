"""A chunk's tokens, as encoders hand them to sinks."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

ID_BYTES = 4


@dataclass(frozen=True)
class Counts:
    """What was written, BOS and EOS included, and what `skip_empty` left out."""

    records: int = 0
    tokens: int = 0
    unknown_tokens: int = 0
    skipped_records: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.records + other.records,
            self.tokens + other.tokens,
            self.unknown_tokens + other.unknown_tokens,
            self.skipped_records + other.skipped_records,
        )

    @property
    def records_read(self) -> int:
        return self.records + self.skipped_records


class IdArrays(NamedTuple):
    """Native int32 arrays: all ids back to back, and the number of ids in each record."""

    ids: bytes
    lengths: bytes


class Tokens(Protocol):
    def counts(self) -> Counts: ...

    def piece_lines(self) -> bytes: ...

    def id_lines(self) -> bytes: ...

    def arrays(self) -> IdArrays: ...
