"""What a user can ask of a tokenizer."""

from typing import Literal

from tokenize_corpus.options.settings import TokenizerSettings
from tokenize_corpus.util.errors import UsageError

EngineChoice = Literal["auto", "fast", "library"]

DEFAULT_MODEL = "FacebookAI/xlm-roberta-base"


class TokenizerOptions(TokenizerSettings, frozen=True, kw_only=True):
    """The settings, and the options that a manifest's settings do not record."""

    model: str = DEFAULT_MODEL
    bos: bool = False
    eos: bool = False
    engine: EngineChoice = "auto"
    # When an output is read back, this is its tokenizer's checksum. If that covers the model file
    # alone, the output was made without the added tokens that only a config lists.
    recorded_sha256: str | None = None

    def refuse_pattern(self) -> None:
        """Raise UsageError if there is a pattern, for a model that has no use for one."""
        if self.pattern is not None:
            raise UsageError(
                f"--pattern is only for a tiktoken ranks file, and {self.model} is not one. "
                "Leave it out."
            )
