"""The tokenizer and the options of a job, from its manifest."""

import os
import sys

from tokenize_corpus.core.errors import TokenizerError
from tokenize_corpus.engines.loading import LoadedTokenizer, load_tokenizer
from tokenize_corpus.sources.options import ReadOptions
from tokenize_corpus.storage.manifest import Manifest
from tokenize_corpus.tokenizer.loading import find_model
from tokenize_corpus.tokenizer.options import TokenizerOptions


def recorded_tokenizer(manifest: Manifest, model: str | None) -> LoadedTokenizer:
    """On the library engine. `model` says where the tokenizer is now, if it has moved."""
    settings, recorded = manifest["settings"], manifest["tokenizer"]
    if model is None:
        places = filter(os.path.exists, [recorded["path"], recorded["model"]])
        model = next(places, None) if recorded["path"] else recorded["model"]
    if model is None:
        raise TokenizerError(
            f"the tokenizer is no longer at {recorded['path']}. Say where it is with --model."
        )
    options = TokenizerOptions(
        model=model,
        backend=settings["backend"],
        special_tokens=tuple(settings["special_tokens"]),
        id_layout=settings["id_layout"],
        literal_specials=settings["literal_specials"],
        bos_token=settings["bos_token"],
        eos_token=settings["eos_token"],
        skip_empty=settings["skip_empty"],
        engine="library",
    )
    loaded = load_tokenizer(find_model(options), options)
    if loaded.library.sha256 != recorded["sha256"]:
        raise TokenizerError(
            f"{model} is not the tokenizer that made this output. Name that one with --model."
        )
    return loaded


def recorded_reading(manifest: Manifest) -> ReadOptions:
    settings = manifest["settings"]
    return ReadOptions(
        max_record_size=sys.maxsize // 2,  # These records have been read before.
        text_field=settings["text_field"],
        record=settings["record"],
        encoding=settings["encoding"],
        on_error=settings["on_error"],
    )
