"""A chunk's tokens, as an engine hands them to an output format."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

ID_BYTES = LENGTH_BYTES = 4
ID_WIDTHS = {"uint16": 2, "int32": 4, "uint32": 4, "int64": 8}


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
    """All ids back to back, and the number of ids in each row, as int32."""

    ids: bytes
    lengths: bytes
    # For Parquet: Arrow arrays, with a value for each row.
    columns: tuple[Any, ...] = ()


class Tokens(Protocol):
    def counts(self) -> Counts: ...

    def piece_lines(self) -> bytes: ...

    def id_lines(self) -> bytes: ...

    def arrays(self, id_width: int = ID_BYTES) -> IdArrays:
        """Each id takes `id_width` bytes. The caller knows that all of them fit."""

    def kept_records(self) -> list[int]:
        """Return the places in the chunk of the records that `skip_empty` did not drop."""
