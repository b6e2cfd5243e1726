"""How well a tokenizer fits a text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Efficiency:
    # A word is a run of anything but ASCII whitespace.
    words: int = 0
    bytes: int = 0
    tokens: int = 0
    unknown_tokens: int = 0

    def __add__(self, other: "Efficiency") -> "Efficiency":
        return Efficiency(
            self.words + other.words,
            self.bytes + other.bytes,
            self.tokens + other.tokens,
            self.unknown_tokens + other.unknown_tokens,
        )

    def rates(self) -> dict[str, float]:
        return {
            "tokens_per_word": self.tokens / (self.words or 1),
            "bytes_per_token": self.bytes / (self.tokens or 1),
            "unknown_rate": self.unknown_tokens / (self.tokens or 1),
        }
