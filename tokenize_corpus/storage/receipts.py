"""Receipts say what a unit of a job has written, and how far it has read."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
import xxhash
from msgspec import Struct

from tokenize_corpus.options.base import from_builtins, to_builtins
from tokenize_corpus.options.inputs import OnError
from tokenize_corpus.rows import Counts
from tokenize_corpus.storage.manifest import (
    FileEntry,
    PackingCounts,
    ShardEntry,
    is_ours,
    with_header,
)
from tokenize_corpus.util.records import Cursor

Value = TypeVar("Value", bound=Struct)


@dataclass
class InputTally:
    # How many of the input's stored bytes, which may be compressed, are done.
    stored: int = 0
    lines: int = 0
    counts: Counts = field(default_factory=Counts)
    bad_records: int = 0
    # Of the bad records, those that were skipped and those that had no text.
    bad_skipped: int = 0
    textless: int = 0
    # The line and the problem of the first few bad records.
    first_bad: list[tuple[int, str]] = field(default_factory=list)
    warning: str | None = None

    @property
    def has_no_text(self) -> bool:
        return 0 < self.textless == self.counts.records_read + self.bad_skipped


class Written(Struct, omit_defaults=True):
    """The staged files of a unit, and all that its writer needs to go on with them."""

    closed: list[ShardEntry]
    # The shard that is being written, and the key of the chunks that belong in it.
    open: ShardEntry | None = None
    key: int = 0
    # The file of row lengths, from which the open shard's index will be made.
    lengths: FileEntry | None = None
    # Records with no token, which will join the next shard.
    empty_waiting: int = 0
    origins_waiting: bytes = b""
    packing: PackingCounts | None = None
    packer_key: int = 0
    # A file whose last `begun_bytes` are the ids of the packed row that is not full yet.
    begun: FileEntry | None = None
    begun_bytes: int = 0
    # Files that a later stage reads, and that are no part of the output.
    scratch: list[FileEntry] = []

    def closed_files(self) -> list[FileEntry]:
        return [*(entry for shard in self.closed for entry in shard.all_files()), *self.scratch]

    def open_files(self) -> list[FileEntry]:
        of_shard = self.open.all_files() if self.open else []
        return [*of_shard, *filter(None, (self.lengths, self.begun))]


class Receipt(Struct):
    """A checkpoint is the receipt of a unit that is not done.

    Its `inputs` and closed shards are only those that changed since the checkpoint before it.
    """

    is_done: bool
    # A hash of the job's settings and of the inputs that were read.
    digest: str
    written: Written = msgspec.field(default_factory=lambda: Written([]))
    cursor: Cursor = Cursor()
    # By the position of the input within the unit.
    inputs: dict[int, InputTally] = {}
    # What a later stage needs to know, as JSON's types.
    findings: Any = None
    # Only a unit of `encode` fills in the rest.
    on_error: OnError = "stop"
    engine: str = ""
    engine_reason: str | None = None
    column_types: str | None = None

    @property
    def met_bad_records(self) -> bool:
        return any(tally.bad_records for tally in self.inputs.values())


def tallies_in(receipts: Sequence[Receipt]) -> dict[int, InputTally]:
    """Return the latest tally of each input that a unit's receipts mention."""
    return {position: tally for receipt in receipts for position, tally in receipt.inputs.items()}


def sealed(value: Struct) -> bytes:
    """Return one line: a checksum, and then `value` as JSON."""
    text = json.dumps(with_header(to_builtins(value))).encode()
    return b"%s %s\n" % (xxhash.xxh3_64_hexdigest(text).encode(), text)


def unsealed(content: bytes | None, kind: type[Value], place: object) -> Iterator[Value]:
    """Yield the value of each line, up to the first line that is torn or damaged."""
    for line in (content or b"").splitlines():
        checksum, _, text = line.partition(b" ")
        if checksum != xxhash.xxh3_64_hexdigest(text).encode():
            return
        if is_ours(decoded := json.loads(text), place):
            yield from_builtins(decoded, kind)
