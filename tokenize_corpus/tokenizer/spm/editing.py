"""Adds user-defined symbols to a SentencePiece model."""

from collections.abc import Sequence

from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tokenize_corpus.tokenizer.spm.model import BYTE, UNKNOWN, USER_DEFINED, SpmModel
from tokenize_corpus.util.errors import UsageError


def check_symbols(symbols: Sequence[str]) -> None:
    for symbol in symbols:
        if " " in symbol or symbol.rfind("▁") > 0 or "\0" in symbol:
            raise UsageError(
                f"--special-token {symbol!r}: a user-defined symbol cannot reach across words, or "
                "hold NUL. Spell it otherwise, or give it to encode, which cuts the text there."
            )


def with_symbols(model: SpmModel, symbols: Sequence[str]) -> tuple[bytes, int]:
    """Return the new file and its number of pieces. A piece that exists only changes its type."""
    check_symbols(symbols)
    proto = ModelProto.FromString(model.content)
    for symbol in symbols:
        if symbol in model.pieces:
            entry = proto.pieces[model.pieces.index(symbol)]
        else:
            entry = proto.pieces.add(piece=symbol, score=0)
        if entry.type in (UNKNOWN, BYTE):
            raise UsageError(
                f"--special-token {symbol}: {model.path} needs that piece for unknown text. "
                "Leave it out."
            )
        if entry.type != USER_DEFINED:
            entry.type = USER_DEFINED
            proto.trainer_spec.user_defined_symbols.append(symbol)
    proto.trainer_spec.vocab_size = len(proto.pieces)
    return proto.SerializeToString(), len(proto.pieces)
