"""The work of `encode`: one stage, whose units tokenize ranges of the inputs."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from tokenize_corpus.chat.loading import with_chat
from tokenize_corpus.commands.encode.unit import EncodeOrder
from tokenize_corpus.commands.output_arguments import pad_token
from tokenize_corpus.engine.loading import LoadedTokenizer, load_tokenizer
from tokenize_corpus.formats.shards import all_shards
from tokenize_corpus.formats.table import FORMATS, format_of
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.plan import Plan, units_of
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.options.settings import Settings
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.run.control_tokens import refuse_meant_tokens, with_template_tokens
from tokenize_corpus.run.destination import Manifests
from tokenize_corpus.run.options import RunOptions
from tokenize_corpus.run.pipeline.columns import FurtherColumns
from tokenize_corpus.run.pipeline.parts import parts_of, tokenizing, useful_workers
from tokenize_corpus.run.pipeline.tally import Tally
from tokenize_corpus.run.results import RunNotes, manifest_of
from tokenize_corpus.run.runner import Runner
from tokenize_corpus.run.work import Work
from tokenize_corpus.storage.files import using_scratch
from tokenize_corpus.storage.manifest import InputEntry, JobRecord, TokenizerEntry
from tokenize_corpus.storage.receipts import Receipt
from tokenize_corpus.storage.staging import Staging
from tokenize_corpus.tokenizer import fairseq_dictionary
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.tokenizer.model_files import (
    ModelFiles,
    PackedModel,
    packed_model,
    unpacked_model,
)
from tokenize_corpus.util.errors import Advice, DisagreementError, InputError, PipeClosedError

_SYMBOLS_SHOWN = 6
# A chunk becomes one member of a compressed output, so there its size shapes the bytes.
_MEMBER_INPUT_SIZE = 1 << 20


class Job(Struct, frozen=True, kw_only=True):
    """All that `encode` was asked to do."""

    inputs: list[Input]
    output: str
    tokenizer: TokenizerOptions
    reading: ReadOptions
    writing: OutputOptions
    run: RunOptions
    chunk_size: int
    is_chunk_size_given: bool

    def plan(self) -> Plan:
        size = _MEMBER_INPUT_SIZE if self.writing.compression else self.chunk_size
        return Plan(self.inputs, self.reading, size, self.writing.shard_size, self.writing.per_file)


class EncodeWork(Work):
    def __init__(self, job: Job, files: ModelFiles, notes: RunNotes) -> None:
        self._loaded, self.record = _load(job, files)
        library = self._loaded.library
        job = replace(job, reading=with_template_tokens(job.reading, library))
        refuse_meant_tokens(job.plan(), [library], job.tokenizer)
        self._job, self._files = job, files
        self.shared_files = format_of(self.record.settings).shared_files(self.record, library)
        notes.hints = tuple(_hints(library))
        streams = {source.format.name for source in job.inputs if not source.file}
        noun = "dataset" if "dataset" in streams else "pipe"
        self.why_no_resuming = f"A {noun} cannot resume" if streams else None
        # After a share of a job array: its stored bytes, and the units that no share has done.
        self.share_bytes = self.missing_units = 0

    def prepare(self, runner: Runner) -> None:
        job, record, units = self._job, self.record, units_of(self._job.plan())
        runner.tools, runner.workers = self._loaded, useful_workers(runner.workers, job.plan())
        if job.run.scheduler is not None:
            load = partial(_load_on_worker, packed_model(self._files), job.tokenizer)
            runner.connect([*record.libraries, *format_of(record.settings).writer_modules], load)
        self.unit_count, types = len(units), self._column_types() if units[1:] else None
        is_fast = self._loaded.engine.name == "fast" and not record.settings.chat
        self._orders = [
            EncodeOrder(
                name=str(unit.number),
                size=unit.size,
                unit=unit,
                record=replace(record, inputs=record.inputs[unit.first_input : end]),
                column_types=types,
                grows_chunks=is_fast and not (job.is_chunk_size_given or job.writing.compression),
            )
            for unit in units
            for end in [unit.first_input + len(unit.plan.inputs)]
        ]

    def run_stages(self, runner: Runner) -> Manifests:
        staging = runner.target if isinstance(runner.target, Staging) else None
        orders, tally = runner.share_of(self._orders), Tally(self._job.inputs)
        size = sum(order.size or 0 for order in orders)
        runner.expect(None if self.why_no_resuming else size)
        receipts = self._tokenize(runner)
        for order, receipt in zip(orders, receipts, strict=True):
            # A share skips units, so it has to count the lines that came before one.
            count_lines = order.unit.plan.lines_before if runner.is_share else None
            tally.absorb(order.unit.first_input, receipt.inputs, count_lines)
        problem = tally.no_text_problem(is_chat=self.record.settings.chat) or self._shift_problem(
            tally
        )
        if problem and not runner.is_share:
            if staging:
                staging.discard()
            raise InputError(problem)
        runner.notes.warnings += tally.warnings()
        manifest = manifest_of(self.record, tally.inputs, receipts, runner.notes)
        manifest.first_bad_records = tally.first_bad_records()
        if staging and runner.is_share:
            self.share_bytes = size
            self.missing_units = len(staging.missing_units(self.unit_count))
        elif staging:
            writer = partial(orders[0].writer, orders[0].tally_of(receipts[:1]))
            manifest.files = all_shards(staging, format_of(manifest.settings), receipts, writer)
        return {"": manifest}

    def _tokenize(self, runner: Runner) -> list[Receipt]:
        try:
            return runner.run_share("tokenize", self._orders)
        except BaseException as error:
            why = self.why_no_resuming
            if not isinstance(runner.target, Staging):
                why = why or "A pipe cannot resume"
            if why and runner.done and not isinstance(error, DisagreementError | PipeClosedError):
                error.add_note(Advice(f"{why}: the next run starts again."))
            raise

    def _shift_problem(self, tally: Tally) -> str | None:
        """Return an error's message if skipping has put parallel texts out of step.

        Files count as parallel if each has as many lines as another.
        """
        fixes = ["use --on-error replace"] * any(read.bad_skipped for read in tally.inputs)
        fixes += ["leave out --skip-empty"] * bool(tally.counts.skipped_records)
        by_lines: dict[int, list[tuple[int, str]]] = {}
        for source, read in zip(tally.sources, tally.inputs, strict=True):
            by_lines.setdefault(read.lines, []).append((read.counts.records, source.name))
        if fixes and self._job.writing.per_file and min(map(len, by_lines.values())) > 1:
            for (fewest, name), *_, (most, other) in map(sorted, by_lines.values()):
                if fewest < most:
                    return (
                        f"{name} has as many lines as {other}, and skipping would shift them "
                        f"against each other. If they are parallel texts, {' and '.join(fixes)}. "
                        "If not, tokenize them separately."
                    )
        return None

    def _column_types(self) -> str | None:
        """Let the first records decide the further columns' types, which every unit must know."""
        plan, settings, tally = self._job.plan(), self.record.settings, Tally(self._job.inputs)
        if columns := FurtherColumns.of(settings, plan.options, tally):
            process = tokenizing(self._loaded.engine, format_of(settings).render, with_origins=True)
            with parts_of(plan, process, tally, 1, columns) as parts:
                next(parts)
        return tally.column_types


