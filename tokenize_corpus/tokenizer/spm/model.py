"""A SentencePiece `.model` file, as both backends read it, and the edits made to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor

from tokenize_corpus.tokenizer.model_files import read_model_file, unloadable
from tokenize_corpus.util.background import Background
from tokenize_corpus.util.errors import UsageError

# The types of piece, as the file format numbers them.
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)

_KIND = "SentencePiece model"


@dataclass(frozen=True)
class SpmModel:
    path: Path
    content: bytes
    pieces: list[str]
    scores: list[float]
    types: bytes
    trainer: Any
    normalizer: Any

    @property
    def algorithm(self) -> str:
        return str(type(self.trainer).ModelType.Name(self.trainer.model_type)).lower()

    def are_of(self, *types: int) -> bytes:
        """Return a flag for each piece, which is set if the piece has one of these types."""
        return self.types.translate(bytes(kind in types for kind in range(256)))

    def pieces_of(self, *types: int) -> list[str]:
        return list(compress(self.pieces, self.are_of(*types)))

    @property
    def symbols(self) -> list[str]:
        """The user-defined symbols, which the model keeps whole."""
        return self.pieces_of(USER_DEFINED)

    def ordinary_pieces(self) -> list[str]:
        """Return the pieces that text can match."""
        return self.pieces_of(NORMAL, USER_DEFINED)

    def whitespace_oddity(self) -> str | None:
        """Say how the model departs from "every word starts with one ▁, and stands alone"."""
        if self.trainer.treat_whitespace_as_suffix:
            return "it treats whitespace as a suffix"
        for setting in ("add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces"):
            if not getattr(self.normalizer, setting):
                return f"it has {setting} off"
        if spanning := self.piece_across_words():
            return f"its piece {spanning!r} reaches across words"
        return None

    def piece_across_words(self) -> str | None:
        pieces = self.ordinary_pieces()
        joined = "\n".join(pieces)  # Searching them all at once takes a fifth of the time.
        is_one_a_line = joined.count("\n") == len(pieces) - 1
        if is_one_a_line and " " not in joined and joined.count("▁", 1) == joined.count("\n▁"):
            return None
        return next((piece for piece in pieces if " " in piece or piece.rfind("▁") > 0), None)


class SpmLoad:
    """Loads a model file twice: into an SpmModel, and into the library.

    The library takes longer, and does not hold the GIL, so it goes on in the background.
    """

    def __init__(self, path: Path, content: bytes) -> None:
        self._processor = SentencePieceProcessor()
        self._loading = Background(partial(self._processor.LoadFromSerializedProto, content))
        self.model = _parse(path, content)

    def processor(self) -> SentencePieceProcessor:
        """Wait for the library to load the file, and raise TokenizerError if it rejects it."""
        try:
            self._loading.finish()
        except Exception as error:
            raise unloadable(self.model.path, _KIND, error) from error
        return self._processor


def load_spm_model(path: Path) -> SpmModel:
    load = SpmLoad(path, read_model_file(path))
    load.processor()
    return load.model


def _parse(path: Path, content: bytes) -> SpmModel:
    # These imports are slow, so they wait until the library is loading in the background.
    from google.protobuf.message import DecodeError
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    try:
        proto = ModelProto.FromString(content)
    except DecodeError as error:
        raise unloadable(path, _KIND, error) from error
    # The specs end the file. One cut off between two pieces would load, and give other tokens.
    if not proto.HasField("trainer_spec") and not proto.HasField("normalizer_spec"):
        raise unloadable(path, _KIND, "it is empty or cut short")
    pieces, scores, types = [], [], bytearray()
    for entry in proto.pieces:
        pieces.append(entry.piece)
        scores.append(entry.score)
        types.append(entry.type)
    if bytes in set(map(type, pieces)):
        raise unloadable(path, _KIND, "a piece is not UTF-8")
    specs = proto.trainer_spec, proto.normalizer_spec
    return SpmModel(path, content, pieces, scores, bytes(types), *specs)


def check_symbols(symbols: Sequence[str]) -> None:
    for symbol in symbols:
        if " " in symbol or symbol.rfind("▁") > 0 or "\0" in symbol:
            raise UsageError(
                f"--special-token {symbol!r}: a user-defined symbol cannot reach across words, or "
                "hold NUL. Spell it otherwise, or give it to encode, which cuts the text there."
            )


def with_symbols(
    model: SpmModel, symbols: Sequence[str], reserved: Sequence[str]
) -> tuple[bytes, int]:
    """Return the new file and its number of pieces. A piece that exists only changes its type.

    The `reserved` tokens are appended first, as control pieces.
    """
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    check_symbols(symbols)
    proto, pieces = ModelProto.FromString(model.content), [*model.pieces, *reserved]
    for token in reserved:
        proto.pieces.add(piece=token, score=0, type=CONTROL)
    for symbol in symbols:
        if symbol in pieces:
            entry = proto.pieces[pieces.index(symbol)]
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


def with_renamed_pieces(model: SpmModel, names: Mapping[int, str]) -> bytes:
    """Return the file with these ids given to control pieces of these names."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    proto = ModelProto.FromString(model.content)
    for number, name in names.items():
        entry = proto.pieces[number]
        entry.piece, entry.type = name, UNKNOWN if entry.type == UNKNOWN else CONTROL
    content: bytes = proto.SerializeToString()
    return content
