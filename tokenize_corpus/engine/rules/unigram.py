"""Everything that the kernel needs to know of a Unigram model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tokenize_corpus.engine.rules import BYTE_PIECES, Rules, UnsupportedError
from tokenize_corpus.kernel import _kernel

# The score of a piece that text never matches, such as a control token in SentencePiece.
UNMATCHED = -math.inf
# Both libraries put an unknown character this far below the worst piece.
UNKNOWN_PENALTY = 10.0


@dataclass(frozen=True)
class UnigramRules:
    # The kernel follows the arithmetic of SentencePiece if this is set, else that of tokenizers.
    sentencepiece: bool
    # Both lists are indexed by the id that is written, and include added tokens.
    pieces: list[str]
    scores: list[float]
    unknown_id: int
    unknown_score: float
    # With byte fallback this holds the id of each byte. Otherwise it is empty.
    byte_ids: Sequence[int] = ()
    # With an alphabet, the model takes each word as the steps left it. Without one, a word is raw
    # text between two spaces, and the model applies the fields below and adds the word marker.
    alphabet: _kernel.Alphabet | None = None
    character_map: bytes = b""
    # A normalised word is cut at these tokens.
    normalized_cuts: dict[str, int] = field(default_factory=dict)
    # SentencePiece's normaliser copies these user-defined symbols unchanged.
    verbatim: Sequence[str] = ()
    # The library's normaliser is called for words whose grapheme clusters matter.
    normalize: Callable[[str], str] | None = None

    def after(self, steps: list[_kernel.Step], literals: Sequence[str]) -> Rules:
        """Return the rules of a tokenizer in which this model follows `steps`."""
        vocabulary = _kernel.Vocabulary(self.pieces, self.unknown_id)
        return Rules(vocabulary, steps, _kernel.Unigram(self), literals, self.sentencepiece)


def byte_ids(pieces: list[str]) -> list[int]:
    ids = {piece: index for index, piece in enumerate(pieces)}
    if not all(piece in ids for piece in BYTE_PIECES):
        raise UnsupportedError("it has byte fallback, but not a piece for every byte")
    return [ids[piece] for piece in BYTE_PIECES]
