"""A job: all that `encode` was asked to do, as one value."""

from msgspec import Struct

from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.run.options import RunOptions

# A chunk becomes one member of a compressed output, so there its size shapes the bytes.
_MEMBER_INPUT_SIZE = 1 << 20


class Job(Struct, frozen=True, kw_only=True):
    inputs: list[Input]
    output: str
    tokenizer: TokenizerOptions
    reading: ReadOptions
    writing: OutputOptions
    run: RunOptions
    chunk_size: int

    def plan(self) -> Plan:
        size = _MEMBER_INPUT_SIZE if self.writing.compression else self.chunk_size
        return Plan(self.inputs, self.reading, size, self.writing.shard_size, self.writing.per_file)
