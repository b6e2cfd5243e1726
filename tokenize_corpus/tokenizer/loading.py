"""Chooses the backend for a model, and loads the model with that backend's library."""

from typing import TYPE_CHECKING, cast

from tokenize_corpus.options.tokenizer import Backend, TokenizerOptions
from tokenize_corpus.tokenizer.library import Library, Preview
from tokenize_corpus.tokenizer.model_files import ModelFiles, locate_model
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.extras import require_extra

if TYPE_CHECKING:
    from tokenize_corpus.tokenizer.tiktoken.library import TiktokenLibrary


def find_model(options: TokenizerOptions) -> ModelFiles:
    implied: Backend | None = None if options.pattern is None else "tiktoken"
    return locate_model(options.model, options.backend or implied)


def load_library(
    files: ModelFiles, options: TokenizerOptions, preview: Preview | None = None
) -> Library:
    backend = options.backend or _default_backend(files)
    if files.is_for_tiktoken and backend != "tiktoken":
        raise UsageError(
            f"{options.model} is a tokenizer for tiktoken, which --backend {backend} cannot run. "
            "Leave out --backend, or convert it with: tokenize-corpus export --to hf"
        )
    if not files.is_for_tiktoken:
        options.refuse_pattern()
    if backend == "tiktoken":
        require_extra("tiktoken", f"the tiktoken backend, for {options.model},")
        from tokenize_corpus.tokenizer.tiktoken.library import TiktokenLibrary

        return TiktokenLibrary(files, options)
    if backend == "spm":
        from tokenize_corpus.tokenizer.spm.library import SpmLibrary

        return SpmLibrary(files, options)
    from tokenize_corpus.tokenizer.hf.library import HfLibrary

    return HfLibrary(files, options, preview)


def hf_folder(files: ModelFiles, options: TokenizerOptions) -> tuple[dict[str, bytes], Library]:
    """Return the files from which AutoTokenizer loads this tokenizer, by name, and its library."""
    from tokenize_corpus.tokenizer.hf.library import HfLibrary
    from tokenize_corpus.tokenizer.hf.saving import hf_files

    options = options.replace(match_specials=True, literal_specials=False)
    library = load_library(
        files, options if files.is_for_tiktoken else options.replace(backend="hf")
    )
    if isinstance(library, HfLibrary):
        return hf_files(library, files), library
    from tokenize_corpus.tokenizer.tiktoken.conversion import converted_files

    return converted_files(cast("TiktokenLibrary", library), options.model), library


def _default_backend(files: ModelFiles) -> Backend:
    if files.is_for_tiktoken:
        return "tiktoken"
    return "spm" if files.sentencepiece and not files.folder else "hf"
