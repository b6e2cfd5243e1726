"""Hands a very long record to the library in stretches, where that changes no token.

The libraries need 40 to 170 bytes of memory for each byte of a text.
"""

import re
from array import array
from collections.abc import Callable, Iterator

from tokenize_corpus.tokenizer.library import Encoded, Library
from tokenize_corpus.util.errors import RecordError

# These sizes are in characters. A record up to LONG is never cut.
LONG = 1 << 21
_STRETCH = 1 << 18
_CONTEXT = 1 << 10
_SPACE_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_]) (?=[^\W\d_])")
# No grapheme cluster, and so no rule of a character map, reaches across such a place.
_BETWEEN_PLAIN_CHARACTERS = re.compile("[0-9A-Za-zА-я\u3041-\u3096\u4e00-\u9fff]{2}")


def encode_texts(library: Library, texts: list[str]) -> list[Encoded]:
    if max(map(len, texts), default=0) <= LONG:
        return library.encode_in_bulk(texts)
    return [encode_text(library, index, text) for index, text in enumerate(texts)]


def encode_text(library: Library, index: int, text: str) -> Encoded:
    """Encode one text of any length. A RecordError carries `index` as its place."""
    try:
        if len(text) <= LONG:
            return library.encode([text])[0]
        whole = Encoded(array("i"), [])
        shared: dict[str, str] = {}  # Equal pieces share one object, to save memory.
        for stretch in _stretches(library, text):
            ids, pieces = library.encode([stretch])[0]
            whole.ids.extend(ids)
            whole.pieces.extend(map(shared.setdefault, pieces, pieces))
        return whole
    except RecordError as error:
        raise RecordError(error.kind, index, error.problem) from error


def normalize_in_stretches(normalize: Callable[[str], str], word: str) -> str:
    """Apply a character map to a word of any length, a stretch at a time."""
    parts = []
    start = 0
    while found := _BETWEEN_PLAIN_CHARACTERS.search(word, start + _STRETCH):
        parts.append(normalize(word[start : found.start() + 1]))
        start = found.start() + 1
    return "".join([*parts, normalize(word[start:])])


def _stretches(library: Library, text: str) -> Iterator[str]:
    start = searched = 0
    while found := _SPACE_BETWEEN_LETTERS.search(text, searched + _STRETCH):
        searched = space = found.start()
        before = text[max(space - _CONTEXT, 0) : space]
        after = text[space : space + _CONTEXT]
        # Some tokenizers put the space back themselves.
        for dropped in (0, 1):
            joined, left, right = library.encode([before + after, before, after[dropped:]])
            agree = joined == ([*left.ids, *right.ids], left.pieces + right.pieces)
            if (
                agree
                and left.ids
                and right.ids
                and library.always_cuts(before + after, len(left.ids))
            ):
                yield text[start:space]
                start = space + dropped
                break
    yield text[start:]
