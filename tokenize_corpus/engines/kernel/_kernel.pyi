from collections.abc import Callable, Sequence

class Unsupported(Exception): ...
class InvalidUtf8(Exception): ...

def unquote_lines(lines: bytes, values: bytes, terminator: int, /) -> bytes | None:
    """Return the strings in `values` as records, or None unless each of `lines` gave just one."""

def check_character_map(content: bytes, /) -> None:
    """Raises Unsupported unless SentencePiece applies it to each word alone."""

class Model:
    def __init__(self, rules: object, /) -> None:
        """`rules` has the fields of UnigramRules. Raises Unsupported."""

class Framing:
    def __init__(self, bos: int | None, eos: int | None, skip_empty: bool, /) -> None: ...

class Tokens:
    def record_at(self, byte: int, /) -> int:
        """Return the index of the record that holds this byte of the input."""
    def counts(self, framing: Framing, /) -> tuple[int, int, int, int]:
        """Count records, tokens, unknown tokens and skipped records."""
    def lines(self, pieces: bool, framing: Framing, /) -> bytes:
        """Return a line of pieces, or of ids, for each record."""
    def line(self, pieces: bool, record: int, /) -> bytes:
        """Return the line of one record, with no framing."""
    def arrays(self, framing: Framing, /) -> tuple[bytes, bytes]:
        """Return all ids, and the length of each record, as int32."""

class Encoder:
    def __init__(
        self,
        model: Model,
        library_normalizer: Callable[[str], str] | None,
        library_encoder: Callable[[int, str], tuple[Sequence[int], list[str]]],
        portable: bool,
        /,
    ) -> None: ...
    def start_cache(self, size: int, /) -> None:
        """Replace the small initial cache with an empty one of `size` bytes."""
    def encode(self, records: bytes, terminator: int, /) -> Tokens:
        """Raises InvalidUtf8."""

class CachingEncoder:
    def __init__(
        self,
        rules: object,
        library_words: Callable[[list[str]], tuple[bytes, bytes, dict[int, str]]],
        portable: bool,
        /,
    ) -> None:
        """`rules` has the fields of WordRules. Raises Unsupported."""
    def start_cache(self, size: int, /) -> None:
        """Replace the small initial cache with an empty one of `size` bytes."""
    def encode(self, records: bytes, terminator: int, /) -> Tokens:
        """Raises InvalidUtf8."""
