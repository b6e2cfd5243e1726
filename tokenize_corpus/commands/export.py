"""The `export` command: a tokenizer in the form that another tool wants."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tokenize_corpus.options.base import Option, Plain, option, takes
from tokenize_corpus.options.checks import OneOf, path
from tokenize_corpus.options.output import DICTIONARY_NAME
from tokenize_corpus.options.tokenizer import ModelOption, TokenizerOptions, VocabularyOptions
from tokenize_corpus.run.options import OverwriteOption
from tokenize_corpus.storage.unstaged import write_small_files
from tokenize_corpus.tokenizer import fairseq_dictionary, layouts
from tokenize_corpus.tokenizer.loading import find_model, hf_folder, load_library
from tokenize_corpus.tokenizer.model_files import TOKENIZER_JSON, ModelFiles
from tokenize_corpus.util.errors import TokenizerError, UsageError
from tokenize_corpus.util.paths import STANDARD_STREAM, StrPath


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    files: tuple[Path, ...]
    vocab_size: int
    warnings: tuple[str, ...]


# The files, the number of ids, and warnings.
_Exported = tuple[dict[Path, bytes], int, tuple[str, ...]]
ExportTarget = Literal["fairseq-dict", "hf", "spm"]


class ExportOptions(ModelOption, VocabularyOptions, OverwriteOption):
    dest: Option[StrPath, str] = option(path, "DEST", kw_only=False)
    to: Plain[ExportTarget] = option(
        OneOf(ExportTarget), help="The form to write.", heading="Output"
    )


@takes(ExportOptions)
def export(given: ExportOptions) -> ExportResult:
    """Write the tokenizer `model` to `dest` in another form. Keywords mean what the options do."""
    to, dest = given.to, given.dest
    if given.id_layout and to != "hf":
        raise UsageError(f"--to {to} has only one numbering. Leave out --id-layout.")
    options = TokenizerOptions.of(given, backend="spm" if to == "spm" else None)
    files = find_model(options)
    convert = {"fairseq-dict": _to_dictionary, "hf": _to_hf, "spm": _to_spm}[to]
    contents, size, warnings = convert(files, options, dest)
    write_small_files(contents, overwrite=given.overwrite, sources=files.statuses())
    return ExportResult(files=tuple(contents), vocab_size=size, warnings=warnings)


def _to_dictionary(files: ModelFiles, options: TokenizerOptions, dest: str) -> _Exported:
    with fairseq_dictionary.layout_needed_by_fairseq():
        library = load_library(files, options.replace(id_layout="xlmr"))
    library.finish_loading()
    pieces = fairseq_dictionary.dictionary_pieces(library, options.model)
    content = fairseq_dictionary.dictionary_file(pieces)
    return {_file_at(dest, DICTIONARY_NAME): content}, len(pieces), ()


def _to_hf(files: ModelFiles, options: TokenizerOptions, dest: str) -> _Exported:
    contents, library = hf_folder(files, options)
    if dest == STANDARD_STREAM or dest.endswith(".json"):
        paths = {Path(dest): contents[TOKENIZER_JSON]}
    else:
        paths = {Path(dest, name): data for name, data in contents.items()}
    return paths, library.id_count(), ()


def _to_spm(files: ModelFiles, options: TokenizerOptions, dest: str) -> _Exported:
    from tokenize_corpus.tokenizer.spm.model import load_spm_model, with_symbols
    from tokenize_corpus.tokenizer.spm.numbering import served_numbering

    if files.sentencepiece is None:
        raise TokenizerError(
            f"--to spm adds symbols to a .model file, and {options.model} has none. "
            "Give one to --model."
        )
    options.refuse_pattern()
    model = load_spm_model(files.sentencepiece)
    served = served_numbering(model, files, options)
    # The tokens that the folder adds, such as XLM-R's <mask>, become pieces and so keep their ids.
    reserved = served.pieces[len(model.pieces) + (served.layout == "xlmr") :]
    new = [token for token in options.special_tokens if token not in model.pieces]
    content, size = with_symbols(model, options.special_tokens, reserved if new else ())
    fits_xlmr = model.algorithm == "unigram" and not layouts.xlmr_obstacle(model.pieces)
    warnings = []
    if new and fits_xlmr and layouts.MASK not in (*model.pieces, *reserved, new[0]):
        warnings.append(
            f"every id of this model is kept. But the {layouts.MASK} that the xlmr layout adds "
            f"now follows the new symbols. To keep it at {len(model.pieces) + 1}, pass "
            f"--special-token '{layouts.MASK}' first."
        )
    return {_file_at(dest, "spm.model"): content}, size, tuple(warnings)


def _file_at(dest: str, usual_name: str) -> Path:
    is_folder = dest.endswith("/") or os.path.isdir(dest)  # noqa: PTH112 (it never raises)
    return Path(dest, usual_name) if is_folder else Path(dest)
