"""Everything that the kernel needs to know of a Unigram tokenizer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

# The score of a piece that text never matches, such as a control token in SentencePiece.
UNMATCHED = -math.inf
# This stands for the id of an added token whose records are left to the library.
ASK_LIBRARY = -1
# Both libraries put an unknown character this far below the worst piece.
UNKNOWN_PENALTY = 10.0
BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]


class UnsupportedError(Exception):
    """The fast engine cannot be exact for a tokenizer. The message says why."""


@dataclass(frozen=True)
class UnigramRules:
    # The kernel follows the arithmetic of SentencePiece if this is set, else that of tokenizers.
    sentencepiece: bool
    # Both lists are indexed by the id that is written, and include added tokens.
    pieces: list[str]
    scores: list[float]
    unknown_id: int
    unknown_score: float
    character_map: bytes
    # With byte fallback this holds the id of each byte. Otherwise it is empty.
    byte_ids: Sequence[int] = ()
    # A record is cut at these tokens, before and after normalisation.
    raw_cuts: dict[str, int] = field(default_factory=dict)
    normalized_cuts: dict[str, int] = field(default_factory=dict)
    # SentencePiece's normaliser copies these user-defined symbols unchanged.
    verbatim: Sequence[str] = ()
    # The library's normaliser is called for words whose grapheme clusters matter.
    normalize: Callable[[str], str] | None = None

    @property
    def added(self) -> list[str]:
        return [*self.raw_cuts, *self.normalized_cuts, *self.verbatim]


def byte_ids(pieces: list[str]) -> list[int]:
    ids = {piece: index for index, piece in enumerate(pieces)}
    if not all(piece in ids for piece in BYTE_PIECES):
        raise UnsupportedError("it has byte fallback, but not a piece for every byte")
    return [ids[piece] for piece in BYTE_PIECES]
