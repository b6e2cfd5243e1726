"""What the two libraries' trainers have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from decimal import Decimal
from pathlib import Path
from typing import Any

from tokenize_corpus.commands.train.recipe import Recipe
from tokenize_corpus.commands.train.sampling import Sample
from tokenize_corpus.tokenizer.hf.spec import spec_text
from tokenize_corpus.util.errors import TrainingError

# A trainer's peak memory is a fixed part plus a cost for each byte: the first figure for text with
# spaces, the second for text without. They are upper bounds on those in docs/performance.md.
_BASE_MEMORY = 200_000_000
_MEMORY_PER_BYTE = {
    "spm unigram": (19, 19),
    "spm bpe": (7, 40),
    "hf bpe": (10, 100),
    "hf unigram": (50, 140),
    "hf wordpiece": (8, 45),
    "hf wordlevel": (2, 4),
}


class Trainer(ABC):
    """A trainer is made before any text is read, so that a wrong option is refused at once."""

    # The longest text, in bytes, that the library is given in one piece.
    longest_sentence: int

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.warnings: list[str] = []

    def memory_needed(self, sample: Sample) -> int:
        (spaced, unspaced), share = _MEMORY_PER_BYTE[self.recipe.kind], sample.unspaced_share()
        return _BASE_MEMORY + int(sample.size * (1 + spaced + (unspaced - spaced) * share))

    def admitted(self, record: bytes) -> bytes:
        """Return the record without anything that would make the library drop it."""
        return record

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Return the options in force, with defaults resolved."""

    @abstractmethod
    def versions(self) -> dict[str, str]: ...

    @abstractmethod
    def train(self, sample: Sample) -> bytes:
        """Return the trained model, or raise TrainingError. This runs in a separate process."""

    @abstractmethod
    def write_files(self, trained: bytes, folder: Path) -> None: ...

    def check_text(self, language: str, records: Sequence[bytes]) -> None:  # noqa: B027
        """Raise InputError if the tokenizer would lose much of these records, unasked."""

    def ready_to_fork(self) -> AbstractContextManager[None]:
        return nullcontext()

    def status_of(self, log_line: str) -> str | None:
        """Return the progress that a line of the library's log reports, if it reports any."""
        return None

    def _too_large(self, most: int, sure: int, other_fix: str = "") -> TrainingError:
        """This run made `most` entries, and every run makes at least `sure`."""
        return TrainingError(
            f"--vocab-size {self.recipe.vocab_size} is too large for this text, of which "
            f"{self.recipe.kind} makes {most} entries. Pass --vocab-size {sure} or less, "
            f"or give more text{other_fix}."
        )

    def _too_small(self, least: int, other_fix: str) -> TrainingError:
        return TrainingError(
            f"--vocab-size {self.recipe.vocab_size} is too small: the special tokens and the "
            f"alphabet alone take {least} entries. Raise it{other_fix}."
        )

    def _failed(self, error: BaseException) -> TrainingError:
        cause = str(error).strip().partition("\n")[0].rstrip(". ")
        return TrainingError(f"the {self.recipe.kind} trainer failed: {cause}. Check its options.")


def with_kept_tokens(tokenizer_json: bytes, tokens: Collection[str]) -> bytes:
    """Mark these added tokens as not special, so that they stay tokens where a text holds them."""
    spec = json.loads(tokenizer_json, parse_float=Decimal)  # A score's last digit decides ties.
    for token in spec["added_tokens"]:
        token["special"] &= token["content"] not in tokens
    return spec_text(spec).encode()
