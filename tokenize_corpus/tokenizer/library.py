"""A tokenizer as its own library runs it: the definition of what is right."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, MutableSequence, Sequence
from typing import Literal, NamedTuple

from tokenize_corpus.options.tokenizer import Backend, IdLayout

Boundary = Literal["bos", "eos", "pad"]
# This is shown the content of a tokenizer.json that the library is about to load as it is.
Preview = Callable[[bytes], None]


class Token(NamedTuple):
    piece: str
    id: int


class Encoded(NamedTuple):
    ids: MutableSequence[int]
    pieces: list[str]


class Library(ABC):
    backend: Backend
    # There is no layout if the tokenizer's ids follow neither of the two.
    id_layout: IdLayout | None
    sha256: str
    versions: dict[str, str]
    unknown_id: int | None
    # How many ids belong to the model itself, and not to tokens that were added to it.
    model_size: int
    # User-defined symbols of a SentencePiece model at which records are not cut.
    uncut_symbols: Sequence[str] = ()
    # Control tokens that get their ids wherever the text spells them, though nobody asked for that.
    matched_controls: Sequence[str] = ()
    # Reasons to doubt that these are the ids which the user expects.
    warnings: Sequence[str] = ()

    def finish_loading(self) -> None:  # noqa: B027 (most libraries have nothing to wait for)
        """Wait for work in the background, which would not survive a fork."""

    @abstractmethod
    def encode(self, texts: list[str]) -> list[Encoded]:
        """Tokenize each text. Raise RecordError for one that the library rejects."""

    def encode_in_bulk(self, texts: list[str]) -> list[Encoded]:
        """Return what `encode` does, by the library's quickest call."""
        return self.encode(texts)

    @abstractmethod
    def always_cuts(self, text: str, token: int) -> bool:
        """Tell whether, in any context, the text can be cut before its token number `token`."""

    @abstractmethod
    def token_id(self, token: str) -> int | None: ...

    def piece_of(self, token: str) -> str:
        """Return how a token that the user named is spelled in an output of pieces."""
        return token

    @abstractmethod
    def vocabulary(self) -> dict[int, str]:
        """Return the piece of each id, added tokens included."""

    def id_count(self) -> int:
        """Return one more than the largest id."""
        return max(self.vocabulary()) + 1

    @abstractmethod
    def decode(self, pieces: list[str]) -> str:
        """Return the text of the pieces, with control and added tokens spelled out."""

    @abstractmethod
    def special_kinds(self) -> dict[str, str]:
        """Return the kind of each token that is no ordinary piece, in the order of their ids."""

    @abstractmethod
    def normalize(self, text: str) -> str: ...

    @abstractmethod
    def scores(self) -> dict[str, float]:
        """Return the score of each piece of a Unigram model, and nothing for other models."""

    @abstractmethod
    def unknown_texts(self, text: str) -> list[str]:
        """Return the text that each unknown token of `text` stands for."""

    @abstractmethod
    def boundary_token(self, boundary: Boundary) -> str | None:
        """Return the token that the model itself uses as BOS, EOS or padding."""


def is_library_failure(error: BaseException) -> bool:
    """Recognise a Rust library's errors: plain Exceptions, and panics, whose class is private."""
    if isinstance(error, MemoryError):
        return False
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"


class WordJoins:
    """Knows where a BPE vocabulary could merge the end of one word with the marker of the next."""

    def __init__(self, vocabulary: Iterable[str]) -> None:
        self._word_ends = set(re.findall("(.)(?=[▁ ])", "\n".join(vocabulary)))

    def keeps_apart(self, pieces: list[str], token: int) -> bool:
        return pieces[token].startswith("▁") and pieces[token - 1][-1:] not in self._word_ends
