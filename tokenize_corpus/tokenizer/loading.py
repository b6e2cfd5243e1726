"""Chooses the backend for a model, and loads the model with that backend's library."""

from pathlib import Path

from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.tokenizer.model_files import SPM_SUFFIX, ModelFiles, locate_model
from tokenize_corpus.tokenizer.options import TokenizerOptions


def find_model(options: TokenizerOptions) -> ModelFiles:
    return locate_model(options.model, for_spm=_wants_spm(options))


def load_library(files: ModelFiles, options: TokenizerOptions) -> Library:
    if _wants_spm(options):
        from tokenize_corpus.tokenizer.spm.library import SpmLibrary

        return SpmLibrary(files, options)
    from tokenize_corpus.tokenizer.hf.library import HfLibrary

    return HfLibrary(files, options)


def _wants_spm(options: TokenizerOptions) -> bool:
    if options.backend:
        return options.backend == "spm"
    return options.model.endswith(SPM_SUFFIX) and not Path(options.model).is_dir()
