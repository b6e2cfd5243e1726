"""Finds why two tokenizers with one vocabulary differ, from their normalised text and scores."""

import unicodedata
from collections import Counter
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from tokenize_corpus.commands.compare.alignment import (
    Span,
    common_start,
    differing_spans,
    pieces_of,
    spelled,
    without_spacing,
)
from tokenize_corpus.commands.compare.findings import Difference
from tokenize_corpus.tokenizer.library import Library

SPELLED_OUT = "special token spelled out"
SPACING = "spacing around a special token"
NORMALISATION = "normalisation"
WHITESPACE = "whitespace"
UNKNOWN = "unknown characters"
TIE = "score tie"
OTHER = "other"
CAUSES = (SPELLED_OUT, SPACING, NORMALISATION, WHITESPACE, UNKNOWN, TIE, OTHER)

_CONTEXT_PIECES = 2
_PIECES_SHOWN = 24
_CHARACTERS_SHOWN = 60
_CODE_POINTS_SHOWN = 6
_LONGEST_CACHED = 200
# SentencePiece sums in float32, and starts afresh once the sum is this large.
_ROUNDING = 2.0**-24
_LARGEST_SUM = 100_000


class _Word:
    def __init__(
        self, text: str, left: list[bytes], right: list[bytes], sides: "Explainer"
    ) -> None:
        self.text, self.left, self.right = text, left, right
        self._libraries = sides.libraries

    @cached_property
    def forms(self) -> list[str]:
        return [without_spacing(library.normalize(self.text)) for library in self._libraries]

    @cached_property
    def spelled_before(self) -> list[int]:
        return list(accumulate((len(spelled([piece])) for piece in self.left), initial=0))


class _Verdict(NamedTuple):
    cause: str
    evidence: str


class Explainer:
    def __init__(self, left: Library, right: Library) -> None:
        self.libraries = left, right
        self._specials = left.special_kinds().keys() | right.special_kinds().keys()
        self._cached = lru_cache(1 << 14)(self._explain)

    def explain(self, word: bytes, left: bytes, right: bytes, in_record: int) -> list[Difference]:
        """Explain how a word's two lines of pieces differ, in a record of `in_record` pieces."""
        explain = self._cached if len(word) <= _LONGEST_CACHED else self._explain
        return explain(word, left, right, 1 << in_record.bit_length())

    def agree_after_nfkc(self, record: bytes) -> bool:
        left, right = _Word(unicodedata.normalize("NFKC", record.decode()), [], [], self).forms
        return left == right

    def _explain(self, text: bytes, left: bytes, right: bytes, in_record: int) -> list[Difference]:
        word = _Word(text.decode(), pieces_of(left), pieces_of(right), self)
        spans = differing_spans(word.left, word.right)
        return [_difference(word, span, self._verdict(word, span, in_record)) for span in spans]

    def _verdict(self, word: _Word, span: Span, in_record: int) -> _Verdict:
        left, right = word.left[span.left], word.right[span.right]
        whole = [self._specials_in(side, word) for side in (left, right)]
        if token := next(iter((whole[0] - whole[1]) | (whole[1] - whole[0])), None):
            return _Verdict(SPELLED_OUT, f"{token} is one token on one side only")
        texts = spelled(left), spelled(right)
        if texts[0] == texts[1] and (tie := self._tie(left, right, in_record)):
            return tie
        if texts[0] != texts[1] and without_spacing(texts[0]) == without_spacing(texts[1]):
            nearby = word.right[max(span.right.start - 1, 0) : span.right.stop + 1]
            if token := next(iter(self._specials_in(nearby, word)), None):
                return _Verdict(SPACING, f"beside {token}, {_contrast(*texts)}")
            return _Verdict(WHITESPACE, _contrast(*texts))
        if word.forms[0] != word.forms[1]:
            forms = texts if texts[0] != texts[1] else word.forms
            return _Verdict(NORMALISATION, _contrast(*map(without_spacing, forms)))
        if unknown := next(filter(self._is_unknown, map(bytes.decode, left + right)), None):
            return _Verdict(
                UNKNOWN, f"{unknown[:_CHARACTERS_SHOWN]} is unknown, or stands for such"
            )
        return _Verdict(OTHER, "both normalise it alike, and their pieces do not tie")

    def _specials_in(self, pieces: list[bytes], word: _Word) -> Counter[str]:
        # An added token may take in the spaces beside it. The unknown piece may stand for any text.
        names = (spelled([piece]).strip() for piece in pieces)
        return Counter(
            name
            for name in names
            if name in self._specials and (name != self._unknown_piece or name in word.forms[1])
        )

    def _tie(self, left: list[bytes], right: list[bytes], in_record: int) -> _Verdict | None:
        surplus = Counter(map(bytes.decode, left))
        surplus.subtract(map(bytes.decode, right))
        if not self._scores or any(n and p not in self._scores for p, n in surplus.items()):
            return None
        margin = abs(sum(count * self._scores[piece] for piece, count in surplus.items() if count))
        running = min(in_record * self._largest_score, _LARGEST_SUM + self._largest_score)
        rounding = (len(left) + len(right)) * running * _ROUNDING
        if margin > rounding:
            return None
        if not margin:
            return _Verdict(TIE, "the scores add up to the same")
        return _Verdict(TIE, f"the scores differ by {margin:.2g}; rounding reaches {rounding:.2g}")

    def _is_unknown(self, piece: str) -> bool:
        is_byte = spelled([piece.encode()]) != piece
        return is_byte or piece == self._unknown_piece or piece not in self._known

    @cached_property
    def _scores(self) -> dict[str, float]:
        return self.libraries[0].scores() or self.libraries[1].scores()

    @cached_property
    def _largest_score(self) -> float:
        return max(map(abs, self._scores.values()))

    @cached_property
    def _known(self) -> set[str]:
        return set(self.libraries[0].vocabulary().values())

    @cached_property
    def _unknown_piece(self) -> str | None:
        right = self.libraries[1]
        return next((t for t in self._specials if right.token_id(t) == right.unknown_id), None)


