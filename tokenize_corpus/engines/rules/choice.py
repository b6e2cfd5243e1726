"""Finds the kernel's rules for a library of any backend."""

from typing import TYPE_CHECKING, cast

from tokenize_corpus.engines.rules.unigram import UnigramRules, UnsupportedError
from tokenize_corpus.engines.rules.words import WordRules
from tokenize_corpus.tokenizer.library import Library

if TYPE_CHECKING:
    from tokenize_corpus.tokenizer.hf.library import HfLibrary
    from tokenize_corpus.tokenizer.spm.library import SpmLibrary


def kernel_rules(library: Library) -> UnigramRules | WordRules:
    """Return what the kernel needs to equal `library`, or raise UnsupportedError with a reason."""
    # Each module imports its backend's library, which takes time.
    if library.backend == "hf":
        from tokenize_corpus.engines.rules.hf import hf_rules

        return hf_rules(cast("HfLibrary", library))
    if library.backend == "spm":
        from tokenize_corpus.engines.rules.spm import spm_rules

        return spm_rules(cast("SpmLibrary", library))
    raise UnsupportedError(f"the kernel has no rules for the {library.backend} backend")
