"""What the two libraries' trainers have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from tokenize_corpus.core.errors import TrainingError
from tokenize_corpus.training.recipe import Recipe

# A trainer's peak, as a fixed part plus this much for each byte of the sample. The figures are
# the largest of those in docs/performance.md.
_BASE_MEMORY = 200_000_000
_MEMORY_PER_BYTE = {
    "spm unigram": 20,
    "spm bpe": 20,
    "hf bpe": 30,
    "hf unigram": 60,
    "hf wordpiece": 20,
    "hf wordlevel": 4,
}


class Trainer(ABC):
    """Made before any text is read, so that a wrong option is refused at once."""

    # The longest text, in bytes, that it is given in one piece.
    longest_sentence: int

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.warnings: list[str] = []

    def memory_needed(self, sample_bytes: int) -> int:
        return _BASE_MEMORY + sample_bytes * (1 + _MEMORY_PER_BYTE[self.recipe.kind])

    def admitted(self, record: bytes) -> bytes:
        """The record, without anything that would make the library drop it."""
        return record

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The options in force, with defaults resolved."""

    @abstractmethod
    def versions(self) -> dict[str, str]: ...

    @abstractmethod
    def train(self, sentences: Iterator[bytes]) -> bytes:
        """Runs in a process of its own. Raises TrainingError."""

    @abstractmethod
    def write_files(self, trained: bytes, folder: Path) -> None: ...

    def ready_to_fork(self) -> AbstractContextManager[None]:
        return nullcontext()

    def status_of(self, log_line: str) -> str | None:
        """What a line of the library's log says of its progress."""
        return None

    def _too_large(self, most: int, more: str = "") -> TrainingError:
        return TrainingError(
            f"--vocab-size {self.recipe.vocab_size} is too large for this text, of which "
            f"{self.recipe.kind} makes {most} entries. Pass --vocab-size {most} or less, "
            f"or give more text{more}."
        )

    def _too_small(self, least: int | None, other_fix: str) -> TrainingError:
        entries = f"{least} entries" if least else "more"
        return TrainingError(
            f"--vocab-size {self.recipe.vocab_size} is too small: the special tokens and the "
            f"alphabet alone take {entries}. Raise it{other_fix}."
        )

    def _failed(self, error: BaseException) -> TrainingError:
        cause = str(error).strip().partition("\n")[0].rstrip(". ")
        return TrainingError(f"the {self.recipe.kind} trainer failed: {cause}. Check its options.")
