"""One run of `encode` on one machine, from the checks before it to the commit."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

from tokenize_corpus.api.input_arguments import per_file_names
from tokenize_corpus.core.errors import InputError
from tokenize_corpus.engines.loading import LoadedTokenizer, load_tokenizer
from tokenize_corpus.job import report as encode_report
from tokenize_corpus.job.destination.placement import choose_destination
from tokenize_corpus.job.output_options import OutputOptions, SettledOutput
from tokenize_corpus.job.pipeline import bad_records
from tokenize_corpus.job.pipeline.parts import parts_of, tokenizing
from tokenize_corpus.job.pipeline.tally import Tally
from tokenize_corpus.job.report import RunNotes
from tokenize_corpus.job.results import EncodeResult, Progress
from tokenize_corpus.job.resuming import ResumableWriter
from tokenize_corpus.sources.finding.inputs import FoundInputs
from tokenize_corpus.sources.options import ReadOptions
from tokenize_corpus.sources.plan import Plan
from tokenize_corpus.sources.readers.base import total_size
from tokenize_corpus.storage.destinations import Destination
from tokenize_corpus.storage.manifest import Manifest
from tokenize_corpus.tokenizer.fairseq_dictionary import layout_needed_by_fairseq
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.tokenizer.model_files import ModelFiles
from tokenize_corpus.tokenizer.options import TokenizerOptions

# A chunk becomes one member of a compressed output, so there its size shapes the bytes.
_MEMBER_INPUT_SIZE = 1 << 20


@dataclass(frozen=True)
class EncodeJob:
    found: FoundInputs
    reading: ReadOptions
    output: str
    shape: OutputOptions
    tokenizer: TokenizerOptions
    workers: int
    chunk_size: int
    shard_size: int
    overwrite: bool
    progress: Callable[[Progress], object] | None
    started: float

    def run(self) -> EncodeResult:
        notes = RunNotes(self.started, list(self.found.warnings))
        inputs, shape = self.found.inputs, self.shape
        names = per_file_names(inputs, shape.format.shard_suffix) if shape.per_file else None
        destination = self.guarded_destination(names)
        destination.protect(self.model_files.statuses())
        plan = self.plan(sharded=destination.sharded)
        with destination:
            loaded, settled = self.loaded
            notes.hints = encode_report.hints_for(loaded, shape)
            job = encode_report.describe_job(plan, self.tokenizer, loaded, settled.settings())
            if manifest := destination.finished_earlier(job):
                notes.up_to_date = not destination.completed_commit
                notes.resumed_bytes = (
                    (total_size(inputs) or 0) if destination.completed_commit else 0
                )
            else:
                manifest = self._carry_out(job, plan, loaded, settled, destination, notes)
        return encode_report.result_of(manifest, destination.manifest_path, notes)

    def guarded_destination(self, per_file_names: list[str] | None) -> Destination:
        destination = choose_destination(
            self.output, self.shape.format, overwrite=self.overwrite, per_file_names=per_file_names
        )
        destination.protect({source.name: source.status for source in self.found.inputs})
        return destination

    def plan(self, *, sharded: bool) -> Plan:
        return Plan(
            self.found.inputs,
            self.reading,
            _MEMBER_INPUT_SIZE if self.shape.format.compression else self.chunk_size,
            self.shard_size if sharded else None,
            self.shape.per_file,
            self.workers,
        )

    @cached_property
    def model_files(self) -> ModelFiles:
        return find_model(self.tokenizer)

    @cached_property
    def loaded(self) -> tuple[LoadedTokenizer, SettledOutput]:
        with layout_needed_by_fairseq() if self.shape.format.has_dictionary else nullcontext():
            loaded = load_tokenizer(self.model_files, self.tokenizer)
        return loaded, SettledOutput(self.shape, loaded, self.tokenizer.model)

    def _carry_out(
        self,
        job: Manifest,
        plan: Plan,
        loaded: LoadedTokenizer,
        settled: SettledOutput,
        destination: Destination,
        notes: RunNotes,
    ) -> Manifest:
        if settled.dictionary is not None:
            destination.expect_dictionary(settled.dictionary)
        tally = Tally(plan.inputs)
        columns = settled.columns(self.reading, tally)
        shards = settled.shard_writer(destination, columns)
        writer = ResumableWriter(destination, shards, tally)
        notes.warnings += writer.resume(job, overwrite=self.overwrite)
        notes.resumed_bytes, resumed_offset = tally.stored, tally.cursor.offset
        total_bytes = total_size(plan.inputs)

        def report() -> None:
            if self.progress:
                self.progress(encode_report.progress_of(tally, total_bytes, notes))

        with writer.keeping_work():
            process = tokenizing(loaded.engine, settled.format.render, with_origins=bool(columns))
            with parts_of(plan, process, tally, self.workers, columns) as parts:
                report()
                for part in parts:
                    writer.write(part)
                    report()
            files = writer.finish()
            if problem := bad_records.nothing_had_text(tally):
                writer.discard()
                raise InputError(problem)
            notes.unpacked_bytes = tally.cursor.offset - resumed_offset
            notes.warnings += bad_records.input_warnings(tally)
            manifest = encode_report.complete(
                job, tally, notes.resumed_bytes, shards.packing_counts(), files
            )
            notes.warnings += destination.commit(manifest)
        return manifest
