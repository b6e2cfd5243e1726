"""Turn huge text files into tokens, exactly as SentencePiece, Hugging Face or tiktoken would.

`__all__` is the whole public API; everything else in the package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tokenize_corpus.util.errors import (
    EngineError,
    InputError,
    OutputError,
    TokenizeCorpusError,
    TokenizerError,
    TrainingError,
    UsageError,
    VerificationError,
)
from tokenize_corpus.util.version import VERSION

if TYPE_CHECKING:
    from tokenize_corpus.commands.compare.command import compare
    from tokenize_corpus.commands.compare.findings import CompareResult
    from tokenize_corpus.commands.count import CountResult, count
    from tokenize_corpus.commands.dataset import TokenDataset, decode
    from tokenize_corpus.commands.encode.command import EncodeResult, encode
    from tokenize_corpus.commands.encoder import Encoder
    from tokenize_corpus.commands.export import ExportResult, export
    from tokenize_corpus.commands.inspect import InspectResult, inspect
    from tokenize_corpus.commands.mix.command import mix
    from tokenize_corpus.commands.mix.results import MixResult
    from tokenize_corpus.commands.train.command import train
    from tokenize_corpus.commands.train.results import TrainProgress, TrainResult
    from tokenize_corpus.commands.verify import VerifyResult, verify
    from tokenize_corpus.run.results import Progress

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
    "commands.compare.command": ["compare"],
    "commands.compare.findings": ["CompareResult"],
    "commands.count": ["count", "CountResult"],
    "commands.dataset": ["decode", "TokenDataset"],
    "commands.encode.command": ["encode", "EncodeResult"],
    "commands.encoder": ["Encoder"],
    "commands.export": ["export", "ExportResult"],
    "commands.inspect": ["inspect", "InspectResult"],
    "commands.mix.command": ["mix"],
    "commands.mix.results": ["MixResult"],
    "commands.train.command": ["train"],
    "commands.train.results": ["TrainProgress", "TrainResult"],
    "commands.verify": ["verify", "VerifyResult"],
    "run.results": ["Progress"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
