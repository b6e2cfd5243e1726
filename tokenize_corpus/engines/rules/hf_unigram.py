"""Reads off a Hugging Face Unigram tokenizer whether, and how, the kernel can run it."""

import base64
from functools import partial
from typing import Any

from tokenize_corpus.engines.long_records import normalize_in_stretches
from tokenize_corpus.engines.rules.unigram import (
    ASK_LIBRARY,
    BYTE_PIECES,
    UNKNOWN_PENALTY,
    UNMATCHED,
    UnigramRules,
    UnsupportedError,
    byte_ids,
)
from tokenize_corpus.tokenizer.hf.spec import (
    BYTE_NAME_GUARD,
    WORDS_WITH_MARKER,
    Spec,
    names_of,
    steps_of,
)


def rules_of(spec: Spec, normalizer: Any, real_names: dict[str, str]) -> UnigramRules:
    """Return the rules. `spec` must come from the library, whose scores differ from the file's."""
    model = spec["model"]
    if model["unk_id"] is None:
        raise UnsupportedError("it has no unknown token")
    character_map = _character_map(spec)
    normalized_cuts = _pre_tokenizer_cuts(spec)
    pieces = [entry[0] for entry in model["vocab"]]
    scores = [entry[1] for entry in model["vocab"]]
    unknown_score = min(scores) - UNKNOWN_PENALTY
    id_of_byte = byte_ids(pieces) if model["byte_fallback"] else []

    raw_cuts = {}
    for token in spec["added_tokens"]:
        content, token_id = token["content"], token["id"]
        if token_id == len(pieces):
            pieces.append(content)
            scores.append(UNMATCHED)
        if token_id >= len(pieces) or pieces[token_id] != content:
            raise UnsupportedError(f"its added token {content!r} is numbered out of turn")
        if content in real_names:
            pieces[token_id], scores[token_id] = real_names[content], UNMATCHED
            continue
        # With these flags a match depends on, or takes in, the text around it.
        plain = not (token["single_word"] or token["lstrip"] or token["rstrip"])
        if not token["normalized"]:
            raw_cuts[content] = token_id if plain else ASK_LIBRARY
            continue
        pattern = normalizer.normalize_str(content) if character_map else content
        if not pattern or " " in pattern:
            raise UnsupportedError(f"its added token {content!r} reaches across words")
        unique = pattern == content and pattern not in normalized_cuts
        normalized_cuts[pattern] = token_id if plain and unique else ASK_LIBRARY

    return UnigramRules(
        sentencepiece=False,
        pieces=pieces,
        scores=scores,
        unknown_id=model["unk_id"],
        unknown_score=unknown_score,
        character_map=character_map,
        byte_ids=id_of_byte,
        raw_cuts=raw_cuts,
        normalized_cuts=normalized_cuts,
        normalize=partial(normalize_in_stretches, normalizer.normalize_str)
        if character_map
        else None,
    )


def _character_map(spec: Spec) -> bytes:
    steps = steps_of(spec["normalizer"], "normalizers")
    if not steps:
        return b""
    if names_of(steps) != "Precompiled":
        raise UnsupportedError(f"its normaliser ({names_of(steps)}) is not a character map alone")
    return base64.b64decode(steps[0]["precompiled_charsmap"])


def _pre_tokenizer_cuts(spec: Spec) -> dict[str, int]:
    steps = steps_of(spec["pre_tokenizer"], "pretokenizers")
    if steps == WORDS_WITH_MARKER:
        return {}
    if steps == [*WORDS_WITH_MARKER, BYTE_NAME_GUARD]:
        return dict.fromkeys(BYTE_PIECES, ASK_LIBRARY)
    raise UnsupportedError(f"its pre-tokenizer ({names_of(steps)}) does not split words as XLM-R's")
