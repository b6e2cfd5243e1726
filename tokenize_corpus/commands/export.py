"""The `export` command: a tokenizer in the form that another tool wants."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args

from tokenize_corpus.commands import arguments
from tokenize_corpus.commands.results import ExportResult
from tokenize_corpus.core.paths import StrPath
from tokenize_corpus.encoders import fairseq_dictionary
from tokenize_corpus.encoders.loading import find_model, load_library
from tokenize_corpus.encoders.options import DEFAULT_MODEL, TokenizerOptions
from tokenize_corpus.sinks.manifest import DICTIONARY_NAME
from tokenize_corpus.sinks.small_files import write_small_files

ExportTarget = Literal["fairseq-dict"]


def export(
    dest: StrPath,
    *,
    to: ExportTarget,
    model: StrPath = DEFAULT_MODEL,
    special_token: str | Iterable[str] = (),
    overwrite: bool = False,
) -> ExportResult:
    """Write the tokenizer `model` to `dest` in another form. Keywords mean what the options do."""
    arguments.check_choice("--to", to, get_args(ExportTarget))
    arguments.check_names({"DEST": dest, "--model": model})
    options = TokenizerOptions(
        model=os.fspath(model),
        special_tokens=arguments.checked_special_tokens(special_token),
        id_layout="xlmr",
    )
    files = find_model(options)
    with fairseq_dictionary.layout_needed_by_fairseq():
        library = load_library(files, options)
    library.finish_loading()
    pieces = fairseq_dictionary.dictionary_pieces(library, options.model)
    path = _file_at(dest, DICTIONARY_NAME)
    contents = {path: fairseq_dictionary.dictionary_file(pieces)}
    write_small_files(contents, overwrite=overwrite, sources=files.statuses())
    return ExportResult(files=(path,), vocab_size=len(pieces))


def _file_at(dest: StrPath, usual_name: str) -> Path:
    is_folder = os.fspath(dest).endswith("/") or os.path.isdir(dest)  # noqa: PTH112 (never raises)
    return Path(dest, usual_name) if is_folder else Path(dest)
