"""The `encode` command: its arguments."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tokenize_corpus.commands import arguments
from tokenize_corpus.commands.input_arguments import (
    DEFAULT_MAX_RECORD_SIZE,
    InputArguments,
    chunk_size_for,
)
from tokenize_corpus.commands.output_arguments import check_output_settings
from tokenize_corpus.formats.packing import LONGEST_ROW
from tokenize_corpus.formats.table import choose_format
from tokenize_corpus.inputs.finding.inputs import Inputs
from tokenize_corpus.options.settings import (
    UTF8,
    Backend,
    IdLayout,
    OnError,
    OutputSettings,
    PackTail,
    Quoting,
    RecordKind,
)
from tokenize_corpus.run.job import Job, RunOptions
from tokenize_corpus.run.pipeline.columns import kept_fields
from tokenize_corpus.run.report import RunNotes
from tokenize_corpus.run.results import EncodeResult, Progress
from tokenize_corpus.run.run import run_job
from tokenize_corpus.storage.manifest import DICTIONARY_NAME
from tokenize_corpus.tokenizer.fairseq_dictionary import fairseq_options
from tokenize_corpus.tokenizer.options import DEFAULT_MODEL, EngineChoice, TokenizerOptions
from tokenize_corpus.util.extras import require_extra
from tokenize_corpus.util.paths import StrPath
from tokenize_corpus.util.remote import without_secrets
from tokenize_corpus.util.sizes import parse_size

DEFAULT_SHARD_SIZE = "1GB"


def encode(
    inputs: Inputs,
    output: StrPath,
    *,
    backend: Backend | None = None,
    model: StrPath = DEFAULT_MODEL,
    pattern: str | None = None,
    special_token: str | Iterable[str] = (),
    id_layout: IdLayout | None = None,
    literal_specials: bool = False,
    input_format: str | None = None,
    text_field: str | None = None,
    template: str | None = None,
    delimiter: str | None = None,
    quoting: Quoting = "standard",
    columns: str | Sequence[str] | None = None,
    record: RecordKind = "line",
    encoding: str = UTF8,
    on_error: OnError = "stop",
    max_record_size: int | str = DEFAULT_MAX_RECORD_SIZE,
    format: str | None = None,
    per_file: bool = False,
    dtype: str | None = None,
    pack: int | None = None,
    pack_tail: PackTail = "keep",
    keep_field: str | Iterable[str] = (),
    provenance: bool = False,
    dictionary_name: str = DICTIONARY_NAME,
    bos: bool = False,
    eos: bool = False,
    bos_token: str | None = None,
    eos_token: str | None = None,
    skip_empty: bool = False,
    workers: int | None = None,
    chunk_size: int | str | None = None,
    shard_size: int | str = DEFAULT_SHARD_SIZE,
    engine: EngineChoice = "auto",
    scheduler: Any = None,
    task: str | tuple[int, int] | None = None,
    overwrite: bool = False,
    progress: Callable[[Progress], object] | None = None,
) -> EncodeResult:
    """Tokenize `inputs`, in order, into `output`. Keywords mean what the options do.

    `inputs` is a file, a folder, a glob, or a list of them. Any other iterable of strings, such as
    `iter(texts)`, holds the records themselves. Raises a `TokenizeCorpusError` on failure.
    """
    notes = RunNotes()
    arguments.check_options(format=format)
    given = InputArguments(
        input_format=input_format,
        text_field=text_field,
        template=template,
        delimiter=delimiter,
        quoting=quoting,
        columns=columns,
        record=record,
        encoding=encoding,
        on_error=on_error,
        max_record_size=max_record_size,
    )
    output, kept = (
        arguments.checked_name("OUTPUT", output),
        kept_fields(keep_field, provenance=provenance),
    )
    tokenizer = TokenizerOptions(
        model=arguments.checked_name("--model", model),
        backend=backend,
        pattern=pattern,
        special_tokens=arguments.checked_special_tokens(special_token),
        id_layout=id_layout,
        literal_specials=bool(literal_specials),
        bos=bos,
        eos=eos,
        bos_token=bos_token,
        eos_token=eos_token,
        skip_empty=bool(skip_empty),
        engine=engine,
    )
    arguments.check_options(tokenizer, dtype=dtype, pack_tail=pack_tail)
    if scheduler is not None:
        require_extra("distributed", "--scheduler")
    share, count = (
        arguments.checked_task(task, overwrite=overwrite),
        arguments.checked_workers(workers),
    )
    found = given.find(inputs)
    chosen = choose_format(format, without_secrets(output), per_file=per_file)
    writing = OutputSettings(
        format=chosen.name,
        compression=chosen.compression.name if chosen.compression else None,
        dtype=dtype,
        per_file=bool(per_file),
        pack=arguments.checked_number("--pack", pack, 1, LONGEST_ROW),
        pack_tail=pack_tail if pack or pack_tail != "keep" else None,
        keep_fields=tuple(map(str, kept)),
        provenance=bool(provenance),
        shard_size=parse_size(shard_size, "--shard-size"),
        dictionary_name=None if dictionary_name == DICTIONARY_NAME else dictionary_name,
    )
    check_output_settings(writing)
    names = tuple(field.name for field in kept)
    job = Job(
        inputs=found.inputs,
        listed=found.listed,
        output=output,
        tokenizer=fairseq_options(tokenizer) if chosen.has_dictionary else tokenizer,
        reading=given.options_for(found.inputs, names),
        writing=writing,
        run=RunOptions(
            workers=count,
            chunk_size=chunk_size_for(found.inputs, chunk_size),
            overwrite=overwrite,
            scheduler=scheduler,
            task=share,
        ),
    )
    notes.warnings += found.warnings
    return run_job(job, notes, progress)
