"""Tokenizer files from the Hugging Face Hub.

A downloaded copy is used as it is, with no network call, so a name keeps its meaning from
one run to the next.
"""

# ruff: noqa: PTH113

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from os.path import isfile  # Unlike Path.is_file, it never raises.
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import constants

from tokenize_corpus.options.tokenizer import Backend
from tokenize_corpus.tokenizer.model_files import (
    CHAT_TEMPLATE,
    CONFIGS,
    META_RANKS,
    SIDE_FILES,
    SPM_NAMES,
    TEKKEN_JSON,
    TOKENIZER_CONFIG,
    TOKENIZER_JSON,
    VOCABULARIES,
    ModelFiles,
    choose_model_name,
    files_in,
)
from tokenize_corpus.util.errors import TokenizerError

# The first of these that a model has is its file for tiktoken.
_TIKTOKEN_NAMES = (TEKKEN_JSON, META_RANKS, "qwen.tiktoken", "tiktoken.model", "tokenizer.model")
# A cached copy is whole if the cache holds each of these, or knows that the model lacks it.
_DECISIVE = (TOKENIZER_JSON, *CONFIGS, CHAT_TEMPLATE)


def fetch_from_hub(name: str, revision: str | None, backend: Backend | None) -> ModelFiles:
    folder, absent = _places_in_cache(name, revision)
    unknown = [file for file in _DECISIVE if not (isfile(folder / file) or isfile(absent / file))]
    files = _cached(folder, backend)
    if files and not unknown:
        return files
    try:
        with _silenced():
            # A copy is completed at its own commit, so that the name keeps its meaning.
            return files_in(_download(name, folder.name if files else revision, backend), backend)
    except TokenizerError:
        raise
    except Exception as error:  # The HTTP client's errors have no base in common with the hub's.
        if not files:
            raise _not_given(f"{name}@{revision}" if revision else name, error) from error
        needed = TOKENIZER_CONFIG if files.tokenizer_json else TOKENIZER_JSON
        return replace(files, complete=needed not in unknown)


def _places_in_cache(name: str, revision: str | None) -> tuple[Path, Path]:
    """Return the folder of the model's files, and that of the names which it is known to lack.

    This is the cache's documented layout. To import the client's own look-up takes 0.2 seconds.
    """
    model = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    commit = revision or "main"
    with suppress(OSError, ValueError):
        commit = (model / "refs" / commit).read_text()
    return model / "snapshots" / commit, model / ".no_exist" / commit


def _cached(folder: Path, backend: Backend | None) -> ModelFiles | None:
    names = (TOKENIZER_JSON, *SPM_NAMES, *_TIKTOKEN_NAMES, *VOCABULARIES, *CONFIGS)
    if not (present := {file for file in names if isfile(folder / file)}):
        return None
    files = files_in(folder, backend)
    suits_hf = backend not in ("spm", "tiktoken") and present.difference(CONFIGS)
    return files if files.sentencepiece or files.tiktoken or suits_hf else None


def _not_given(model: str, error: Exception) -> TokenizerError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    log_in = "log in with `hf auth login`, and accept its terms on its page on the Hub"
    if isinstance(error, huggingface_hub.errors.GatedRepoError):
        return TokenizerError(f"the model {model} is gated. To use it, {log_in}.")
    # To a stranger, the Hub answers alike for a private model and for none.
    if status in (401, 403, 404):
        fix = f"Check the name. If the model is private or gated, {log_in}"
    else:
        fix = "Check the name and the network"
    cause = f"HTTP status {status}" if status else type(error).__name__
    return TokenizerError(
        f"the model {model} is no file or folder here, and the Hub did not give it ({cause}). "
        f"{fix}."
    )


def _download(name: str, revision: str | None, backend: Backend | None) -> Path:
    """Download the files that `backend` needs, and return their folder."""
    listed = huggingface_hub.list_repo_files(name, revision=revision)
    wanted = [TOKENIZER_JSON, *SIDE_FILES]
    for_tiktoken = [file for file in _TIKTOKEN_NAMES if file in listed][:1]
    if backend == "tiktoken":
        wanted += for_tiktoken
    elif backend == "spm" or TOKENIZER_JSON not in listed:
        model = choose_model_name(listed, name)
        wanted += [model] if model else for_tiktoken
    if TOKENIZER_JSON not in listed:
        wanted += VOCABULARIES
    paths = {
        file: huggingface_hub.hf_hub_download(name, file, revision=revision)
        for file in listed
        if file in wanted or any(fnmatchcase(file, pattern) for pattern in SIDE_FILES)
    }
    if not paths:
        raise TokenizerError(f"{name} on the Hub holds no tokenizer. Check the name.")
    file, path = paths.popitem()
    folder = Path(path).parents[file.count("/")]
    # The client would record what is absent only after a request for each, and not behind a mirror.
    in_cache, absent = _places_in_cache(name, folder.name)
    for file in set(_DECISIVE).difference(listed) if folder == in_cache else ():
        with suppress(OSError):
            absent.mkdir(parents=True, exist_ok=True)
            (absent / file).touch()
    return folder


@contextmanager
def _silenced() -> Iterator[None]:
    import huggingface_hub.utils

    utils: Any = huggingface_hub.utils
    were_off, verbosity = utils.are_progress_bars_disabled(), utils.logging.get_verbosity()
    with warnings.catch_warnings(action="ignore"):
        utils.disable_progress_bars()
        utils.logging.set_verbosity(logging.ERROR)
        try:
            yield
        finally:
            utils.logging.set_verbosity(verbosity)
            if not were_off:
                utils.enable_progress_bars()
