"""A tokenizer as its own library runs it: the definition of what is right."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, MutableSequence, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from tokenize_corpus.core.settings import Backend, IdLayout

Boundary = Literal["bos", "eos", "pad"]


class Encoded(NamedTuple):
    ids: MutableSequence[int]
    pieces: list[str]


class Library(ABC):
    backend: Backend
    # None where a tokenizer.json has a numbering of its own.
    id_layout: IdLayout | None
    sha256: str
    versions: dict[str, str]
    unknown_id: int | None
    # How many ids belong to the model itself, and not to tokens that were added to it.
    model_size: int
    # User-defined symbols of a SentencePiece model at which records are not cut.
    uncut_symbols: Sequence[str] = ()

    def finish_loading(self) -> None:  # noqa: B027 (most libraries have nothing to wait for)
        """Waits for work in the background, which would not survive a fork."""

    @abstractmethod
    def encode(self, texts: list[str]) -> list[Encoded]:
        """Raises RecordError for a text that the library rejects."""

    @abstractmethod
    def always_cuts(self, text: str, token: int) -> bool:
        """Whether the model works apart on the two sides of that token's start, in any context."""

    @abstractmethod
    def token_id(self, token: str) -> int | None: ...

    @abstractmethod
    def vocabulary(self) -> dict[int, str]:
        """The piece of each id, added tokens included."""

    def id_count(self) -> int:
        """One more than the largest id."""
        return max(self.vocabulary()) + 1

    @abstractmethod
    def decode(self, pieces: list[str]) -> str:
        """Control and added tokens are spelled out."""

    @abstractmethod
    def special_kinds(self) -> dict[str, str]:
        """Each token that is no ordinary piece, in the order of their ids, and what it is."""

    @abstractmethod
    def normalize(self, text: str) -> str: ...

    @abstractmethod
    def scores(self) -> dict[str, float]:
        """Of each piece, if this is a Unigram model."""

    @abstractmethod
    def unknown_texts(self, text: str) -> list[str]:
        """What each unknown token of `text` stands for."""

    @abstractmethod
    def boundary_token(self, boundary: Boundary) -> str | None:
        """The token that the model itself uses as BOS, EOS or padding."""

    def word_ids(self, words: list[str]) -> tuple[list[int], list[int]]:
        """The ids of each word by itself, back to back, and how many each one has."""
        return flattened([row.ids for row in self.encode(words)])


def flattened(rows: Sequence[Sequence[int]]) -> tuple[list[int], list[int]]:
    return list(chain.from_iterable(rows)), list(map(len, rows))


class WordJoins:
    """Where a BPE vocabulary could merge the end of one word with the marker of the next."""

    def __init__(self, vocabulary: Iterable[str]) -> None:
        self._word_ends = set(re.findall("(.)(?=[▁ ])", "\n".join(vocabulary)))

    def keeps_apart(self, pieces: list[str], token: int) -> bool:
        return pieces[token].startswith("▁") and pieces[token - 1][-1:] not in self._word_ends
