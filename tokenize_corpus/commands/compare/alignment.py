"""Lines up two vocabularies, and two tokenizations of one text.

A text is lined up first by its words, and then by what the pieces spell. Pieces are bytes, as in
an output of pieces.
"""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from tokenize_corpus.commands.compare.findings import IdRange
from tokenize_corpus.tokenizer.library import Library

_SINGLE_SPACE = re.compile(rb"(?<=[^ ]) (?=[^ ])")
_BYTE_NAME = re.compile(rb"<0x([0-9A-F]{2})>")
_SPACING = re.compile(r"[\s▁]")
# difflib takes quadratic time.
_MOST_PIECES_MATCHED = 2000
_MOST_RANGES = 12


class Span(NamedTuple):
    left: slice
    right: slice


def words_of(record: bytes) -> list[bytes]:
    """Cut at single spaces. A run of spaces stays inside a word: tokenizers may differ on it."""
    is_plain = b"  " not in record and record[:1] != b" " and record[-1:] != b" "
    return record.split(b" ") if is_plain else _SINGLE_SPACE.split(record)


def pieces_of(line: bytes) -> list[bytes]:
    return line.split(b" ") if line else []


def spelled(pieces: Iterable[bytes]) -> str:
    """Return the normalised text that the pieces stand for."""
    named = (_BYTE_NAME.sub(lambda byte: bytes.fromhex(byte[1].decode()), p) for p in pieces)
    return b"".join(named).decode(errors="surrogateescape")


def without_spacing(text: str) -> str:
    return _SPACING.sub("", text)


@lru_cache(1 << 14)
def _content(piece: bytes) -> bytes:
    return without_spacing(spelled([piece])).encode(errors="surrogateescape")


def lines_by_word(line: bytes, alone: list[bytes]) -> list[bytes] | None:
    """Divide a record's pieces among its words, or return None if they spell other text `alone`."""
    if b" ".join(filter(None, alone)) == line:
        return alone
    pieces, start, parts = pieces_of(line), 0, []
    for word_pieces in map(pieces_of, alone):
        end = start + len(word_pieces)
        if pieces[start:end] != word_pieces:
            wanted, end, size = b"".join(map(_content, word_pieces)), start, 0
            while size < len(wanted) and end < len(pieces):
                size += len(_content(pieces[end]))
                end += 1
            if b"".join(map(_content, pieces[start:end])) != wanted:
                return None
        parts.append(pieces[start:end])
        start = end
    if any(map(_content, pieces[start:])):
        return None
    parts[-1] += pieces[start:]
    return list(map(b" ".join, parts))


def differing_spans(left: list[bytes], right: list[bytes]) -> Iterator[Span]:
    if b"".join(map(_content, left)) == b"".join(map(_content, right)):
        return _by_position(left, right)
    return _by_matching(left, right)


def _by_position(left: list[bytes], right: list[bytes]) -> Iterator[Span]:
    """Yield spans, each ending where both sides have spelled the same text and agree again."""
    i = j = 0
    while i < len(left) or j < len(right):
        first_i, first_j, lead = i, j, 0
        while lead or left[i : i + 1] != right[j : j + 1]:
            is_blank = j < len(right) and not _content(right[j])
            if i == len(left) or lead > 0 or (not lead and is_blank):
                lead -= len(_content(right[j]))
                j += 1
            else:
                lead += len(_content(left[i]))
                i += 1
        if (i, j) != (first_i, first_j):
            yield Span(slice(first_i, i), slice(first_j, j))
        i, j = i + 1, j + 1


def _by_matching(left: list[bytes], right: list[bytes]) -> Iterator[Span]:
    head = common_start(left, right)
    tail = common_start(left[head:][::-1], right[head:][::-1])
    a, b = left[head : len(left) - tail], right[head : len(right) - tail]
    steps = [("replace", 0, len(a), 0, len(b))]
    if len(a) + len(b) <= _MOST_PIECES_MATCHED:
        steps = [*SequenceMatcher(None, a, b, autojunk=False).get_opcodes()]
    for kind, i, i_end, j, j_end in steps:
        if kind != "equal":
            yield Span(slice(head + i, head + i_end), slice(head + j, head + j_end))


def common_start(left: Iterable[object], right: Iterable[object]) -> int:
    count = 0
    for a, b in zip(left, right, strict=False):
        if a != b:
            break
        count += 1
    return count


def share_vocabulary(left: Library, right: Library) -> bool:
    """Tell whether both have the same pieces, apart from special tokens."""
    specials = left.special_kinds().keys() | right.special_kinds().keys()
    return set(left.vocabulary().values()) ^ set(right.vocabulary().values()) <= specials


def id_ranges(left: Library, right: Library) -> tuple[IdRange, ...]:
    """Match the two numberings in runs of ids. Return nothing if that takes too many."""
    unmatched = {piece: number for number, piece in right.vocabulary().items()}
    rows: list[tuple[str, int | None, int | None]] = [
        (piece, number, unmatched.pop(piece, None))
        for number, piece in sorted(left.vocabulary().items())
    ]
    rows += [
        (piece, None, unmatched[piece]) for piece in sorted(unmatched, key=unmatched.__getitem__)
    ]
    starts, expected = [], None
    for position, (_, a, b) in enumerate(rows):
        if (a, b) != expected:
            starts.append(position)
            if len(starts) > _MOST_RANGES:
                return ()
        expected = (a if a is None else a + 1, b if b is None else b + 1)
    return tuple(
        IdRange(piece=rows[start][0], count=end - start, left=rows[start][1], right=rows[start][2])
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=True)
    )
