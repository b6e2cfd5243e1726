"""Turns the ids or pieces that an output holds back into pieces, ids and text."""

from collections.abc import Iterable
from functools import cached_property

from tokenize_corpus.engine.library_engine import ESCAPES
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.util.errors import TokenizerError

_ESCAPED = {name: chr(code) for code, name in ESCAPES.items()}


class Vocabulary:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._pieces = library.vocabulary()

    def pieces_of_ids(self, ids: Iterable[int]) -> list[str]:
        return list(map(self._pieces.__getitem__, ids))

    def pieces_of_line(self, line: bytes) -> list[str]:
        text = line.decode()
        fields = text.split(" ") if text else []
        return list(map(self._unescaped, fields)) if "<0x" in text else fields

    def ids_of_pieces(self, pieces: Iterable[str]) -> list[int]:
        known = self._ids
        return [known[piece] if piece in known else self._id_of_other(piece) for piece in pieces]

    def text_of(self, pieces: list[str]) -> str:
        return self._library.decode(pieces)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {piece: number for number, piece in self._pieces.items()}

    def _unescaped(self, field: str) -> str:
        piece = field
        for name, character in _ESCAPED.items():
            piece = piece.replace(name, character)
        # <0x0A> is also a piece of byte fallback, which is not used if LF has a piece of its own.
        return field if field in self._ids and piece not in self._ids else piece

    def _id_of_other(self, piece: str) -> int:
        """Return the id of unknown text, or of an added token that took in the spaces around it."""
        ids, pieces = self._library.encode([piece])[0]
        if pieces == [piece]:
            return ids[0]
        if self._library.unknown_id is None:
            raise TokenizerError(
                f"the piece {piece!r} does not tell its id. Make the output again as --format ids."
            )
        return self._library.unknown_id
