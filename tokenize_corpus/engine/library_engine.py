"""The library engine passes every record through the library."""

from array import array
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from tokenize_corpus.engine.long_records import encode_texts
from tokenize_corpus.rows import ID_WIDTHS, Counts, Rows
from tokenize_corpus.tokenizer.framing import Framing
from tokenize_corpus.tokenizer.library import Encoded, Library
from tokenize_corpus.util.records import Records

# Inside a piece, these characters would be taken for the end of a token or of a record.
ESCAPES = str.maketrans({character: f"<0x{ord(character):02X}>" for character in " \r\n"})
_FIELDS_AT_ONCE = 1 << 16
_TYPE_CODES = {2: "H", 4: "i", 8: "q"}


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
