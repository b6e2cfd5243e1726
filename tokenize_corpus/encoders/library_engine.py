"""The plain path: every record goes through the library."""

from array import array
from itertools import chain

from tokenize_corpus.core.records import Records
from tokenize_corpus.core.tokens import Counts, IdArrays
from tokenize_corpus.encoders.framing import Framing
from tokenize_corpus.encoders.library import Encoded, Library

# Inside a piece these would break "one field a token, one line a record".
_ESCAPES = str.maketrans({character: f"<0x{ord(character):02X}>" for character in " \r\n"})


def piece_line(pieces: list[str]) -> bytes:
    line = " ".join(pieces)
    if line.count(" ") >= len(pieces) or "\r" in line or "\n" in line:
        line = " ".join(piece.translate(_ESCAPES) for piece in pieces)
    return f"{line}\n".encode()


def id_line(ids: list[int]) -> bytes:
    return f"{' '.join(map(str, ids))}\n".encode()


class LibraryTokens:
    def __init__(self, rows: list[Encoded], framing: Framing, unknown_id: int | None) -> None:
        self._rows = [row for row in rows if row.ids] if framing.skip_empty else rows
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

    def arrays(self) -> IdArrays:
        ids = array("i", chain.from_iterable(row.ids for row in self._rows))
        lengths = array("i", (len(row.ids) for row in self._rows))
        return IdArrays(ids.tobytes(), lengths.tobytes())


class LibraryEngine:
    name = "library"

    def __init__(self, library: Library, framing: Framing) -> None:
        self._library = library
        self._framing = framing

    def encode(self, records: Records) -> LibraryTokens:
        rows = self._library.encode(records.texts())
        return LibraryTokens(rows, self._framing, self._library.unknown_id)
