"""A job: all that `encode` was asked to do, as one value."""

from collections.abc import Sequence

from msgspec import Struct

from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.options.settings import OutputSettings
from tokenize_corpus.tokenizer.options import TokenizerOptions

# A chunk becomes one member of a compressed output, so there its size shapes the bytes.
_MEMBER_INPUT_SIZE = 1 << 20


class RunOptions(Struct, frozen=True, kw_only=True):
    """How the work is done. None of this changes the output."""

    workers: int
    overwrite: bool
    chunk_size: int = 1 << 20
    # The address of a Dask scheduler, or a Client.
    scheduler: object = None
    # In a job array: the number of this share, and the number of shares.
    task: tuple[int, int] | None = None


class Job(Struct, frozen=True, kw_only=True):
    inputs: list[Input]
    output: str
    tokenizer: TokenizerOptions
    reading: ReadOptions
    writing: OutputSettings
    run: RunOptions
    # The inputs, and between them the files of their folders that were left out as no data.
    listed: Sequence[Input] = ()

    def plan(self) -> Plan:
        size = _MEMBER_INPUT_SIZE if self.writing.compression else self.run.chunk_size
        return Plan(self.inputs, self.reading, size, self.writing.shard_size, self.writing.per_file)
