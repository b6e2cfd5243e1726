from collections.abc import Callable, Sequence
from enum import Enum
from typing import overload

class Unsupported(Exception): ...
class InvalidUtf8(Exception): ...

def json_texts(lines: bytes, path: Sequence[str], /) -> bytes | None:
    """Return the string at `path` in each line, followed by END_OF_TEXT, with UTF-8 unchecked.

    Return None if a line is blank, is not JSON, lacks the string or is otherwise unusual.
    """

def joined_texts(texts: tuple[str, ...], /) -> bytes | None:
    """Return each text in UTF-8, followed by END_OF_TEXT. Return None unless all can be encoded."""

class Vectors(Enum):
    Portable = ...
    Avx2 = ...
    Avx512 = ...

def use_vectors(wanted: Vectors, /) -> Vectors:
    """Make this process use no wider instructions than these. Return the ones that it now uses."""

# Steps. kernel/steps/ describes each of them.

class Step: ...

class Behavior(Enum):
    Isolated = ...
    Removed = ...
    Contiguous = ...
    MergedWithPrevious = ...
    MergedWithNext = ...
    LeftToLibrary = ...

class When(Enum):
    Always = ...
    IfMissing = ...
    IfMissingFromRecord = ...

class Program:
    def __init__(
        self,
        instructions: Sequence[tuple[int, int, int]],
        entry: int,
        sets: Sequence[Callable[[str], str]],
        space_means: str,
        /,
    ) -> None: ...

def cut_at_tokens(ids: dict[str, int], /) -> Step: ...
def cut_at_spaces(drop: bool) -> Step: ...
def split(pattern: str | Program, behavior: Behavior, invert: bool = False) -> Step: ...
def prepend(prefix: str, when: When, /) -> Step: ...
def replace(pattern: str | Program, content: str, /) -> Step: ...
def squeeze_spaces(keep_leading: bool) -> Step: ...
def spell_bytes() -> Step: ...
def normalize_clusters(
    normalize: Callable[[str], str], flags: Callable[[str], bytes], /
) -> Step: ...
def map_as_tokenizers(content: bytes, normalize: Callable[[str], str], /) -> Step: ...
def map_as_sentencepiece(content: bytes, verbatim: Sequence[str], /) -> Step: ...

# Models. kernel/models/ describes each of them. Any of these calls may raise Unsupported.

class Alphabet(Enum):
    Plain = ...
    MarkedSpaces = ...
    Bytes = ...

class Unknowns(Enum):
    Dropped = ...
    OneEach = ...
    Fused = ...
    FusedAndSpelled = ...
    LeftToLibrary = ...

class Tables:
    """A thread builds these pieces and merges. Whatever uses them waits for it."""

    @staticmethod
    def of_json(content: bytes | str, /) -> Tables: ...
    @staticmethod
    def of_ranks(pieces: Sequence[str | bytes | None], ranks: Sequence[int], /) -> Tables:
        """Both lists are indexed by id. Bytes are spelled in GPT-2's alphabet."""
    def wait(self) -> None: ...
    def piece(self, id: int, /) -> str: ...
    def find(self, piece: str, /) -> int | None: ...

class Vocabulary:
    @overload
    def __init__(self, pieces: list[str], unknown_id: int, /) -> None: ...
    @overload
    def __init__(
        self, tables: Tables, others: dict[int, str], unknown_id: int | None, /
    ) -> None: ...
    def __len__(self) -> int: ...
    def field(self, id: int, /) -> str:
        """Return a piece as it is written in a line of pieces."""

class Model: ...

class Unigram(Model):
    def __init__(self, rules: object, /) -> None:
        """`rules` has the fields of UnigramRules."""

class WordPieces(Model):
    def __init__(
        self,
        tables: Tables,
        alphabet: Alphabet,
        unknown_id: int | None,
        prefix: str | None,
        longest_word: int,
        /,
    ) -> None: ...

class BytePairs(Model):
    def __init__(
        self,
        tables: Tables,
        alphabet: Alphabet,
        unknowns: Unknowns,
        unknown_id: int = 0,
        byte_ids: Sequence[int | None] = (),
        tries_whole_word: bool = False,
        prefix: str = "",
        suffix: str = "",
    ) -> None: ...
    def cut_at_spaces(self) -> list[Step]:
        """Return a step, if there is one, that cuts before spaces which no merge can cross."""

# Encoding.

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
    def arrays(self, framing: Framing, id_width: int, /) -> tuple[bytearray, bytes]:
        """Return all ids, in 2, 4 or 8 bytes each, and the length of each record, as int32."""

class Tokenizer:
    def __init__(
        self,
        vocabulary: Vocabulary,
        steps: list[Step],
        model: Model,
        library: Callable[[int, str], tuple[Sequence[int], list[str]]],
        /,
    ) -> None:
        """`library` gives the ids and pieces of a record that the kernel cannot take."""

class Encoder:
    """An encoder serves one call at a time, and releases the GIL while it works."""

    def __init__(self, tokenizer: Tokenizer, cache_bytes: int, /) -> None:
        """The cache starts small, and has its full size after a few MB of text."""
    def encode(self, records: bytes, terminator: int, /) -> Tokens:
        """Raises InvalidUtf8."""
