"""The `spm` backend: SentencePiece, with records cut at special tokens."""

from functools import cached_property
from itertools import compress, groupby

import sentencepiece

from tokenize_corpus.options.tokenizer import TokenizerOptions
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.config_tokens import (
    ConfigToken,
    checksum,
    matching_flags,
    trained_tokens,
)
from tokenize_corpus.tokenizer.library import Boundary, CuttingLibrary, Encoded
from tokenize_corpus.tokenizer.model_files import ModelFiles, read_model_file
from tokenize_corpus.tokenizer.spm.model import (
    CONTROL,
    UNKNOWN,
    USER_DEFINED,
    SpmLoad,
    SpmModel,
    with_renamed_pieces,
)
from tokenize_corpus.tokenizer.spm.numbering import served_numbering
from tokenize_corpus.util.errors import TokenizerError

_KINDS = {UNKNOWN: "unknown", CONTROL: "control", USER_DEFINED: "user-defined"}


class SpmLibrary(CuttingLibrary):
    backend = "spm"

    def __init__(self, files: ModelFiles, options: TokenizerOptions) -> None:
        if files.sentencepiece is None:
            raise TokenizerError(
                f"--backend spm needs a .model file, and {options.model} has none. "
                "Give one to --model, or pass --backend hf."
            )
        self.files, self.versions = files, {"sentencepiece": sentencepiece.__version__}
        self._load = SpmLoad(files.sentencepiece, read_model_file(files.sentencepiece))
        model = self._load.model
        self.id_layout, self.pieces, added, additions = served_numbering(model, files, options)
        # A folder that `train` wrote is served with cuts at the symbols that it was given.
        trained = () if options.is_plain_library else trained_tokens(files)
        self._cut_symbols = [symbol for symbol in model.symbols if symbol in trained]
        self.sha256 = checksum(model.content, [*additions, *self._cut_symbols])
        size = len(model.pieces)
        # The id that is written for each of SentencePiece's ids.
        self.renumbered = layouts.xlmr_ids(size) if self.id_layout == "xlmr" else list(range(size))
        self.model_size = max(self.renumbered, default=-1) + 1
        if added and (names := self._new_names(model)):
            self._load.processor()
            self._load = SpmLoad(model.path, with_renamed_pieces(model, names))
        self.model = model = self._load.model
        types = model.types
        self.unknown_id = self.renumbered[types.index(UNKNOWN)] if UNKNOWN in types else None

        specials = options.special_tokens
        self.pieces += [token for token in specials if token not in self.pieces]
        self.special_ids = {token: self.pieces.index(token) for token in specials}
        self.uncut_symbols = [s for s in model.symbols if s not in (*specials, *self._cut_symbols)]
        self._cut_at_added_tokens(added, options)

    def _new_names(self, model: SpmModel) -> dict[int, str]:
        """Return the added tokens that took the place of a spare piece, as InternLM's do."""
        names = list(map(self.pieces.__getitem__, self.renumbered))
        return {number: name for number, name in enumerate(names) if name != model.pieces[number]}

    def _cut_at_added_tokens(self, added: list[ConfigToken], options: TokenizerOptions) -> None:
        own = compress(self.renumbered, self.model.are_of(CONTROL, UNKNOWN))
        is_control = dict.fromkeys(map(self.pieces.__getitem__, own), True)
        if self.id_layout == "xlmr":
            is_control |= {layouts.PAD: True, layouts.MASK: True}
        meant = trained_tokens(self.files)
        if not options.is_first_edition:
            is_control |= {t.content: t.special and t.content not in meant for t in added}
        for symbol in self.model.symbols:  # The model itself keeps these whole.
            is_control.pop(symbol, None)
        is_control |= dict.fromkeys(self._cut_symbols, False)
        found = compress(enumerate(self.pieces), map(is_control.__contains__, self.pieces))
        ids = {token: number for number, token in found}
        controls = {token: number for token, number in ids.items() if is_control[token]}
        self._set_cuts(ids | self.special_ids, controls, matching_flags(added), options)

    def finish_loading(self) -> None:
        self._load.processor()

    def _encode_uncut(self, texts: list[str]) -> list[Encoded]:
        results = []
        processor = self._load.processor()
        if len(texts) == 1:  # The call for a batch starts a thread, which takes longer than that.
            rows = [processor.encode(texts[0], out_type=int)]
        else:
            rows = processor.encode(texts, out_type=int, num_threads=1)
        for text, ids in zip(texts, rows, strict=True):
            if self.id_layout == "xlmr":
                ids = list(map(self.renumbered.__getitem__, ids))
            if self.unknown_id in ids:  # An unknown's piece is its text, not "<unk>".
                pieces = processor.encode(text, out_type=str)
            else:
                pieces = list(map(self.pieces.__getitem__, ids))
            results.append(Encoded(ids, pieces))
        return results

    def always_cuts(self, text: str, token: int) -> bool:
        # Unigram's ties depend on all that came before.
        is_bpe = self.model.algorithm == "bpe"
        return is_bpe and self._starts_a_word(self.encode([text])[0].pieces, token)

    def token_id(self, token: str) -> int | None:
        return self.pieces.index(token) if token in self.pieces else None

    def vocabulary(self) -> dict[int, str]:
        return dict(enumerate(self.pieces))

    def id_count(self) -> int:
        return len(self.pieces)

    def decode(self, pieces: list[str]) -> str:
        processor = self._load.processor()
        if self._whole_tokens.isdisjoint(pieces):
            return str(processor.decode_pieces(pieces)) if pieces else ""
        # The library would drop a control token. A cut took the spaces beside it away.
        texts = (
            " ".join(run) if is_whole else processor.decode_pieces(list(run))
            for is_whole, run in groupby(pieces, self._whole_tokens.__contains__)
        )
        return " ".join(filter(None, texts))

    @cached_property
    def _whole_tokens(self) -> set[str]:
        added = set(self.pieces).difference(self.model.pieces)
        return {*self.special_ids, *self.model.pieces_of(CONTROL), *added}

    def special_kinds(self) -> dict[str, str]:
        typed_pieces = zip(self.model.pieces, self.model.types, strict=True)
        kinds = {piece: _KINDS[kind] for piece, kind in typed_pieces if kind in _KINDS}
        kinds |= dict.fromkeys(self.special_ids, "cut at")
        return {
            p: kinds.get(p, "added") for p in self.pieces if p in kinds or p in self._whole_tokens
        }

    def normalize(self, text: str) -> str:
        return str(self._load.processor().normalize(text))

    def scores(self) -> dict[str, float]:
        if self.model.algorithm != "unigram":
            return {}
        return dict(zip(self.model.pieces, self.model.scores, strict=True))

    def _own_token(self, boundary: Boundary) -> str | None:
        # The token is looked up by its piece: eos_id() is -1 where </s> is a user-defined symbol.
        piece: str = getattr(self.model.trainer, f"{boundary}_piece")
        return piece if piece in self.pieces else None
