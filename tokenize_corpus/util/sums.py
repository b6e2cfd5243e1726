"""Figures that are added up over chunks."""

from dataclasses import dataclass
from operator import add
from typing import Self


class Summable:
    """The base of a dataclass whose instances add up field by field."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Efficiency(Summable):
    """How well a tokenizer fits a text."""

    # A word is a run of anything but ASCII whitespace.
    words: int = 0
    bytes: int = 0
    tokens: int = 0
    unknown_tokens: int = 0

    def rates(self) -> dict[str, float]:
        return {
            "tokens_per_word": self.tokens / (self.words or 1),
            "bytes_per_token": self.bytes / (self.tokens or 1),
            "unknown_rate": self.unknown_tokens / (self.tokens or 1),
        }
