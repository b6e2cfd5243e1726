"""Turn huge text files into tokens, exactly as SentencePiece, Hugging Face or tiktoken would.

`__all__` is the whole public API; everything else in the package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tokenize_corpus.core.errors import (
    EngineError,
    InputError,
    OutputError,
    TokenizeCorpusError,
    TokenizerError,
    TrainingError,
    UsageError,
    VerificationError,
)
from tokenize_corpus.core.version import VERSION

if TYPE_CHECKING:
    from tokenize_corpus.api.compare import compare
    from tokenize_corpus.api.count import count
    from tokenize_corpus.api.dataset import TokenDataset
    from tokenize_corpus.api.decode import decode
    from tokenize_corpus.api.encode import encode
    from tokenize_corpus.api.encoder import Encoder
    from tokenize_corpus.api.export import export
    from tokenize_corpus.api.inspect import inspect
    from tokenize_corpus.api.mix import mix
    from tokenize_corpus.api.train import train
    from tokenize_corpus.api.verify import verify
    from tokenize_corpus.comparison.findings import CompareResult
    from tokenize_corpus.counting.results import CountResult
    from tokenize_corpus.job.results import (
        EncodeResult,
        ExportResult,
        InspectResult,
        Progress,
        TrainProgress,
        TrainResult,
        VerifyResult,
    )
    from tokenize_corpus.mixing.results import MixResult

__version__ = VERSION

__all__ = [
    "CompareResult",
    "CountResult",
    "EncodeResult",
    "Encoder",
    "EngineError",
    "ExportResult",
    "InputError",
    "InspectResult",
    "MixResult",
    "OutputError",
    "Progress",
    "TokenDataset",
    "TokenizeCorpusError",
    "TokenizerError",
    "TrainProgress",
    "TrainResult",
    "TrainingError",
    "UsageError",
    "VerificationError",
    "VerifyResult",
    "compare",
    "count",
    "decode",
    "encode",
    "export",
    "inspect",
    "mix",
    "train",
    "verify",
]

# Commands are imported on first use, which spares each of them the others' start-up time.
_HOMES = {
    **{name: f"api.{name}" for name in __all__ if name.islower()},
    **{name: "job.results" for name in __all__ if name.endswith(("Result", "Progress"))},
    "CompareResult": "comparison.findings",
    "CountResult": "counting.results",
    "Encoder": "api.encoder",
    "MixResult": "mixing.results",
    "TokenDataset": "api.dataset",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
