"""What a user can ask of a tokenizer."""

from dataclasses import dataclass
from typing import Literal

Backend = Literal["hf", "spm"]
IdLayout = Literal["spm", "xlmr"]
EngineChoice = Literal["auto", "fast", "library"]

DEFAULT_MODEL = "FacebookAI/xlm-roberta-base"


@dataclass(frozen=True)
class TokenizerOptions:
    model: str = DEFAULT_MODEL
    backend: Backend | None = None
    special_tokens: tuple[str, ...] = ()
    id_layout: IdLayout | None = None
    literal_specials: bool = False
    bos: bool = False
    eos: bool = False
    bos_token: str | None = None
    eos_token: str | None = None
    skip_empty: bool = False
    engine: EngineChoice = "auto"
