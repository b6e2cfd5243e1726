"""Turns trained spans of text into a mask over tokens. A token that overlaps a span is trained."""

import re

import numpy as np

from tokenize_corpus.rows import Array, Rows, offsets_of
from tokenize_corpus.tokenizer.byte_alphabet import bytes_of
from tokenize_corpus.tokenizer.hf.library import HfLibrary
from tokenize_corpus.util.records import END_OF_TEXT

_BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")


class Masker:
    """The engines give no offsets, so these are added up from the widths of the tokens.

    Where the tokens do not spell a row's text, as after normalising, the library's offsets count.
    """

    def __init__(self, library: HfLibrary, spellings: dict[str, str], *, is_tagged: bool) -> None:
        self._tokenizer, self._is_tagged = library.tokenizer, is_tagged
        pieces = library.vocabulary()
        self._added = set(self._tokenizer.get_added_tokens_decoder())
        is_byte_level = "ByteLevel" in repr(self._tokenizer.pre_tokenizer)
        spelled = [b""] * (max(pieces) + 1)
        for number, piece in pieces.items():
            if number in self._added:
                spelled[number] = spellings.get(piece, piece).encode()
            elif is_byte_level:
                spelled[number] = bytes_of(piece) or b""
            elif byte := _BYTE_PIECE.fullmatch(piece):
                spelled[number] = bytes.fromhex(byte[1])
            else:
                spelled[number] = piece.replace("▁", " ").encode()
        self._widths = np.array(list(map(len, spelled)), np.int64)
        self._first_bytes = np.array([piece[0] if piece else 0xFE for piece in spelled], np.uint8)

    def mask(self, data: bytes, spans: Array, tokens: Rows) -> Array:
        """`tokens` are those of the records in `data`, and `spans` are places in it, in order."""
        text, ids, offsets = np.frombuffer(data, np.uint8), tokens.ids, tokens.offsets
        rows = np.append(0, np.flatnonzero(text == END_OF_TEXT[0]) + 1)
        edges = offsets_of(self._widths[ids])
        shifts = rows[:-1] - edges[offsets[:-1]]
        places = edges[:-1] + shifts.repeat(tokens.lengths)
        is_spelled = np.diff(edges[offsets]) == np.diff(rows) - 1
        misplaced = np.flatnonzero(text.take(places, mode="clip") != self._first_bytes[ids])
        is_spelled[offsets.searchsorted(misplaced, "right") - 1] = False
        row_of = rows.searchsorted(spans[:, 0], "right") - 1
        if self._is_tagged:  # The library's offsets may leave out a token's leading space.
            is_spelled[row_of[text[spans[:, 1] - 1] == ord(" ")]] = False
        firsts = edges.searchsorted(spans[:, 0] - shifts[row_of], "right") - 1
        ends = edges.searchsorted(spans[:, 1] - shifts[row_of])
        mask = np.zeros(len(ids), bool)
        for first, end in np.stack([firsts, ends], 1)[is_spelled[row_of]].tolist():
            mask[first:end] = True
        for row in np.flatnonzero(~is_spelled):
            own = spans[slice(*row_of.searchsorted([row, row + 1]))] - rows[row]
            mask[offsets[row] : offsets[row + 1]] = self._ask(
                data[rows[row] : rows[row + 1] - 1], own
            )
        return mask

    def _ask(self, row: bytes, spans: Array) -> Array:
        text = row.decode()
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        places = np.array(encoding.offsets).reshape(-1, 2)
        if not self._is_tagged:  # A token of the prompt may take in the answer's leading spaces.
            for at in np.flatnonzero(np.isin(encoding.ids, list(self._added))):
                start, end = places[at]
                places[at, 1] = start + (len(text[start:end].rstrip()) or end - start)
        characters = np.flatnonzero(np.frombuffer(row, np.uint8) & 0xC0 != 0x80)
        starts, ends = characters.searchsorted(spans).T
        # For each token, this is the first span that ends after its start.
        following = ends.searchsorted(places[:, 0], "right")
        return np.asarray(places[:, 1] > np.append(starts, len(text))[following])
