"""Turn huge text files into tokens, exactly as SentencePiece or Hugging Face would.

`__all__` is the whole public API; everything else in the package is private.
"""

from tokenize_corpus.commands.encode import encode
from tokenize_corpus.commands.results import EncodeResult, Progress, VerifyResult
from tokenize_corpus.commands.verify import verify
from tokenize_corpus.core.errors import (
    EngineError,
    InputError,
    OutputError,
    TokenizeCorpusError,
    TokenizerError,
    UsageError,
    VerificationError,
)
from tokenize_corpus.core.version import VERSION

__version__ = VERSION

__all__ = [
    "EncodeResult",
    "EngineError",
    "InputError",
    "OutputError",
    "Progress",
    "TokenizeCorpusError",
    "TokenizerError",
    "UsageError",
    "VerificationError",
    "VerifyResult",
    "encode",
    "verify",
]
