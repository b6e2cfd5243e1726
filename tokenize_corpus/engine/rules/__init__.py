"""Decides from a tokenizer's structure whether the kernel can run it exactly, and how."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tokenize_corpus.tokenizer.library import CuttingLibrary

if TYPE_CHECKING:
    from tokenize_corpus.kernel import _kernel

MARKER = "▁"
# This stands for the id of an added token whose records are left to the library.
ASK_LIBRARY = -1
BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]


class UnsupportedError(Exception):
    """The fast engine cannot be exact for a tokenizer. The message says why."""


def cut_ids(library: CuttingLibrary) -> dict[str, int]:
    ids = {text: token.id for text, token in library.cuts.items()}
    return ids | dict.fromkeys(library.cut_flags, ASK_LIBRARY)


@dataclass(frozen=True)
class Rules:
    """The steps lead from a record to its words, and the model from a word to its ids."""

    vocabulary: "_kernel.Vocabulary"
    steps: "list[_kernel.Step]"
    model: "_kernel.Model"
    # The self-test tries these added tokens and symbols.
    literals: Sequence[str]
    # SentencePiece's Unigram sums its scores over a whole record.
    has_running_score: bool = False
