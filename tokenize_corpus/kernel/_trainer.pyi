"""The BPE trainer's part of the kernel. trainer.cpp binds it."""

from collections.abc import Callable, Sequence

from tokenize_corpus.kernel._kernel import Alphabet, Step

class Unsupported(Exception): ...
class TooManyWords(Exception): ...

class Words:
    """Distinct words with 64-bit counts. Passing either limit raises TooManyWords."""

    def __init__(self, most_words: int, most_bytes: int, /) -> None: ...
    def __len__(self) -> int: ...
    def size_in_bytes(self) -> int: ...
    def take_counts(self, alphabet: Alphabet, /) -> dict[str, int]:
        """Return the count of each word, and forget them all."""

    def characters(self, alphabet: Alphabet, /) -> dict[int, int]:
        """Return how often each code point occurs."""
    def learn(
        self,
        alphabet: Alphabet,
        tokens: Sequence[str],
        size: int,
        least_count: int,
        report: Callable[[int], object],
        /,
    ) -> tuple[list[str], list[tuple[int, int]]]:
        """Add to `tokens` until there are `size`, and return them with the merges' pairs of ids.

        This uses the words up. `report` gets the number of merges so far, and may raise.
        """

class WordCounter:
    """Serves one thread at a time. Any number of counters may add to the same `Words`."""

    def __init__(self, steps: Sequence[Step], words: Words, /) -> None: ...
    def count(self, records: bytes, terminator: int, weights: Sequence[int], /) -> None: ...
    def hand_over(self) -> None:
        """Add the words that this counter still holds to `words`."""
