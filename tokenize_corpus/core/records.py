"""A chunk's records, as sources hand them to encoders."""

from dataclasses import dataclass

from tokenize_corpus.core.errors import InputError, RecordError

LINE_FEED = b"\n"
# No UTF-8 text holds this byte, so it can end records that have line breaks inside.
END_OF_TEXT = b"\xff"


@dataclass(frozen=True)
class Records:
    """Records back to back, each followed by `terminator`. Not yet known to be valid UTF-8."""

    data: bytes
    terminator: bytes = LINE_FEED
    # Where the first record starts, in bytes from the start of the first input.
    offset: int = 0
    # Something about the input that the user should know.
    warning: str | None = None

    def texts(self) -> list[str]:
        texts: list[str] = []
        try:
            texts.extend(map(bytes.decode, self.data.split(self.terminator)[:-1]))
        except UnicodeDecodeError as error:
            raise RecordError(
                InputError,
                len(texts),
                f"invalid UTF-8 (0x{error.object[error.start]:02X} at byte {error.start + 1}). "
                "Repair it, or convert the input to UTF-8, for example with iconv.",
            ) from None
        return texts
