"""A chunk's records, as the readers hand them to the engines."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from tokenize_corpus.util.errors import InvalidTextError

LINE_FEED = b"\n"
# No UTF-8 text holds this byte, so it can end records that have line breaks inside.
END_OF_TEXT = b"\xff"
# The value of a field that a record does not have. Pickling keeps its identity.
MISSING = ...
# Readers that make UTF-8 of something else put this byte, which no UTF-8 holds, where they
# fail. The fault is then met in its record, where the line is known.
UNDECODABLE = b"\xfe"
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Records:
    """Records back to back, each followed by `terminator`. Not yet known to be valid UTF-8."""

    data: bytes
    terminator: bytes = LINE_FEED
    # Where the first record starts, in bytes from the start of the first input.
    offset: int = 0

    def texts(self) -> list[str]:
        try:
            return list(map(bytes.decode, self.data.split(self.terminator)[:-1]))
        except UnicodeDecodeError:
            raise InvalidTextError from None

    def checked_bytes(self) -> list[bytes]:
        """Return the records as valid UTF-8, which is quicker than making a string of each."""
        try:
            self.data.replace(self.terminator, LINE_FEED).decode()
        except UnicodeDecodeError:
            raise InvalidTextError from None
        return self.data.split(self.terminator)[:-1]


def marked_utf8(text: str) -> bytes:
    """Encode the text as UTF-8, with the byte UNDECODABLE for each lone surrogate."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return UNDECODABLE.join(part.encode() for part in _SURROGATE.split(text))


class Cursor(NamedTuple):
    """A place in the inputs between two chunks, with all that is needed to go on from there."""

    input: int = 0
    segment: int = 0
    # Bytes of text before this place: in the segment, and in all.
    start: int = 0
    offset: int = 0
    window: int = 0
    # The offset at which the window began.
    window_offset: int = 0
    # Whether the segment has been read to its end.
    finished: bool = False
