"""Everything that the kernel needs to run a tokenizer word by word, from a cache.

A record is cut only at a space that follows a character which is no whitespace, and that is not
the record's last character. The rules below exist only where such cuts change no token.
"""

import re
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field

from tokenize_corpus.engines.rules.unigram import ASK_LIBRARY, UnsupportedError

MARKER = "▁"
NO_ID = 2**32 - 1
# The kinds of character that GPT-2's pattern tells apart, and a flag for those of `Digits`.
OTHER, LETTER, NUMBER, SPACE, DIGIT = 1, 2, 3, 4, 8
KINDS_AT_ONCE = 128


@dataclass(frozen=True)
class BytePairRules:
    # NO_ID where a byte has no piece.
    byte_ids: Sequence[int]
    # Left, right and result, for each merge in turn.
    merges: Sequence[int]
    # How many digits stay together where digits are cut off first, else 0.
    digits_together: int
    # The kinds of KINDS_AT_ONCE characters, from the given one on.
    kinds: Callable[[int], bytes]


@dataclass(frozen=True)
class WordPieceRules:
    # Characters that reach the model unchanged, and start no new word.
    plain: str
    prefix: str
    longest_word: int
    # 0 for each of the model's own pieces, and UNMATCHED for the rest.
    scores: list[float]


@dataclass(frozen=True)
class WordRules:
    pieces: list[str]
    unknown_id: int | None
    # Whether a word brings its space along. If not, the tokenizer puts one back.
    keeps_space: bool
    added: Sequence[str] = ()
    # No cut is made beside these texts; after one with ASK_LIBRARY, none in the whole record.
    glued: dict[str, int] = field(default_factory=dict)
    # Ids whose piece depends on the text.
    spelled_ids: Set[int] = frozenset()
    # SentencePiece's, which must work on each word alone.
    character_map: bytes = b""
    # Characters that are words of their own, unless they are near an added token.
    isolated: str = ""
    # With these, the kernel needs the library only for words with an added token.
    byte_pairs: BytePairRules | None = None
    # With these, also for words that are unknown, or have other than plain characters.
    word_pieces: WordPieceRules | None = None

    def __post_init__(self) -> None:
        if spaced := next((token for token in self.added if " " in token), None):
            raise UnsupportedError(f"its added token {spaced!r} reaches across words")


def marker_glue(pieces: Iterable[str], added: Iterable[str]) -> dict[str, int]:
    """For BPE over a whole record, with a marker for each space. No merge may cross a cut."""
    listed = list(pieces)
    if MARKER not in listed:  # A run of unknowns could then cross one.
        raise UnsupportedError("it has no piece for the word marker alone")
    if crossing := next(filter(re.compile(f"[^{MARKER}]{MARKER}| ").search, listed), None):
        raise UnsupportedError(f"its piece {crossing!r} reaches across words")
    # A literal marker may join the next one, or be stripped from the record's end.
    return dict.fromkeys(added, 0) | {MARKER: ASK_LIBRARY}
