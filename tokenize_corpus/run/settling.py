"""Loads a job's tokenizer, and settles the defaults that depend on it."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from tokenize_corpus.engine.loading import LoadedTokenizer, load_tokenizer
from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.binary import BinaryFormat
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.options.settings import Settings
from tokenize_corpus.run.hints import hints_for
from tokenize_corpus.run.job import Job
from tokenize_corpus.storage.manifest import InputEntry, JobRecord, TokenizerEntry
from tokenize_corpus.tokenizer import fairseq_dictionary
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.tokenizer.model_files import ModelFiles
from tokenize_corpus.util.errors import UsageError


class Settled(NamedTuple):
    tokenizer: LoadedTokenizer
    record: JobRecord
    # The content of fairseq's dict.txt, if the format has one.
    dictionary: bytes | None
    hints: tuple[str, ...]


def settle(job: Job, files: ModelFiles) -> Settled:
    """Load the tokenizer and record the job. Refuse what the tokenizer rules out."""
    chosen, writing, model = FORMATS[job.writing.format], job.writing, job.tokenizer.model
    with fairseq_dictionary.layout_needed_by_fairseq() if chosen.has_dictionary else nullcontext():
        loaded = load_tokenizer(files, job.tokenizer)
    library = loaded.library
    chosen, dictionary = typed_format(writing, library, model)
    bos, eos = (
        token.piece if token else None for token in (loaded.framing.bos, loaded.framing.eos)
    )
    pad = pad_token(library, eos, "--pack-tail pad") if writing.pack_tail == "pad" else None
    resolved = {
        "backend": library.backend,
        "id_layout": library.id_layout,
        "bos_token": bos,
        "eos_token": eos,
        "dtype": chosen.dtype,
        "pad_token": pad,
    }
    added = [*job.tokenizer.special_tokens, *filter(None, [bos, eos, pad])]
    record = JobRecord(
        engine=loaded.engine.name,
        engine_reason=loaded.engine_reason,
        tokenizer=TokenizerEntry(
            model=model,
            path=str(Path(model).absolute()) if os.path.exists(model) else None,  # noqa: PTH110
            sha256=library.sha256,
            unknown_id=library.unknown_id,
            added_tokens={t: n for t in added if (n := library.token_id(t)) is not None},
        ),
        libraries=library.versions,
        settings=Settings.of(job.tokenizer, job.reading, writing, **resolved),
        inputs=list(map(_input_entry, job.inputs)),
    )
    return Settled(loaded, record, dictionary, tuple(hints_for(job, files, library)))


def _input_entry(source: Input) -> InputEntry:
    name, kind = source.name, source.format.name
    if not (file := source.file):
        return InputEntry(name, None, kind, 0, None, None)
    return InputEntry(name, file.path, kind, file.size, file.mtime_ns, file.fingerprint)


def typed_format(
    writing: OutputOptions, library: Library, model: str
) -> tuple[Format, bytes | None]:
    """Return the format with the type that its ids need, and its dictionary if it has one."""
    chosen, dictionary = FORMATS[writing.format], None
    if not isinstance(chosen, BinaryFormat):
        return chosen, None
    id_count = size = library.id_count()
    if chosen.has_dictionary:
        pieces = fairseq_dictionary.dictionary_pieces(library, model)
        dictionary, size = fairseq_dictionary.dictionary_file(pieces), len(pieces)
    return chosen.typed(writing.dtype, id_count, size), dictionary


def pad_token(library: Library, eos: str | None, option: str) -> str:
    """Return the token that fills a short row, for the `option` that asks for that."""
    for token in (library.boundary_token("pad"), eos, library.boundary_token("eos")):
        if token and library.token_id(token) is not None:
            return token
    raise UsageError(
        f"{option}: this tokenizer has neither a padding token nor an EOS. "
        "Add one with --special-token '<pad>'."
    )
