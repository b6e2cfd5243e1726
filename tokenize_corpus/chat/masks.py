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

    def __init__(self, library: HfLibrary, *, is_tagged: bool) -> None:
        self._tokenizer, self._is_tagged = library.tokenizer, is_tagged
        self._added = set(self._tokenizer.get_added_tokens_decoder())
        self._is_byte_level = "ByteLevel" in repr(self._tokenizer.pre_tokenizer)
        # A token's entries are filled in when it is first met. Until then its width is -1.
        self._widths = np.full(library.id_count(), -1, np.int64)
        self._first_bytes = np.zeros(len(self._widths), np.uint8)

    def _widths_of(self, ids: Array) -> Array:
        widths = self._widths.take(ids)
        for number in (new := np.flatnonzero(np.bincount(ids[widths < 0])).tolist()):
            spelled = self._spelled(number)
            self._first_bytes[number] = spelled[0] if spelled else END_OF_TEXT[0]
            self._widths[number] = len(spelled)
        return self._widths.take(ids) if new else widths

    def _spelled(self, number: int) -> bytes:
        piece = self._tokenizer.id_to_token(number) or ""
        if number in self._added:
            return piece.encode()
        if self._is_byte_level:
            return bytes_of(piece) or b""
        byte = _BYTE_PIECE.fullmatch(piece)
        return bytes.fromhex(byte[1]) if byte else piece.replace("▁", " ").encode()

    def mask(self, data: bytes, spans: Array, tokens: Rows) -> Array:
        """`tokens` are those of the records in `data`, and `spans` are places in it, in order."""
        text = np.frombuffer(data, np.uint8)
        ids, offsets = tokens.ids.astype(np.intp), tokens.offsets
        rows = np.append(0, np.flatnonzero(text == END_OF_TEXT[0]) + 1)
        edges = offsets_of(self._widths_of(ids))
        shifts = rows[:-1] - edges[offsets[:-1]]
        places = shifts.repeat(tokens.lengths)
        places += edges[:-1]
        is_spelled = np.diff(edges[offsets]) == np.diff(rows) - 1
        misplaced = np.flatnonzero(text.take(places, mode="clip") != self._first_bytes.take(ids))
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
