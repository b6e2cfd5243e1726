"""Finds the kernel's rules for a library of any backend."""

from contextlib import suppress
from typing import TYPE_CHECKING, cast

from tokenize_corpus.engine.rules.base import Rules, UnsupportedError
from tokenize_corpus.kernel import _kernel
from tokenize_corpus.tokenizer.library import Library

if TYPE_CHECKING:
    from tokenize_corpus.tokenizer.hf.library import HfLibrary
    from tokenize_corpus.tokenizer.spm.library import SpmLibrary
    from tokenize_corpus.tokenizer.tiktoken.library import TiktokenLibrary


class HeadStart:
    """The kernel reads a tokenizer.json in a thread of its own, while the library loads it too."""

    def __init__(self) -> None:
        self._tables: _kernel.Tables | None = None

    def begin(self, content: bytes) -> None:
        self._tables = _kernel.Tables.of_json(content)

    def tables(self) -> _kernel.Tables | None:
        """Return the file's pieces and merges, unless the kernel was not shown it or failed."""
        with suppress(_kernel.Unsupported):
            if self._tables:
                self._tables.wait()
            return self._tables
        return None


def kernel_rules(library: Library, head_start: HeadStart | None = None) -> Rules:
    """Return what the kernel needs to equal `library`, or raise UnsupportedError with a reason."""
    # Each module imports its backend's library, which takes time.
    if library.backend == "hf":
        from tokenize_corpus.engine.rules.hf import hf_rules

        return hf_rules(cast("HfLibrary", library), head_start.tables() if head_start else None)
    if library.backend == "spm":
        from tokenize_corpus.engine.rules.spm import spm_rules

        return spm_rules(cast("SpmLibrary", library))
    if library.backend == "tiktoken":
        from tokenize_corpus.engine.rules.tiktoken import tiktoken_rules

        return tiktoken_rules(cast("TiktokenLibrary", library))
    raise UnsupportedError(f"the kernel has no rules for the {library.backend} backend")
