"""The `encode` command: its options, and the job that they make."""

from tokenize_corpus.commands.input_arguments import inputs_named, read_options
from tokenize_corpus.commands.output_arguments import output_options
from tokenize_corpus.formats.table import choose_format
from tokenize_corpus.inputs.finding import Inputs
from tokenize_corpus.options.base import Option, Plain, option, takes
from tokenize_corpus.options.checks import path_or_url
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.run.job import Job
from tokenize_corpus.run.options import ChunkOptions, RunOptions
from tokenize_corpus.run.pipeline.columns import kept_fields
from tokenize_corpus.run.report import RunNotes
from tokenize_corpus.run.results import EncodeResult
from tokenize_corpus.run.run import run_job
from tokenize_corpus.tokenizer.fairseq_dictionary import fairseq_options
from tokenize_corpus.util.paths import StrPath
from tokenize_corpus.util.remote import without_secrets


class EncodeOptions(TokenizerOptions, InputOptions, OutputOptions, RunOptions, ChunkOptions):
    inputs: Plain[Inputs] = option(None, "INPUT", kw_only=False)
    output: Option[StrPath, str] = option(path_or_url, "OUTPUT", kw_only=False)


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
    options = options.replace(
        is_raw=chosen.name == "pieces", needs_separator=chosen.is_flat or bool(options.pack)
    )
    tokenizer, found = TokenizerOptions.of(options), inputs_named(options, options.inputs)
    job = Job(
        inputs=found.inputs,
        output=options.output,
        tokenizer=fairseq_options(tokenizer) if chosen.has_dictionary else tokenizer,
        writing=output_options(options, chosen, keep_fields=tuple(map(str, kept))),
        reading=read_options(options, found.inputs, tuple(field.name for field in kept)),
        run=RunOptions.of(options),
        chunk_size=options.chunk_size_for(found.inputs),
    )
    notes.warnings += found.warnings
    return run_job(job, notes, options.progress)
