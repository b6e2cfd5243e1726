"""The library engine passes every record through the library, and reads tokens back."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from tokenize_corpus.engine.long_records import encode_texts
from tokenize_corpus.rows import ID_WIDTHS, Counts, Rows
from tokenize_corpus.tokenizer.framing import Framing
from tokenize_corpus.tokenizer.library import Encoded, Library
from tokenize_corpus.util.errors import TokenizerError
from tokenize_corpus.util.records import Records

# Inside a piece, these characters would be taken for the end of a token or of a record.
ESCAPES = str.maketrans({character: f"<0x{ord(character):02X}>" for character in " \r\n"})
_FIELDS_AT_ONCE = 1 << 16
_TYPE_CODES = {2: "H", 4: "i", 8: "q"}
_ESCAPED = {name: chr(code) for code, name in ESCAPES.items()}


def piece_line(pieces: Sequence[str]) -> bytes:
    if len(pieces) > _FIELDS_AT_ONCE:
        return _long_line(piece_line, pieces)
    line = " ".join(pieces)
    if line.count(" ") >= len(pieces) or "\r" in line or "\n" in line:
        line = " ".join(piece.translate(ESCAPES) for piece in pieces)
    return f"{line}\n".encode()


def id_line(ids: Sequence[int]) -> bytes:
    if len(ids) > _FIELDS_AT_ONCE:
        return _long_line(id_line, ids)
    return f"{' '.join(map(str, ids))}\n".encode()


def _long_line(line: Callable[[Sequence[Any]], bytes], fields: Sequence[Any]) -> bytes:
    """Render a long line in parts, since its fields take many times the memory of the line."""
    starts = range(0, len(fields), _FIELDS_AT_ONCE)
    *parts, last = (line(fields[start : start + _FIELDS_AT_ONCE]) for start in starts)
    return b" ".join([*(memoryview(part)[:-1] for part in parts), last])


class LibraryTokens:
    def __init__(self, rows: list[Encoded], framing: Framing, unknown_id: int | None) -> None:
        self._kept = [i for i, row in enumerate(rows) if row.ids or not framing.skip_empty]
        self._rows = [rows[i] for i in self._kept]
        self._skipped = len(rows) - len(self._rows)
        self._unknown_id = unknown_id
        for ids, pieces in self._rows:
            if framing.bos:
                ids.insert(0, framing.bos.id)
                pieces.insert(0, framing.bos.piece)
            if framing.eos:
                ids.append(framing.eos.id)
                pieces.append(framing.eos.piece)

    def counts(self) -> Counts:
        unknown = self._unknown_id
        return Counts(
            len(self._rows),
            sum(len(row.ids) for row in self._rows),
            0 if unknown is None else sum(row.ids.count(unknown) for row in self._rows),
            self._skipped,
        )

    def piece_lines(self) -> bytes:
        return b"".join(piece_line(row.pieces) for row in self._rows)

    def id_lines(self) -> bytes:
        return b"".join(id_line(row.ids) for row in self._rows)

    def rows(self, dtype: str = "int32") -> Rows:
        ids = array(
            _TYPE_CODES[ID_WIDTHS[dtype]], chain.from_iterable(row.ids for row in self._rows)
        )
        lengths = array("i", (len(row.ids) for row in self._rows))
        return Rows.from_bytes(ids.tobytes(), lengths.tobytes(), dtype)

    def kept_records(self) -> list[int]:
        return self._kept


class LibraryEngine:
    name = "library"

    def __init__(self, library: Library, framing: Framing) -> None:
        self._library = library
        self._framing = framing

    def encode(self, records: Records) -> LibraryTokens:
        rows = encode_texts(self._library, records.texts())
        return LibraryTokens(rows, self._framing, self._library.unknown_id)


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
