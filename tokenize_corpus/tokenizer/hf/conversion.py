"""Makes the contents of a tokenizer.json from a SentencePiece model, or from GPT-2's two files.

Unigram comes out as transformers' XLM-R class makes it. That class silently misloads BPE and
byte fallback, so those follow the model's settings. A model that fits neither way is refused.
"""

import base64
import re
from codecs import BOM_UTF8
from itertools import permutations
from pathlib import Path
from typing import Any

from tokenize_corpus.options.tokenizer import IdLayout
from tokenize_corpus.tokenizer import layouts
from tokenize_corpus.tokenizer.hf.spec import (
    BYTE_LEVEL,
    BYTE_NAME_GUARD,
    WORDS_WITH_MARKER,
    Spec,
    merges_making,
    replace_step,
    special_token_entry,
    split_step,
)
from tokenize_corpus.tokenizer.model_files import parse_json, read_model_file, unloadable
from tokenize_corpus.tokenizer.spm.model import (
    CONTROL,
    NORMAL,
    UNKNOWN,
    UNUSED,
    USER_DEFINED,
    SpmModel,
)
from tokenize_corpus.tokenizer.tiktoken.families import END_OF_TEXT
from tokenize_corpus.util.errors import TokenizerError

# This gives <s> A </s>, and <s> A </s></s> B </s>. Only users of an exported tokenizer apply it.
_XLMR_TEMPLATE = {
    "type": "RobertaProcessing",
    "cls": ["<s>", layouts.XLMR_HEAD.index("<s>")],
    "sep": ["</s>", layouts.XLMR_HEAD.index("</s>")],
    "trim_offsets": False,
    "add_prefix_space": False,
}


def convert(model: SpmModel, layout: IdLayout | None) -> Spec:
    """Without a layout, a Unigram model gets XLM-R's if that fits, and any other keeps its ids."""
    if obstacle := _obstacle(model):
        raise TokenizerError(
            f"{model.path} cannot be converted faithfully for Hugging Face: {obstacle}. Use it "
            "with --backend spm, and with any format but nanotron, which needs that conversion."
        )
    if layout is None and model.algorithm == "unigram" and not layouts.xlmr_obstacle(model.pieces):
        layout = "xlmr"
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
        normalizers += [replace_step(r"\A +|[ ▁]+\z", ""), replace_step(" {2,}", " ")]
    if model.normalizer.add_dummy_prefix:
        normalizers.append({"type": "Prepend", "prepend": "▁"})
    normalizers.append(replace_step(" ", "▁"))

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
    steps = [replace_step("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
    if model.normalizer.add_dummy_prefix:
        steps.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {"type": "Sequence", "decoders": steps}


def _merges(model: SpmModel) -> list[tuple[str, str]]:
    """SentencePiece joins any two neighbours that make a piece, the best score first."""
    entries = zip(model.pieces, model.scores, model.types, strict=True)
    scores = {piece: score for piece, score, kind in entries if kind == NORMAL}
    return merges_making(sorted(scores, key=scores.__getitem__, reverse=True))


def gpt2_spec(folder: Path, model: str) -> Spec:
    """Read a vocab.json and a merges.txt that come with no config, as GPT-2's tokenizer."""
    vocabulary_path, merges_path = folder / "vocab.json", folder / "merges.txt"
    if not (vocabulary_path.exists() and merges_path.exists()):
        raise _incomplete(folder, model)
    vocabulary = parse_json(vocabulary_path, read_model_file(vocabulary_path))
    # With any other vocabulary, GPT-2's steps would drop text without a word.
    if "Ġ" not in vocabulary or "a</w>" in vocabulary:
        raise TokenizerError(
            f"{vocabulary_path} is not a byte-level vocabulary like GPT-2's. Put the model's "
            "tokenizer.json or tokenizer_config.json beside it."
        )
    specials = {END_OF_TEXT} & vocabulary.keys()
    return {
        "added_tokens": [special_token_entry(token, vocabulary[token]) for token in specials],
        "pre_tokenizer": BYTE_LEVEL,
        "decoder": BYTE_LEVEL,
        "model": {
            "type": "BPE",
            "vocab": vocabulary,
            "merges": _read_merges(merges_path, vocabulary),
        },
    }


def _read_merges(path: Path, vocabulary: Spec) -> list[list[str]]:
    merges = []
    for number, line in enumerate(read_model_file(path).removeprefix(BOM_UTF8).splitlines(), 1):
        pair = line.decode(errors="replace").split()
        if not pair or line.startswith(b"#version"):
            continue
        if len(pair) != 2 or not all(map(vocabulary.__contains__, (*pair, "".join(pair)))):
            problem = f"line {number} is not two pieces of vocab.json that make a third"
            raise unloadable(path, "list of merges", problem)
        merges.append(pair)
    if not merges:
        raise unloadable(path, "list of merges", "it is empty")
    return merges


def _incomplete(folder: Path, model: str) -> TokenizerError:
    for one, other in permutations(("vocab.json", "merges.txt")):
        if (path := folder / one).exists():
            return TokenizerError(f"{path} is half of a tokenizer. Put its {other} beside it.")
    if (folder / "vocab.txt").exists():
        return TokenizerError(
            f"{folder / 'vocab.txt'} does not say whether to lowercase text. Put a "
            'tokenizer_config.json beside it that holds {"tokenizer_class": "BertTokenizer", '
            '"do_lower_case": true}, with false for a cased model.'
        )
    return TokenizerError(
        f"{model} holds no tokenizer.json, .model file or tokenizer_config.json. "
        "Check the path given to --model."
    )
