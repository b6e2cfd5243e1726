"""The `spm` backend: SentencePiece, with records cut at special tokens."""

import hashlib
import re
from functools import cached_property
from itertools import compress, groupby
from pathlib import Path

import sentencepiece

from tokenize_corpus.core.errors import TokenizerError
from tokenize_corpus.core.settings import IdLayout
from tokenize_corpus.engines.rules.unigram import (
    UNKNOWN_PENALTY,
    UNMATCHED,
    UnigramRules,
    UnsupportedError,
    byte_ids,
)
from tokenize_corpus.engines.rules.words import WordRules, marker_glue
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.hf.spec import read_spec, tokens_by_id
from tokenize_corpus.tokenizer.library import Boundary, Encoded, Library, WordJoins, flattened
from tokenize_corpus.tokenizer.model_files import ModelFiles
from tokenize_corpus.tokenizer.options import TokenizerOptions
from tokenize_corpus.tokenizer.spm.model import (
    CONTROL,
    NORMAL,
    UNKNOWN,
    USER_DEFINED,
    SpmLoad,
    SpmModel,
)

_KINDS = {UNKNOWN: "unknown", CONTROL: "control", USER_DEFINED: "user-defined"}


class SpmLibrary(Library):
    backend = "spm"

    def __init__(self, files: ModelFiles, options: TokenizerOptions) -> None:
        if files.sentencepiece is None:
            raise TokenizerError(
                f"--backend spm needs a .model file, and {options.model} has none. "
                "Give one to --model, or pass --backend hf."
            )
        self._load = SpmLoad(files.sentencepiece)
        self._model = self._load.model
        self.sha256 = hashlib.sha256(self._model.content).hexdigest()
        self.versions = {"sentencepiece": sentencepiece.__version__}

        self.id_layout, self._pieces = _vocabulary(self._model, files, options)
        size = len(self._model.pieces)
        self._renumbered = layouts.xlmr_ids(size) if self.id_layout == "xlmr" else list(range(size))
        self.model_size = max(self._renumbered, default=-1) + 1
        types = self._model.types
        self.unknown_id = self._renumbered[types.index(UNKNOWN)] if UNKNOWN in types else None

        specials = options.special_tokens
        self._pieces += [token for token in specials if token not in self._pieces]
        self._special_ids = {token: self._pieces.index(token) for token in specials}
        longest_first = sorted(specials, key=len, reverse=True)
        self._cuts = re.compile(f"({'|'.join(map(re.escape, longest_first))})")
        self._symbols = self._model.pieces_of(USER_DEFINED)
        self.uncut_symbols = [symbol for symbol in self._symbols if symbol not in specials]

    def finish_loading(self) -> None:
        self._load.processor()

    def encode(self, texts: list[str]) -> list[Encoded]:
        if not self._special_ids:
            return self._encode_stretches(texts)
        # Each is: stretch, token, stretch, ..., stretch.
        cut_texts = [self._cuts.split(text) for text in texts]
        stretches = iter(self._encode_stretches([s for parts in cut_texts for s in parts[::2]]))
        results = []
        for parts in cut_texts:
            ids, pieces = result = next(stretches)
            for token in parts[1::2]:
                stretch = next(stretches)
                ids += [self._special_ids[token], *stretch.ids]
                pieces += [token, *stretch.pieces]
            results.append(result)
        return results

    def _encode_stretches(self, texts: list[str]) -> list[Encoded]:
        results = []
        processor = self._load.processor()
        rows = processor.encode(texts, out_type=int, num_threads=1)
        for text, ids in zip(texts, rows, strict=True):
            if self.id_layout == "xlmr":
                ids = list(map(self._renumbered.__getitem__, ids))
            if self.unknown_id in ids:  # Its piece is its text, which the id does not tell.
                pieces = processor.encode(text, out_type=str)
            else:
                pieces = list(map(self._pieces.__getitem__, ids))
            results.append(Encoded(ids, pieces))
        return results

    def always_cuts(self, text: str, token: int) -> bool:
        # Unigram's ties depend on all that came before.
        is_bpe = self._model.algorithm == "bpe"
        return is_bpe and self._joins.keeps_apart(self.encode([text])[0].pieces, token)

    @cached_property
    def _joins(self) -> WordJoins:
        return WordJoins(self._pieces)

    def token_id(self, token: str) -> int | None:
        return self._pieces.index(token) if token in self._pieces else None

    def vocabulary(self) -> dict[int, str]:
        return dict(enumerate(self._pieces))

    def id_count(self) -> int:
        return len(self._pieces)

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
        added = set(self._pieces).difference(self._model.pieces)
        return {*self._special_ids, *self._model.pieces_of(CONTROL), *added}

    def special_kinds(self) -> dict[str, str]:
        own = zip(self._model.pieces, self._model.types, strict=True)
        kinds = {piece: _KINDS[kind] for piece, kind in own if kind in _KINDS}
        kinds |= dict.fromkeys(self._special_ids, "cut at")
        return {
            p: kinds.get(p, "added") for p in self._pieces if p in kinds or p in self._whole_tokens
        }

    def normalize(self, text: str) -> str:
        return str(self._load.processor().normalize(text))

    def scores(self) -> dict[str, float]:
        if self._model.algorithm != "unigram":
            return {}
        return dict(zip(self._model.pieces, self._model.scores, strict=True))

    def unknown_texts(self, text: str) -> list[str]:
        ids, pieces = self.encode([text])[0]
        return list(compress(pieces, (number == self.unknown_id for number in ids)))

    def boundary_token(self, boundary: Boundary) -> str | None:
        # By piece, since eos_id() is -1 where </s> is a user-defined symbol.
        piece: str = getattr(self._model.trainer, f"{boundary}_piece")
        return piece if piece in self._pieces else None

    def word_ids(self, words: list[str]) -> tuple[list[int], list[int]]:
        if self._special_ids and self._cuts.search(" ".join(words)):
            return super().word_ids(words)
        ids, lengths = flattened(self._load.processor().encode(words, num_threads=1))
        is_renumbered = self.id_layout == "xlmr"
        return list(map(self._renumbered.__getitem__, ids)) if is_renumbered else ids, lengths

    def kernel_rules(self) -> UnigramRules | WordRules:
        algorithm = self._model.algorithm
        if algorithm not in ("unigram", "bpe"):
            raise UnsupportedError(f"it is a {algorithm.upper()} model, not Unigram or BPE")
        if self.unknown_id is None or NORMAL not in self._model.types:
            raise UnsupportedError("it lacks an unknown piece or ordinary ones")
        return (self._word_rules if algorithm == "bpe" else self._unigram_rules)(self.unknown_id)

    def _word_rules(self, unknown_id: int) -> WordRules:
        model, normalizer = self._model, self._model.normalizer
        if obstacle := model.obstacle_to_cutting():
            raise UnsupportedError(obstacle)
        return WordRules(
            pieces=self._pieces,
            unknown_id=unknown_id,
            keeps_space=not normalizer.add_dummy_prefix,
            added=list(self._special_ids),
            glued=marker_glue(model.ordinary_pieces(), self._special_ids),
            spelled_ids={unknown_id},
            character_map=normalizer.precompiled_charsmap,
        )

    def _unigram_rules(self, unknown_id: int) -> UnigramRules:
        model = self._model
        if oddity := model.whitespace_oddity():
            raise UnsupportedError(oddity)
        scores = [UNMATCHED] * len(self._pieces)
        for new_id, score, kind in zip(self._renumbered, model.scores, model.types, strict=True):
            if kind == NORMAL:
                scores[new_id] = score
        worst = min(filter(UNMATCHED.__ne__, scores))
        for new_id in compress(self._renumbered, model.are_of(USER_DEFINED)):
            scores[new_id] = 0.1 * (len(self._pieces[new_id].encode()) - 1)
        return UnigramRules(
            sentencepiece=True,
            pieces=self._pieces,
            scores=scores,
            unknown_id=unknown_id,
            unknown_score=worst - UNKNOWN_PENALTY,
            character_map=model.normalizer.precompiled_charsmap,
            byte_ids=byte_ids(self._pieces) if model.trainer.byte_fallback else [],
            raw_cuts=self._special_ids,
            verbatim=self._symbols,
        )


def _vocabulary(
    model: SpmModel, files: ModelFiles, options: TokenizerOptions
) -> tuple[IdLayout, list[str]]:
    """The layout, and the pieces by id, with those that a tokenizer.json adds to the model."""
    if files.tokenizer_json:
        layout, tokens = _vocabulary_of_json(model, files.tokenizer_json)
        if layout and options.id_layout in (None, layout):
            return layout, tokens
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
        return "xlmr", layouts.to_xlmr(model.pieces, model.path)
    return "spm", list(model.pieces)


def _vocabulary_of_json(model: SpmModel, path: Path) -> tuple[IdLayout | None, list[str]]:
    tokens = tokens_by_id(read_spec(path))
    size = len(model.pieces)
    if tokens[:size] == model.pieces:
        return "spm", tokens
    fits_xlmr = not layouts.xlmr_obstacle(model.pieces)
    if fits_xlmr and tokens[: size + 1] == layouts.to_xlmr(model.pieces, model.path)[: size + 1]:
        return "xlmr", tokens
    return None, tokens
