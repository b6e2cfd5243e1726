"""The `export` command: a tokenizer in the form that another tool wants."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from tokenize_corpus.commands import arguments
from tokenize_corpus.commands.arguments import ExportTarget
from tokenize_corpus.options.settings import IdLayout
from tokenize_corpus.storage.manifest import DICTIONARY_NAME
from tokenize_corpus.storage.small_files import write_small_files
from tokenize_corpus.tokenizer import fairseq_dictionary, layouts
from tokenize_corpus.tokenizer.loading import find_model, load_library
from tokenize_corpus.tokenizer.model_files import ModelFiles
from tokenize_corpus.tokenizer.options import DEFAULT_MODEL, TokenizerOptions
from tokenize_corpus.util.errors import TokenizerError, UsageError
from tokenize_corpus.util.paths import STANDARD_STREAM, StrPath

if TYPE_CHECKING:
    from tokenize_corpus.tokenizer.tiktoken.library import TiktokenLibrary

# The files, the number of ids, and warnings.
_Exported = tuple[dict[Path, bytes], int, tuple[str, ...]]


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    files: tuple[Path, ...]
    vocab_size: int
    warnings: tuple[str, ...]


def export(
    dest: StrPath,
    *,
    to: ExportTarget,
    model: StrPath = DEFAULT_MODEL,
    pattern: str | None = None,
    special_token: str | Iterable[str] = (),
    id_layout: IdLayout | None = None,
    overwrite: bool = False,
) -> ExportResult:
    """Write the tokenizer `model` to `dest` in another form. Keywords mean what the options do."""
    arguments.check_options(to=to, id_layout=id_layout)
    dest = arguments.checked_name("DEST", dest)
    if id_layout and to != "hf":
        raise UsageError(f"--to {to} has only one numbering. Leave out --id-layout.")
    options = TokenizerOptions(
        model=arguments.checked_name("--model", model),
        backend="spm" if to == "spm" else None,
        pattern=pattern,
        special_tokens=arguments.checked_special_tokens(special_token),
        id_layout=id_layout,
    )
    files = find_model(options)
    convert = {"fairseq-dict": _to_dictionary, "hf": _to_hf, "spm": _to_spm}[to]
    contents, size, warnings = convert(files, options, dest)
    write_small_files(contents, overwrite=overwrite, sources=files.statuses())
    return ExportResult(files=tuple(contents), vocab_size=size, warnings=warnings)


def _to_dictionary(files: ModelFiles, options: TokenizerOptions, dest: str) -> _Exported:
    with fairseq_dictionary.layout_needed_by_fairseq():
        library = load_library(files, replace(options, id_layout="xlmr"))
    library.finish_loading()
    pieces = fairseq_dictionary.dictionary_pieces(library, options.model)
    content = fairseq_dictionary.dictionary_file(pieces)
    return {_file_at(dest, DICTIONARY_NAME): content}, len(pieces), tuple(library.warnings)


def _to_hf(files: ModelFiles, options: TokenizerOptions, dest: str) -> _Exported:
    from tokenize_corpus.tokenizer.hf.library import HfLibrary
    from tokenize_corpus.tokenizer.hf.saving import hf_files
    from tokenize_corpus.tokenizer.model_files import TOKENIZER_JSON

    library = load_library(
        files, options if files.is_for_tiktoken else replace(options, backend="hf")
    )
    if isinstance(library, HfLibrary):
        contents = hf_files(library, files)
    else:
        from tokenize_corpus.tokenizer.tiktoken.conversion import converted_files

        contents = converted_files(cast("TiktokenLibrary", library), options.model)
    if dest == STANDARD_STREAM or dest.endswith(".json"):
        paths = {Path(dest): contents[TOKENIZER_JSON]}
    else:
        paths = {Path(dest, name): data for name, data in contents.items()}
    return paths, library.id_count(), tuple(library.warnings)


def _to_spm(files: ModelFiles, options: TokenizerOptions, dest: str) -> _Exported:
    from tokenize_corpus.tokenizer.spm.editing import with_symbols
    from tokenize_corpus.tokenizer.spm.model import load_spm_model

    if files.sentencepiece is None:
        raise TokenizerError(
            f"--to spm adds symbols to a .model file, and {options.model} has none. "
            "Give one to --model."
        )
    options.refuse_pattern()
    model = load_spm_model(files.sentencepiece)
    content, size = with_symbols(model, options.special_tokens)
    warnings = []
    if size > len(model.pieces) and layouts.MASK not in model.pieces:
        new = [token for token in options.special_tokens if token not in model.pieces]
        before = len(model.pieces) + 1
        after = before + (new.index(layouts.MASK) if layouts.MASK in new else len(new))
        if after != before and not layouts.xlmr_obstacle(model.pieces):
            warnings.append(
                f"in the xlmr layout, {layouts.MASK} moves from {before} to {after}. "
                f"To keep it there, pass --special-token '{layouts.MASK}' first."
            )
    return {_file_at(dest, "spm.model"): content}, size, tuple(warnings)


def _file_at(dest: str, usual_name: str) -> Path:
    is_folder = dest.endswith("/") or os.path.isdir(dest)  # noqa: PTH112 (it never raises)
    return Path(dest, usual_name) if is_folder else Path(dest)
