"""Converts a SentencePiece model into the contents of a tokenizer.json.

Unigram comes out as transformers' XLM-R class makes it. That class silently misloads BPE and
byte fallback, so those follow the model's settings. A model that fits neither way is refused.
"""

import base64
import re
from typing import Any

from tokenize_corpus.options.tokenizer import IdLayout
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.hf.spec import (
    BYTE_NAME_GUARD,
    WORDS_WITH_MARKER,
    Spec,
    special_token_entry,
    split_step,
)
from tokenize_corpus.tokenizer.spm.model import (
    CONTROL,
    NORMAL,
    UNKNOWN,
    UNUSED,
    USER_DEFINED,
    SpmModel,
)
from tokenize_corpus.util.errors import TokenizerError

# This gives <s> A </s>, and <s> A </s></s> B </s>. Only users of an exported tokenizer apply it.
_XLMR_TEMPLATE = {
    "type": "RobertaProcessing",
    "cls": ["<s>", layouts.XLMR_HEAD.index("<s>")],
    "sep": ["</s>", layouts.XLMR_HEAD.index("</s>")],
    "trim_offsets": False,
    "add_prefix_space": False,
}


def convert(model: SpmModel, layout: IdLayout) -> Spec:
    if obstacle := _obstacle(model):
        raise TokenizerError(
            f"{model.path} cannot be converted faithfully for --backend hf: {obstacle}. "
            "Pass --backend spm."
        )
    controls = set(model.pieces_of(CONTROL, UNKNOWN))
    pieces = model.pieces
    if layout == "xlmr":
        pieces = layouts.to_xlmr(pieces, model.path)
        controls |= {*layouts.XLMR_HEAD, layouts.MASK}
    else:
        controls |= {model.trainer.bos_piece, model.trainer.eos_piece}
    describe = _unigram if model.algorithm == "unigram" else _bpe
    tokenizer_model, normalizers, pre_tokenizers = describe(model, pieces)
    if character_map := model.normalizer.precompiled_charsmap:
        encoded = base64.b64encode(character_map).decode()
        normalizers.insert(0, {"type": "Precompiled", "precompiled_charsmap": encoded})
    return {
        "added_tokens": [
            special_token_entry(piece, index)
            for index, piece in enumerate(pieces)
            if piece in controls
        ],
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers},
        "post_processor": _XLMR_TEMPLATE if layout == "xlmr" else None,
        "decoder": _decoder(model),
        "model": {"byte_fallback": model.trainer.byte_fallback, **tokenizer_model},
    }


def _obstacle(model: SpmModel) -> str | None:
    if model.algorithm not in ("unigram", "bpe"):
        return f"it is a {model.algorithm.upper()} model"
    if UNKNOWN not in model.types:
        return "it has no unknown piece"
    if UNUSED in model.types:
        return "it has pieces marked as unused"
    suffix_or_unescaped = (
        model.trainer.treat_whitespace_as_suffix or not model.normalizer.escape_whitespaces
    )
    return (
        model.whitespace_oddity() if model.algorithm == "unigram" or suffix_or_unescaped else None
    )


def _unigram(model: SpmModel, pieces: list[str]) -> tuple[Spec, list[Spec], list[Spec]]:
    scores = dict(zip(model.pieces, model.scores, strict=True))
    unigram = {
        "type": "Unigram",
        "vocab": [(piece, scores.get(piece, 0.0)) for piece in pieces],
        "unk_id": pieces.index(model.pieces_of(UNKNOWN)[0]),
    }
    guard = [BYTE_NAME_GUARD] if model.trainer.byte_fallback else []
    return unigram, [], WORDS_WITH_MARKER + guard


def _bpe(model: SpmModel, pieces: list[str]) -> tuple[Spec, list[Spec], list[Spec]]:
    normalizers = []
    if model.normalizer.remove_extra_whitespaces:
        normalizers += [_replace(r"\A +|[ ▁]+\z", ""), _replace(" {2,}", " ")]
    if model.normalizer.add_dummy_prefix:
        normalizers.append({"type": "Prepend", "prepend": "▁"})
    normalizers.append(_replace(" ", "▁"))

    # SentencePiece never merges a user-defined symbol, nor takes one apart.
    symbols = sorted(model.pieces_of(USER_DEFINED), key=len, reverse=True)
    splits = [split_step("|".join(map(re.escape, symbols)), "Isolated")] if symbols else []
    if not model.piece_across_words():  # This split is only for speed: the library caches words.
        splits.append(split_step("▁", "MergedWithNext"))
    if model.trainer.byte_fallback and symbols:
        splits.append(BYTE_NAME_GUARD)
    bpe: dict[str, Any] = {
        "type": "BPE",
        "vocab": {piece: index for index, piece in enumerate(pieces)},
        "merges": _merges(model),
        "unk_token": model.pieces_of(UNKNOWN)[0],
        "fuse_unk": True,
        "ignore_merges": bool(symbols),
    }
    return bpe, normalizers, splits


def _decoder(model: SpmModel) -> Spec:
    if model.algorithm == "unigram" and not model.trainer.byte_fallback:
        return WORDS_WITH_MARKER[-1]
    steps = [_replace("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
    if model.normalizer.add_dummy_prefix:
        steps.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {"type": "Sequence", "decoders": steps}


def _merges(model: SpmModel) -> list[tuple[str, str]]:
    """SentencePiece joins any two neighbours that make a piece, the best score first."""
    entries = zip(model.pieces, model.scores, model.types, strict=True)
    scores = {piece: score for piece, score, kind in entries if kind == NORMAL}
    return [
        (piece[:cut], piece[cut:])
        for piece in sorted(scores, key=scores.__getitem__, reverse=True)
        for cut in range(1, len(piece))
        if piece[:cut] in scores and piece[cut:] in scores
    ]


def _replace(pattern: str, content: str) -> Spec:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}
