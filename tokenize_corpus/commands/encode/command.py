"""The `encode` command: its options, the job that they make, and its result."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from tokenize_corpus.chat.layouts import conversation_fields
from tokenize_corpus.chat.loading import with_templates
from tokenize_corpus.commands.encode.work import EncodeWork, Job
from tokenize_corpus.commands.input_arguments import inputs_named, read_options
from tokenize_corpus.commands.output_arguments import output_options, writes_mask
from tokenize_corpus.formats.parquet import MASK_COLUMNS
from tokenize_corpus.formats.table import choose_format
from tokenize_corpus.inputs.finding import Inputs
from tokenize_corpus.inputs.readers.formats import INPUT_FORMATS
from tokenize_corpus.options.base import Option, Plain, option, takes
from tokenize_corpus.options.checks import path_or_url
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.run.destination import Destination
from tokenize_corpus.run.options import ChunkOptions, RunOptions
from tokenize_corpus.run.pipeline.columns import kept_fields
from tokenize_corpus.run.pipeline.tally import places_of
from tokenize_corpus.run.placement import Placement, place
from tokenize_corpus.run.results import (
    OutputResult,
    ReadResult,
    RunNotes,
    RunResult,
    emptiness_of,
    output_result,
)
from tokenize_corpus.run.runner import Runner
from tokenize_corpus.run.work import run_work
from tokenize_corpus.storage.manifest import Manifest
from tokenize_corpus.storage.staging import Staging
from tokenize_corpus.storage.unstaged import StreamOutput
from tokenize_corpus.tokenizer.fairseq_dictionary import fairseq_options
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.util.errors import UsageError, without_secrets
from tokenize_corpus.util.paths import StrPath


class EncodeOptions(TokenizerOptions, InputOptions, OutputOptions, RunOptions, ChunkOptions):
    inputs: Plain[Inputs] = option(None, "INPUT", kw_only=False)
    output: Option[StrPath, str] = option(path_or_url, "OUTPUT", kw_only=False)


@dataclass(frozen=True, kw_only=True)
class EncodeResult(OutputResult, RunResult, ReadResult):
    """What `encode` returns."""

    unknown_tokens: int
    skipped_records: int
    # What this run read, once decompressed.
    unpacked_bytes: int
    backend: str
    # "fast" or "library", and the reason if it is the latter.
    engine: str
    engine_reason: str | None
    # None where a tokenizer.json has a numbering of its own.
    id_layout: str | None
    # The id of each special token that was asked for, and of BOS and EOS.
    added_tokens: dict[str, int]
    # After a `task`: the planned shards that no share has done yet.
    missing_shards: int | None

    @property
    def unknown_rate(self) -> float:
        return self.unknown_tokens / self.tokens if self.tokens else 0.0


@takes(EncodeOptions)
def encode(options: EncodeOptions) -> EncodeResult:
    """Tokenize `inputs`, in order, into `output`. Keywords mean what the options do.

    `inputs` is a file, a folder, a glob, or a list of them. Any other iterable of strings, such as
    `iter(texts)`, holds the records themselves. Raises a `TokenizeCorpusError` on failure.

        encode("corpus/", "shards/", model="HuggingFaceTB/SmolLM2-135M", format="megatron")
    """
    notes = RunNotes()
    kept = kept_fields(options.keep_fields, provenance=options.provenance)
    chosen = choose_format(
        options.format, without_secrets(options.output), per_file=options.per_file
    )
    options = options.with_chat_reading().replace(
        is_raw=chosen.holds_pieces,
        needs_separator=(chosen.is_flat or bool(options.pack)) and not options.chat,
        has_mask=options.chat and writes_mask(chosen, trains_on_all=options.train_on == "all"),
    )
    names = tuple(field.name for field in kept)
    if options.has_mask and (taken := set(names).intersection(MASK_COLUMNS)):
        raise UsageError(f"--keep-field {min(taken)}: --chat writes that column. Leave it out.")
    tokenizer, found = TokenizerOptions.of(options), inputs_named(options, options.inputs)
    job = Job(
        inputs=found.inputs,
        output=options.output,
        tokenizer=fairseq_options(tokenizer) if chosen.has_dictionary else tokenizer,
        writing=output_options(options, chosen, keep_fields=tuple(map(str, kept))),
        reading=read_options(options, found.inputs, names, conversation_fields(options)),
        run=RunOptions.of(options),
        chunk_size=options.chunk_size_for(found.inputs),
        is_chunk_size_given=options.chunk_size is not None,
    )
    notes.warnings += found.warnings
    return _run(job, notes)


def _run(job: Job, notes: RunNotes) -> EncodeResult:
    target, runner = place(job.output, job.writing, job.run, job.inputs), Runner(job.run, notes)
    if isinstance(target, StreamOutput) or target.fixed_names:
        job = replace(job, writing=job.writing.replace(shard_size=None))
    target.protect({source.name: source.status for source in job.inputs})
    files = find_model(job.tokenizer)
    target.protect(files.statuses())
    job = replace(job, tokenizer=with_templates(job.tokenizer, files, partial(_first_day, target)))
    if isinstance(target, StreamOutput):
        work, runner.target = EncodeWork(job, files, notes), target
        work.prepare(runner)
        return _result_of(work, work.run_stages(runner)[""], None, runner)
    destination = Destination(target, overwrite=job.run.overwrite)
    work, manifests = run_work(destination, runner, partial(EncodeWork, job, files, notes))
    return _result_of(work, manifests[""], target.staging, runner)


def _first_day(target: Placement | StreamOutput) -> str | None:
    """Return the date that a chat template got when the job for this output first ran."""
    if isinstance(target, StreamOutput):
        return None
    staging = target.staging
    earlier = staged.record if (staged := staging.job()) else None
    earlier = earlier or staging.store.manifest(staging.manifest_name)
    return earlier.settings.chat_date if earlier else None


def _result_of(
    work: EncodeWork, manifest: Manifest, staging: Staging | None, runner: Runner
) -> EncodeResult:
    notes = runner.notes
    is_share = runner.is_share and not notes.up_to_date
    if not is_share and (emptiness := emptiness_of(manifest)):
        notes.warnings.insert(0, emptiness)
    size = work.share_bytes if is_share else sum(entry.bytes for entry in manifest.inputs)
    formats = [INPUT_FORMATS[entry.format] for entry in manifest.inputs]
    return EncodeResult(
        **vars(output_result(manifest, None if is_share else staging)),
        **vars(notes.result(size)),
        unknown_tokens=manifest.unknown_tokens,
        skipped_records=manifest.skipped_records,
        bad_records=manifest.bad_records,
        first_bad_records=places_of(manifest.first_bad_records, formats),
        unpacked_bytes=notes.unpacked_bytes,
        backend=str(manifest.settings.backend),
        engine=manifest.engine,
        engine_reason=manifest.engine_reason,
        id_layout=manifest.settings.id_layout,
        added_tokens=manifest.tokenizer.added_tokens,
        missing_shards=work.missing_units if is_share else None,
    )
