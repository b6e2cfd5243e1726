"""The `encode` command: its arguments."""

import os
import time
from collections.abc import Callable, Iterable
from typing import Any

from tokenize_corpus.api import arguments
from tokenize_corpus.api.input_arguments import (
    DEFAULT_MAX_RECORD_SIZE,
    chunk_size_for,
    read_options,
)
from tokenize_corpus.core.paths import StrPath
from tokenize_corpus.core.remote import without_secrets
from tokenize_corpus.core.settings import UTF8, Backend, IdLayout, OnError, PackTail, RecordKind
from tokenize_corpus.core.sizes import parse_size
from tokenize_corpus.executors.cpus import usable_cpus
from tokenize_corpus.job.destination.own_files import own_files, own_names
from tokenize_corpus.job.encode_job import EncodeJob
from tokenize_corpus.job.output_options import OutputOptions
from tokenize_corpus.job.pipeline.columns import kept_fields
from tokenize_corpus.job.results import EncodeResult, Progress
from tokenize_corpus.job.sharing import Sharing
from tokenize_corpus.outputs.table import choose_format
from tokenize_corpus.sources.finding.inputs import Inputs, find_inputs
from tokenize_corpus.tokenizer.fairseq_dictionary import fairseq_options
from tokenize_corpus.tokenizer.options import DEFAULT_MODEL, EngineChoice, TokenizerOptions

DEFAULT_SHARD_SIZE = "1GB"


def encode(
    inputs: Inputs,
    output: StrPath,
    *,
    backend: Backend | None = None,
    model: StrPath = DEFAULT_MODEL,
    special_token: str | Iterable[str] = (),
    id_layout: IdLayout | None = None,
    literal_specials: bool = False,
    input_format: str | None = None,
    text_field: str | None = None,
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
    given = dict(locals())
    started = time.monotonic()
    arguments.check_options(given)
    arguments.check_names({"OUTPUT": output, "--model": model})
    tokenizer = TokenizerOptions(
        model=os.fspath(model),
        backend=backend,
        special_tokens=arguments.checked_special_tokens(special_token),
        id_layout=id_layout,
        literal_specials=literal_specials,
        bos=bos,
        eos=eos,
        bos_token=bos_token,
        eos_token=eos_token,
        skip_empty=skip_empty,
        engine=engine,
    )
    sharing = Sharing.of(scheduler, task, overwrite=overwrite)
    found = find_inputs(inputs, input_format, own_files, own_names)
    shape = OutputOptions(
        format=choose_format(format, without_secrets(os.fspath(output)), per_file=per_file),
        per_file=per_file,
        dtype=dtype,
        pack=pack,
        pack_tail=pack_tail,
        kept_fields=kept_fields(keep_field, provenance=provenance),
        provenance=provenance,
    )
    job = EncodeJob(
        found=found,
        reading=read_options(found.inputs, given, tuple(field.name for field in shape.kept_fields)),
        output=os.fspath(output),
        shape=shape,
        tokenizer=fairseq_options(tokenizer) if shape.format.has_dictionary else tokenizer,
        workers=workers or usable_cpus(),
        chunk_size=chunk_size_for(found.inputs, chunk_size),
        shard_size=parse_size(shard_size, "--shard-size"),
        overwrite=overwrite,
        progress=progress,
        started=started,
    )
    if not sharing.applies_to(job):
        return job.run()
    from tokenize_corpus.job.shared_job import SharedJob

    return SharedJob(job, sharing).run()
