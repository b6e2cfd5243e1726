"""Reads the kernel's rules off a SentencePiece model."""

from itertools import compress

from tokenize_corpus.engines.rules.unigram import (
    UNKNOWN_PENALTY,
    UNMATCHED,
    UnigramRules,
    UnsupportedError,
    byte_ids,
)
from tokenize_corpus.engines.rules.words import WordRules, marker_glue
from tokenize_corpus.tokenizer.spm.library import SpmLibrary
from tokenize_corpus.tokenizer.spm.model import NORMAL, USER_DEFINED


def spm_rules(library: SpmLibrary) -> UnigramRules | WordRules:
    algorithm = library.model.algorithm
    if algorithm not in ("unigram", "bpe"):
        raise UnsupportedError(f"it is a {algorithm.upper()} model, not Unigram or BPE")
    if library.unknown_id is None or NORMAL not in library.model.types:
        raise UnsupportedError("it lacks an unknown piece or ordinary ones")
    return (_word_rules if algorithm == "bpe" else _unigram_rules)(library, library.unknown_id)


def _word_rules(library: SpmLibrary, unknown_id: int) -> WordRules:
    model, normalizer = library.model, library.model.normalizer
    if obstacle := model.obstacle_to_cutting():
        raise UnsupportedError(obstacle)
    return WordRules(
        pieces=library.pieces,
        unknown_id=unknown_id,
        keeps_space=not normalizer.add_dummy_prefix,
        added=list(library.special_ids),
        glued=marker_glue(model.ordinary_pieces(), library.special_ids),
        spelled_ids={unknown_id},
        character_map=normalizer.precompiled_charsmap,
    )


def _unigram_rules(library: SpmLibrary, unknown_id: int) -> UnigramRules:
    model, pieces = library.model, library.pieces
    if oddity := model.whitespace_oddity():
        raise UnsupportedError(oddity)
    scores = [UNMATCHED] * len(pieces)
    for new_id, score, kind in zip(library.renumbered, model.scores, model.types, strict=True):
        if kind == NORMAL:
            scores[new_id] = score
    worst = min(filter(UNMATCHED.__ne__, scores))
    for new_id in compress(library.renumbered, model.are_of(USER_DEFINED)):
        scores[new_id] = 0.1 * (len(pieces[new_id].encode()) - 1)
    return UnigramRules(
        sentencepiece=True,
        pieces=pieces,
        scores=scores,
        unknown_id=unknown_id,
        unknown_score=worst - UNKNOWN_PENALTY,
        character_map=model.normalizer.precompiled_charsmap,
        byte_ids=byte_ids(pieces) if model.trainer.byte_fallback else [],
        raw_cuts=library.special_ids,
        verbatim=model.pieces_of(USER_DEFINED),
    )
