"""What all trainers have in common, and how a library's own trainer is run."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from tokenize_corpus.commands.train.corpus import Corpus
from tokenize_corpus.commands.train.recipe import Recipe
from tokenize_corpus.commands.train.sampling import Sample
from tokenize_corpus.run.executors.pools import run_isolated
from tokenize_corpus.tokenizer.hf.spec import spec_bytes
from tokenize_corpus.util.errors import TrainingError, UsageError
from tokenize_corpus.util.remote import cause_of

# A trainer's peak memory is a fixed part plus a cost for each byte: the first figure for text with
# spaces, the second for text without. They are upper bounds on those in docs/performance.md.
BASE_MEMORY = 200_000_000
_MEMORY_PER_BYTE = {
    "spm unigram": (19, 19),
    "spm bpe": (7, 40),
    "hf bpe": (10, 100),
    "hf unigram": (50, 140),
    "hf wordpiece": (8, 45),
    "hf wordlevel": (2, 4),
}
NOT_COVERED = "the fast engine trains only hf bpe with no prefix or suffix"


class Trainer(ABC):
    """A trainer is made before any text is read, so that a wrong option is refused at once."""

    # The longest text, in bytes, that the library is given in one piece.
    longest_sentence: int
    # The version of each library that is used.
    versions: dict[str, str]
    # Whether the characters of records outside the sample must get a token too.
    keeps_every_character = False
    _sample: Sample

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.warnings: list[str] = []
        # This says why the library trains, and is None if the fast engine does.
        self.engine_reason: str | None = None

    def check_starts(self, corpus: Corpus) -> None:
        """Raise InputError if the starts of the inputs already show that the text is unfit."""
        return

    def read(self, corpus: Corpus) -> None:
        """Take the sample from a corpus that has been counted. Raise InputError if it is unfit."""
        self._sample = corpus.sample

    def memory_needed(self) -> int:
        sample, (spaced, unspaced) = self._sample, _MEMORY_PER_BYTE[self.recipe.kind]
        per_byte = 1 + spaced + (unspaced - spaced) * sample.unspaced_share()
        return BASE_MEMORY + int(sample.size * per_byte)

    def run(self, show: Callable[[str], None]) -> tuple[bytes, int]:
        """Return the model and the peak of memory. `show` gets a status several times a second."""
        status = ""

        def on_log(lines: list[str]) -> None:
            nonlocal status
            status = next(filter(None, map(self.status_of, reversed(lines))), status)
            show(status)

        return run_isolated(partial(self.train, self._sample), on_log)

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Return the options in force, with defaults resolved."""

    @abstractmethod
    def train(self, sample: Sample) -> bytes:
        """Return the library's model, or raise TrainingError. This runs in a separate process."""

    @abstractmethod
    def write_files(self, trained: bytes, folder: Path) -> None: ...

    def status_of(self, log_line: str) -> str | None:
        """Return the progress that a line of the library's log reports, if it reports any."""
        return None

    def _leave_to_library(self, reason: str) -> None:
        if self.recipe.engine == "fast":
            raise UsageError(f"--engine fast cannot train this: {reason}. Pass --engine auto.")
        self.engine_reason = "it was asked for" if self.recipe.engine == "library" else reason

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
        cause = cause_of(error)
        return TrainingError(f"the {self.recipe.kind} trainer failed: {cause}. Check its options.")


def with_kept_tokens(tokenizer_json: bytes, tokens: Collection[str]) -> bytes:
    """Mark these added tokens as not special, so that they stay tokens where a text holds them."""
    spec = json.loads(tokenizer_json, parse_float=Decimal)  # A score's last digit decides ties.
    for token in spec["added_tokens"]:
        token["special"] &= token["content"] not in tokens
    return spec_bytes(spec)
