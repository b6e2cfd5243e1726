"""Tokenizer files from the Hugging Face Hub.

A downloaded copy is used as it is, with no network call, so a name keeps its meaning from
one run to the next.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils import logging as hub_logging
from huggingface_hub.utils.tqdm import (
    are_progress_bars_disabled,
    disable_progress_bars,
    enable_progress_bars,
)

from tokenize_corpus.options.tokenizer import Backend
from tokenize_corpus.tokenizer.model_files import (
    CONFIGS,
    META_RANKS,
    RARELY_NEEDED,
    SPM_NAMES,
    TOKENIZER_JSON,
    VOCABULARIES,
    ModelFiles,
    choose_spm_name,
    files_in,
)
from tokenize_corpus.tokenizer.tiktoken.recognition import TEKKEN_JSON, is_tiktoken_file
from tokenize_corpus.util.errors import TokenizerError

# The first of these that a model has is its file for tiktoken.
_TIKTOKEN_NAMES = (TEKKEN_JSON, META_RANKS, "qwen.tiktoken", "tiktoken.model", "tokenizer.model")


def fetch_from_hub(name: str, revision: str | None, backend: Backend | None) -> ModelFiles:
    if backend == "tiktoken":
        return _fetch_for_tiktoken(name, revision)
    files = _cached(name, revision, backend)
    if files and files.complete and all(_is_known(name, revision, file) for file in CONFIGS):
        return files
    try:
        with _silenced():
            return files_in(_download(name, revision, backend), backend)
    except TokenizerError:
        raise
    except Exception as error:  # The HTTP client's errors have no base in common with the hub's.
        if files:
            return files
        raise _not_given(name, revision, error) from error


def _fetch_for_tiktoken(name: str, revision: str | None) -> ModelFiles:
    for file in _TIKTOKEN_NAMES:
        if isinstance(path := _look_up(name, revision, file), str) and is_tiktoken_file(Path(path)):
            return ModelFiles(tiktoken=Path(path))
    try:
        with _silenced():
            listed = huggingface_hub.list_repo_files(name, revision=revision)
            for file in filter(listed.__contains__, _TIKTOKEN_NAMES):
                path = Path(huggingface_hub.hf_hub_download(name, file, revision=revision))
                if is_tiktoken_file(path):
                    return ModelFiles(tiktoken=path)
    except Exception as error:
        raise _not_given(name, revision, error) from error
    return ModelFiles()


def _not_given(name: str, revision: str | None, error: Exception) -> TokenizerError:
    named = f"{name}@{revision}" if revision else name
    status = getattr(getattr(error, "response", None), "status_code", None)
    cause = f"HTTP status {status}" if status else type(error).__name__
    return TokenizerError(
        f"the model {named} is no file or folder here, and the Hub did not give it ({cause}). "
        "Check the name and the network; a private model needs: hf auth login"
    )


def _download(name: str, revision: str | None, backend: Backend | None) -> Path:
    listed = huggingface_hub.list_repo_files(name, revision=revision)
    wanted: list[str | None] = [TOKENIZER_JSON, *CONFIGS, *RARELY_NEEDED]
    if backend == "spm" or TOKENIZER_JSON not in listed:
        wanted.append(choose_spm_name((file for file in listed if "/" not in file), name))
    if TOKENIZER_JSON not in listed:
        wanted.extend(VOCABULARIES)
    paths = [
        Path(huggingface_hub.hf_hub_download(name, file, revision=revision))
        for file in listed
        if file in wanted
    ]
    if not paths:
        raise TokenizerError(f"{name} on the Hub holds no tokenizer. Check the name.")
    # Asking for a file that is absent makes the cache remember so, for use offline.
    for file in {TOKENIZER_JSON, *CONFIGS}.difference(listed):
        with suppress(errors.EntryNotFoundError):
            huggingface_hub.hf_hub_download(name, file, revision=revision)
    return paths[0].parent


def _cached(name: str, revision: str | None, backend: Backend | None) -> ModelFiles | None:
    for file in (TOKENIZER_JSON, *SPM_NAMES, *VOCABULARIES, *CONFIGS):
        if isinstance(path := _look_up(name, revision, file), str):
            files = files_in(Path(path).parent, backend)
            if files.sentencepiece or (backend != "spm" and file not in CONFIGS):
                return replace(files, complete=_is_known(name, revision, TOKENIZER_JSON))
    return None


def _is_known(name: str, revision: str | None, file: str) -> bool:
    """Tell whether the cache holds the file, or knows that the model has no such file."""
    return _look_up(name, revision, file) is not None


def _look_up(name: str, revision: str | None, file: str) -> object:
    with suppress(errors.HFValidationError, OSError):
        return huggingface_hub.try_to_load_from_cache(name, file, revision=revision)
    return None


@contextmanager
def _silenced() -> Iterator[None]:
    were_off = are_progress_bars_disabled()
    verbosity = hub_logging.get_verbosity()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        disable_progress_bars()
        hub_logging.set_verbosity(logging.ERROR)
        try:
            yield
        finally:
            hub_logging.set_verbosity(verbosity)
            if not were_off:
                enable_progress_bars()
