"""Loads a tokenizer, and chooses the fastest engine that is exact for it."""

import gc
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from tokenize_corpus.engine.library_engine import LibraryEngine
from tokenize_corpus.engine.rules import UnsupportedError
from tokenize_corpus.options.tokenizer import EngineChoice, TokenizerOptions
from tokenize_corpus.rows import Tokens
from tokenize_corpus.tokenizer.framing import Framing, resolve_framing
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.tokenizer.loading import load_library
from tokenize_corpus.tokenizer.model_files import ModelFiles
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.heap import garbage_collection_paused
from tokenize_corpus.util.records import Records

if TYPE_CHECKING:
    from tokenize_corpus.engine.fast_engine import HeadStart


class Engine(Protocol):
    name: str

    def encode(self, records: Records) -> Tokens: ...


@dataclass(frozen=True)
class LoadedTokenizer:
    library: Library
    framing: Framing
    engine: Engine
    # This says why the fast engine is not used, and is None if it is.
    engine_reason: str | None


_kept: list[LoadedTokenizer] | None = None


def load_tokenizer(files: ModelFiles, options: TokenizerOptions) -> LoadedTokenizer:
    # The collector's scans of a vocabulary's objects would double the time to parse it.
    with garbage_collection_paused():
        head_start = _head_start(files, options)
        library = load_library(files, options, head_start.begin if head_start else None)
        framing = resolve_framing(library, options)
        loaded = LoadedTokenizer(
            library, framing, *_choose_engine(library, framing, options.engine, head_start)
        )
        del head_start  # This waits for its thread, which would not survive a fork.
        library.finish_loading()
        if _kept is not None:
            _kept.append(loaded)
            gc.freeze()  # Otherwise every process would scan the vocabulary for cycles.
    return loaded


def keep_tokenizers_loaded() -> None:
    """Never free a tokenizer in this process. Freeing XLM-R would delay its exit by 0.5 s."""
    global _kept
    _kept = []


def _head_start(files: ModelFiles, options: TokenizerOptions) -> "HeadStart | None":
    if options.engine != "library":
        with suppress(ImportError):  # A missing kernel gets its message later.
            from tokenize_corpus.engine.fast_engine import HeadStart

            return HeadStart()
    return None


def _choose_engine(
    library: Library, framing: Framing, choice: EngineChoice, head_start: "HeadStart | None"
) -> tuple[Engine, str | None]:
    if choice == "library":
        return LibraryEngine(library, framing), "it was asked for"
    try:
        return _fast_engine(library, framing, head_start), None
    except UnsupportedError as reason:
        if choice == "fast":
            raise UsageError(
                f"--engine fast cannot run this tokenizer: {reason}. Pass --engine auto."
            ) from None
        return LibraryEngine(library, framing), str(reason)


def _fast_engine(library: Library, framing: Framing, head_start: "HeadStart | None") -> Engine:
    try:
        from tokenize_corpus.engine.fast_engine import FastEngine
    except ImportError as error:
        raise UnsupportedError(
            "the C++ kernel is not installed; reinstall with a C++17 compiler to get it"
        ) from error
    return FastEngine(library, framing, head_start)