def _contrast(left: str, right: str) -> str:
    """Describe where two texts differ. It is given in code points, since they may look alike."""
    head = common_start(left, right)
    tail = common_start(left[head:][::-1], right[head:][::-1])
    parts = (text[head : len(text) - tail] for text in (left, right))
    return " against ".join(
        " ".join(f"U+{ord(c):04X}" for c in part[:_CODE_POINTS_SHOWN])
        + " ..." * (len(part) > _CODE_POINTS_SHOWN)
        or "nothing"
        for part in parts
    )


def _difference(word: _Word, span: Span, verdict: _Verdict) -> Difference:
    def shown(pieces: list[bytes]) -> tuple[str, ...]:
        texts = [piece.decode()[:_CHARACTERS_SHOWN] for piece in pieces[:_PIECES_SHOWN]]
        return (*texts, *["…"] * (len(pieces) > _PIECES_SHOWN))

    starts, stops = (span.left.start, span.right.start), (span.left.stop, span.right.stop)
    sides = word.left, word.right
    before = [
        s[max(at - _CONTEXT_PIECES, 0) : at][::-1] for s, at in zip(sides, starts, strict=True)
    ]
    after = [s[at : at + _CONTEXT_PIECES] for s, at in zip(sides, stops, strict=True)]
    return Difference(
        cause=verdict.cause,
        evidence=verdict.evidence,
        text=_excerpt(word, starts[0]),
        before=shown(before[0][: common_start(*before)][::-1]),
        left=shown(word.left[span.left]),
        right=shown(word.right[span.right]),
        after=shown(after[0][: common_start(*after)]),
    )


def _excerpt(word: _Word, piece: int) -> str:
    """Return the part of the word around `piece`, since text without spaces is one long word."""
    if len(word.text) <= _CHARACTERS_SHOWN:
        return word.text
    place = len(word.text) * word.spelled_before[piece] // (word.spelled_before[-1] or 1)
    start = max(place - _CHARACTERS_SHOWN // 3, 0)
    end = start + _CHARACTERS_SHOWN
    return "…" * bool(start) + word.text[start:end] + "…" * (end < len(word.text))
