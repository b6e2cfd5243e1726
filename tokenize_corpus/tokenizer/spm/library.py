"""The `spm` backend: SentencePiece, with records cut at special tokens."""

from dataclasses import replace
from functools import cached_property
from itertools import compress, groupby

import sentencepiece

from tokenize_corpus.options.tokenizer import IdLayout, TokenizerOptions
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.config_tokens import ConfigToken, checksum
from tokenize_corpus.tokenizer.hf.spec import add_config_tokens, read_spec, tokens_by_id
from tokenize_corpus.tokenizer.library import (
    Boundary,
    CuttingLibrary,
    Encoded,
    WordJoins,
)
from tokenize_corpus.tokenizer.model_files import CONFIGS, ModelFiles, read_model_file
from tokenize_corpus.tokenizer.spm.model import (
    CONTROL,
    UNKNOWN,
    USER_DEFINED,
    SpmLoad,
    SpmModel,
)
from tokenize_corpus.util.errors import TokenizerError

_KINDS = {UNKNOWN: "unknown", CONTROL: "control", USER_DEFINED: "user-defined"}

# These models number their pieces as fairseq does. Their classes and model types start alike.
_XLMR_KINDS = ("xlmroberta", "mbart", "nllb", "xglm")


class SpmLibrary(CuttingLibrary):
    backend = "spm"

    def __init__(self, files: ModelFiles, options: TokenizerOptions) -> None:
        if files.sentencepiece is None:
            raise TokenizerError(
                f"--backend spm needs a .model file, and {options.model} has none. "
                "Give one to --model, or pass --backend hf."
            )
        self._load = SpmLoad(files.sentencepiece)
        self.model = self._load.model
        self.versions = {"sentencepiece": sentencepiece.__version__}

        if options.recorded_sha256 and options.recorded_sha256 == checksum(self.model.content):
            files = replace(files, folder=None)
        self.id_layout, self.pieces, config_tokens = _vocabulary(self.model, files, options)
        self.sha256 = checksum(self.model.content, config_tokens)
        if not (options.id_layout or files.tokenizer_json) and _is_like_xlmr(self.model, files):
            self.warnings = [
                f"these are SentencePiece's ids, but the model in {options.model} is of XLM-R's "
                "kind, whose ids are one higher. For the model's ids, pass --id-layout xlmr; "
                "for these without a warning, --id-layout spm."
            ]
        size = len(self.model.pieces)
        self.renumbered = layouts.xlmr_ids(size) if self.id_layout == "xlmr" else list(range(size))
        self.model_size = max(self.renumbered, default=-1) + 1
        types = self.model.types
        self.unknown_id = self.renumbered[types.index(UNKNOWN)] if UNKNOWN in types else None

        specials = options.special_tokens
        self.pieces += [token for token in specials if token not in self.pieces]
        self.special_ids = {token: self.pieces.index(token) for token in specials}
        numbers = compress(self.renumbered, self.model.are_of(CONTROL, UNKNOWN))
        controls = {self.pieces[number]: number for number in numbers}
        if self.id_layout == "xlmr":
            controls[layouts.PAD] = 1
            if self.pieces[self.model_size :][:1] == [layouts.MASK]:
                controls[layouts.MASK] = self.model_size
        self._set_cuts(self.special_ids, controls, options)
        symbols = self.model.pieces_of(USER_DEFINED)
        self.uncut_symbols = [symbol for symbol in symbols if symbol not in specials]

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
        return is_bpe and self._joins.keeps_apart(self.encode([text])[0].pieces, token)

    @cached_property
    def _joins(self) -> WordJoins:
        return WordJoins(self.pieces)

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

    def unknown_texts(self, text: str) -> list[str]:
        ids, pieces = self.encode([text])[0]
        return list(compress(pieces, (number == self.unknown_id for number in ids)))

    def boundary_token(self, boundary: Boundary) -> str | None:
        # The token is looked up by its piece: eos_id() is -1 where </s> is a user-defined symbol.
        piece: str = getattr(self.model.trainer, f"{boundary}_piece")
        return piece if piece in self.pieces else None


def _vocabulary(
    model: SpmModel, files: ModelFiles, options: TokenizerOptions
) -> tuple[IdLayout, list[str], list[ConfigToken]]:
    """Return the layout, the pieces by id with those that a folder adds, and its configs' share."""
    if files.tokenizer_json:
        spec = read_spec(files.tokenizer_json, read_model_file(files.tokenizer_json))
        config_tokens = add_config_tokens(spec, files)
        tokens = tokens_by_id(spec)
        if (layout := _layout_of(model, tokens)) and options.id_layout in (None, layout):
            new_pieces = [token for token in config_tokens if token.content not in model.pieces]
            return layout, tokens, new_pieces
        if options.id_layout is None:
            raise TokenizerError(
                f"{files.tokenizer_json} numbers the pieces of {model.path.name} in neither the "
                "spm nor the xlmr layout. Pass --backend hf for its ids, or choose an --id-layout."
            )
    elif options.id_layout is None and not files.complete:
        raise TokenizerError(
            f"the tokenizer.json of {options.model}, which tells its id layout, is not downloaded "
            "and the Hub is out of reach. Choose an --id-layout."
        )
    if options.id_layout == "xlmr":
        return "xlmr", layouts.to_xlmr(model.pieces, model.path), []
    return "spm", list(model.pieces), []


def _layout_of(model: SpmModel, tokens: list[str]) -> IdLayout | None:
    size = len(model.pieces)
    if tokens[:size] == model.pieces:
        return "spm"
    fits_xlmr = not layouts.xlmr_obstacle(model.pieces)
    if fits_xlmr and tokens[: size + 1] == layouts.to_xlmr(model.pieces, model.path)[: size + 1]:
        return "xlmr"
    return None


def _is_like_xlmr(model: SpmModel, files: ModelFiles) -> bool:
    """Go by the kind of model that the configs name, and without one by fairseq's file name."""
    if not files.folder or layouts.xlmr_obstacle(model.pieces):
        return False
    tokenizer_config, config = map(files.config, CONFIGS)
    named = tokenizer_config.get("tokenizer_class") or config.get("tokenizer_class")
    if kind := named or config.get("model_type"):
        return str(kind).lower().replace("-", "").startswith(_XLMR_KINDS)
    return model.path.name == "sentencepiece.bpe.model"
