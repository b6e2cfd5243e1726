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
    # A byte that has no piece has NO_ID.
    byte_ids: Sequence[int]
    # Each merge in turn is three ids: left, right and result.
    merges: Sequence[int]
    # This many digits stay together if digits are cut off first. Otherwise it is 0.
    digits_together: int
    # This returns the kinds of KINDS_AT_ONCE characters, from the given one on.
    kinds: Callable[[int], bytes]


@dataclass(frozen=True)
class WordPieceRules:
    # These characters reach the model unchanged, and start no new word.
    plain: str
    prefix: str
    longest_word: int
    # The model's own pieces have the score 0, and the rest UNMATCHED.
    scores: list[float]


@dataclass(frozen=True)
class WordRules:
    pieces: list[str]
    unknown_id: int | None
    # This says whether a word keeps the space before it. If not, the tokenizer puts one back.
    keeps_space: bool
    added: Sequence[str] = ()
    # No cut is made beside these texts; after one with ASK_LIBRARY, none in the whole record.
    glued: dict[str, int] = field(default_factory=dict)
    # The piece of these ids depends on the text.
    spelled_ids: Set[int] = frozenset()
    # SentencePiece's character map must work on each word alone.
    character_map: bytes = b""
    # These characters are words of their own, unless they are near an added token.
    isolated: str = ""
    # With these, the kernel needs the library only for words with an added token.
    byte_pairs: BytePairRules | None = None
    # With these, also for words that are unknown, or have other than plain characters.
    word_pieces: WordPieceRules | None = None

    def __post_init__(self) -> None:
        if spaced := next((token for token in self.added if " " in token), None):
            raise UnsupportedError(f"its added token {spaced!r} reaches across words")


def marker_glue(pieces: Iterable[str], added: Iterable[str]) -> dict[str, int]:
    """Return the texts beside which BPE over a whole record must not be cut into words."""
    listed = list(pieces)
    if MARKER not in listed:  # A run of unknowns could then cross one.
        raise UnsupportedError("it has no piece for the word marker alone")
    if crossing := next(filter(re.compile(f"[^{MARKER}]{MARKER}| ").search, listed), None):
        raise UnsupportedError(f"its piece {crossing!r} reaches across words")
    # A literal marker may join the next one, or be stripped from the record's end.
    return dict.fromkeys(added, 0) | {MARKER: ASK_LIBRARY}
