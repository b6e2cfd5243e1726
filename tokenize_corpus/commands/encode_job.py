"""The driver: chunks go out to workers, and their results are written in input order."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tokenize_corpus.commands import encode_report
from tokenize_corpus.commands.encode_report import Tally
from tokenize_corpus.commands.results import EncodeResult, Progress
from tokenize_corpus.core.errors import RecordError, TokenizeCorpusError
from tokenize_corpus.core.tokens import Counts
from tokenize_corpus.encoders.loading import Encoder, find_model, load_encoder
from tokenize_corpus.encoders.options import TokenizerOptions
from tokenize_corpus.executors.processes import WorkerPool
from tokenize_corpus.sinks.destinations import Destination, choose_destination
from tokenize_corpus.sinks.formats import Format
from tokenize_corpus.sinks.manifest import FileEntry
from tokenize_corpus.sinks.shards import ShardWriter
from tokenize_corpus.sources.chunks import Cutter
from tokenize_corpus.sources.inputs import Chunk, plan_chunks, total_size
from tokenize_corpus.sources.readers import Input


class _Part(NamedTuple):
    """A worker's answer for one chunk."""

    input_index: int
    shard: int
    input_bytes: int
    outcome: tuple[object, Counts] | RecordError
    warning: str | None


@dataclass(frozen=True)
class EncodeJob:
    inputs: list[Input]
    output: str
    format: Format
    tokenizer: TokenizerOptions
    workers: int
    chunk_size: int
    shard_size: int
    overwrite: bool
    progress: Callable[[Progress], object] | None

    def run(self) -> EncodeResult:
        started = time.monotonic()
        most_shards = -(-(total_size(self.inputs) or 0) // self.shard_size)
        destination = choose_destination(
            self.output, self.format, overwrite=self.overwrite, most_shards=most_shards
        )
        cutter = Cutter(self.chunk_size, self.shard_size if destination.sharded else None)
        destination.protect({source.name: source.status for source in self.inputs})
        model_files = find_model(self.tokenizer)
        destination.protect(model_files.statuses())
        with destination:
            encoder = load_encoder(model_files, self.tokenizer)
            job = encode_report.describe_job(
                self.inputs, self.tokenizer, encoder, self.format.name, cutter.shard_size
            )
            tally = Tally(self.inputs, encode_report.hints_for(encoder))
            manifest = earlier = destination.finished_earlier(job)
            if manifest is None:
                manifest = tally.complete(job, self._tokenize(encoder, cutter, destination, tally))
                tally.warnings += destination.commit(manifest)
        return encode_report.result_of(
            manifest,
            destination.manifest_path,
            seconds=time.monotonic() - started,
            up_to_date=bool(earlier),
            warnings=tally.warnings,
            hints=tally.hints,
        )

    def _tokenize(
        self, encoder: Encoder, cutter: Cutter, destination: Destination, tally: Tally
    ) -> list[FileEntry]:
        def work(chunk: Chunk) -> _Part:
            outcome: tuple[object, Counts] | RecordError
            records = chunk.span.read()
            try:
                tokens = encoder.engine.encode(records)
                outcome = self.format.render(tokens), tokens.counts()
            except RecordError as error:
                outcome = error
            return _Part(chunk.input_index, chunk.shard, chunk.span.size, outcome, records.warning)

        with (
            WorkerPool(work, self._worker_count(), expected=(TokenizeCorpusError,)) as pool,
            ShardWriter(destination, self.format) as writer,
        ):
            self._write_parts(pool.map(plan_chunks(self.inputs, cutter)), writer, tally)
            return writer.finish()

    def _write_parts(self, parts: Iterator[_Part], writer: ShardWriter, tally: Tally) -> None:
        if self.progress:
            self.progress(tally.progress())
        for part in parts:
            source = self.inputs[part.input_index]
            if part.warning:
                tally.warnings.append(f"{source.name}: {part.warning}")
            if isinstance(part.outcome, RecordError):
                error = part.outcome
                number = tally.records_read(part.input_index) + error.index + 1
                raise error.kind(f"{source.name}, {source.record_noun} {number}: {error.problem}")
            rendered, counts = part.outcome
            writer.write(part.shard, rendered, counts)
            tally.add(part.input_index, part.input_bytes, counts)
            if self.progress:
                self.progress(tally.progress())

    def _worker_count(self) -> int:
        """No more than there are chunks."""
        size = total_size(self.inputs)
        if size is None:
            return self.workers
        return min(self.workers, size // self.chunk_size + len(self.inputs))