def _load(job: Job, files: ModelFiles) -> tuple[LoadedTokenizer, JobRecord]:
    """Load the tokenizer and record the job. Refuse what the tokenizer rules out."""
    chosen, writing, model = FORMATS[job.writing.format], job.writing, job.tokenizer.model
    with fairseq_dictionary.layout_needed_by_fairseq() if chosen.has_dictionary else nullcontext():
        loaded = with_chat(load_tokenizer(files, job.tokenizer), job.tokenizer)
    library = loaded.library
    chosen = chosen.for_tokenizer(writing.dtype, library, model)
    bos, eos = (
        token.piece if token else None for token in (loaded.framing.bos, loaded.framing.eos)
    )
    pad = pad_token(library, eos, "--pack-tail pad") if writing.pack_tail == "pad" else None
    settings = Settings.of(
        job.tokenizer,
        job.reading,
        writing,
        backend=library.backend,
        id_layout=library.id_layout,
        bos_token=bos,
        eos_token=eos,
        dtype=chosen.dtype,
        pad_token=pad,
    )
    record = JobRecord(
        engine=loaded.engine.name,
        engine_reason=loaded.engine_reason,
        tokenizer=TokenizerEntry.of(model, library, [*settings.special_tokens, bos, eos, pad]),
        libraries=library.versions,
        settings=settings,
        inputs=list(map(_input_entry, job.inputs)),
    )
    return loaded, record


def _hints(library: Library) -> Iterator[str]:
    if symbols := [symbol for symbol in library.uncut_symbols if not symbol.isspace()]:
        shown = " ".join(symbols[:_SYMBOLS_SHOWN]) + (" ..." if symbols[_SYMBOLS_SHOWN:] else "")
        yield (
            f"the model defines {shown}; --special-token cuts the text at such a symbol, "
            f"giving '▁a {symbols[0]} ▁b' in place of '▁a ▁ {symbols[0]} ▁b'."
        )


def _input_entry(source: Input) -> InputEntry:
    name, kind = source.name, source.format.name
    if not (file := source.file):
        return InputEntry(name, None, kind, 0, None, None)
    return InputEntry(name, file.path, kind, file.size, file.mtime_ns, file.fingerprint)


def _load_on_worker(model: PackedModel, options: TokenizerOptions) -> LoadedTokenizer:
    with using_scratch(), unpacked_model(model) as files:
        return with_chat(load_tokenizer(files, options), options)
