"""What two tokenizers show without a corpus: their ids, their special tokens, and probes."""

from collections.abc import Iterable

from tokenize_corpus.commands.compare.chunks import Comparer
from tokenize_corpus.commands.compare.findings import IdRange, Probe, SpecialToken
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.util.records import END_OF_TEXT, Records

PROBES = {
    "plain text": "Hello, world 2020!",
    "control token": "was <s>9</s> now",
    "full-width control token": "＜/s＞",
    "decomposed accents": "Vie\u0323\u0302t",
    "Hangul as jamo": "\u1112\u1161\u11ab",
    "half-width kana": "ｶﾞ",
    "ligature, full width": "ﬁ Ａ",
    "runs of spaces": "  a \t b ",
    "next line": "a\u0085b",
    "zero-width space": "a\u200bb",
    "unknown characters": "a𓀀𓀁b",
    "repeats": "a b c xlll",
}
_PLACES = {
    "spaced": "a {0} b",
    "glued": "a{0}b",
    "doubled": "a {0}{0} b",
    "at the start": "{0} a",
    "at the end": "a {0}",
}
_MOST_RANGES = 12


def share_vocabulary(left: Library, right: Library) -> bool:
    specials = left.special_kinds().keys() | right.special_kinds().keys()
    return set(left.vocabulary().values()) ^ set(right.vocabulary().values()) <= specials


def id_ranges(left: Library, right: Library) -> tuple[IdRange, ...]:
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


def probe(comparer: Comparer, name: str, text: str) -> Probe:
    left, right = (s.library.encode([text])[0].pieces for s in (comparer.left, comparer.right))
    report = comparer.compare(Records(text.encode() + END_OF_TEXT, END_OF_TEXT))
    causes = tuple(sorted(report.findings.found.causes))
    return Probe(name=name, text=text, left=tuple(left), right=tuple(right), causes=causes)


def special_tokens(comparer: Comparer, tokens: Iterable[str]) -> tuple[SpecialToken, ...]:
    libraries = comparer.left.library, comparer.right.library
    kinds = [library.special_kinds() for library in libraries]
    tables = []
    for token in tokens:
        ids = tuple(library.token_id(token) for library in libraries)
        others = ("absent" if number is None else "ordinary" for number in ids)
        tables.append(
            SpecialToken(
                token=token,
                ids=ids,
                kinds=tuple(
                    side.get(token, other) for side, other in zip(kinds, others, strict=True)
                ),
                probes=tuple(probe(comparer, n, text.format(token)) for n, text in _PLACES.items()),
            )
        )
    return tuple(tables)
