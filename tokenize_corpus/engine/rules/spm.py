"""Reads the kernel's rules off a SentencePiece model."""

import math
from collections.abc import Iterator
from itertools import compress

from tokenize_corpus.engine.rules import BYTE_PIECES, MARKER, Rules, UnsupportedError, cut_ids
from tokenize_corpus.engine.rules.unigram import UNKNOWN_PENALTY, UNMATCHED, UnigramRules, byte_ids
from tokenize_corpus.kernel import _kernel
from tokenize_corpus.kernel._kernel import Alphabet, Unknowns
from tokenize_corpus.tokenizer.spm.library import SpmLibrary
from tokenize_corpus.tokenizer.spm.model import (
    CONTROL,
    NORMAL,
    UNKNOWN,
    UNUSED,
    USER_DEFINED,
    SpmModel,
)

# SentencePiece looks at no more than this many symbols that start at one place.
_MOST_NESTED_SYMBOLS = 64


def spm_rules(library: SpmLibrary) -> Rules:
    algorithm = library.model.algorithm
    if algorithm not in ("unigram", "bpe"):
        raise UnsupportedError(f"it is a {algorithm.upper()} model, not Unigram or BPE")
    if library.unknown_id is None or NORMAL not in library.model.types:
        raise UnsupportedError("it lacks an unknown piece or ordinary ones")
    return (_bpe_rules if algorithm == "bpe" else _unigram_rules)(library, library.unknown_id)


def _bpe_rules(library: SpmLibrary, unknown_id: int) -> Rules:
    model, pieces = library.model, library.pieces
    if model.trainer.treat_whitespace_as_suffix or not model.normalizer.escape_whitespaces:
        raise UnsupportedError(model.whitespace_oddity())
    if UNUSED in model.types:
        raise UnsupportedError("it has pieces marked as unused")
    if any(len(piece) == 1 for piece in model.pieces_of(CONTROL, UNKNOWN)):
        raise UnsupportedError("it has a control piece of one character")
    tables = _merge_tables(library)
    byte_pairs = _kernel.BytePairs(
        tables,
        Alphabet.MarkedSpaces,
        Unknowns.FusedAndSpelled,
        unknown_id,
        byte_ids=list(map(pieces.index, BYTE_PIECES)) if model.trainer.byte_fallback else [],
    )
    symbols = _symbols(model)
    steps = [_kernel.cut_at_tokens(cut_ids(library)), *_normalizing(model, symbols)]
    if symbols:  # SentencePiece never merges a user-defined symbol, nor takes one apart.
        ids = zip(symbols, compress(library.renumbered, model.are_of(USER_DEFINED)), strict=True)
        steps.append(_kernel.cut_at_tokens({text.replace(MARKER, " "): n for text, n in ids}))
    steps += byte_pairs.cut_at_spaces()
    vocabulary = _kernel.Vocabulary(pieces, unknown_id)
    return Rules(vocabulary, steps, byte_pairs, [*library.cuts, *symbols])


def _merge_tables(library: SpmLibrary) -> _kernel.Tables:
    """The piece with the best score is made first, and pieces with equal scores share a rank."""
    model = library.model
    if not all(map(math.isfinite, model.scores)):
        raise UnsupportedError("it has an extreme score")
    rank_of = {score: rank for rank, score in enumerate(sorted(set(model.scores), reverse=True))}
    pieces: list[str | None] = [None] * library.model_size
    ranks = [0] * library.model_size
    entries = zip(library.renumbered, model.pieces, model.scores, strict=True)
    for number, piece, score in compress(entries, model.are_of(NORMAL)):
        pieces[number], ranks[number] = piece, rank_of[score]
    return _kernel.Tables.of_ranks(pieces, ranks)


def _normalizing(model: SpmModel, symbols: list[str]) -> Iterator[_kernel.Step]:
    """Yield the steps of SentencePiece's normaliser, but with a space for each word marker."""
    normalizer = model.normalizer
    if normalizer.add_dummy_prefix:
        yield _kernel.prepend(" ", _kernel.When.Always)
    if normalizer.precompiled_charsmap:
        yield _kernel.map_as_sentencepiece(normalizer.precompiled_charsmap, symbols)
    if normalizer.remove_extra_whitespaces:
        yield _kernel.squeeze_spaces(keep_leading=normalizer.add_dummy_prefix)
    yield _kernel.replace(MARKER, " ")


def _unigram_rules(library: SpmLibrary, unknown_id: int) -> Rules:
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
    symbols = _symbols(model)
    rules = UnigramRules(
        sentencepiece=True,
        pieces=pieces,
        scores=scores,
        unknown_id=unknown_id,
        unknown_score=worst - UNKNOWN_PENALTY,
        character_map=model.normalizer.precompiled_charsmap,
        byte_ids=byte_ids(pieces) if model.trainer.byte_fallback else [],
        verbatim=symbols,
    )
    steps = [_kernel.cut_at_tokens(cut_ids(library)), _kernel.cut_at_spaces(drop=True)]
    return rules.after(steps, [*library.cuts, *symbols])


def _symbols(model: SpmModel) -> list[str]:
    symbols = model.pieces_of(USER_DEFINED)
    for symbol in symbols:
        is_long = len(symbol) > _MOST_NESTED_SYMBOLS
        if " " in symbol or (
            is_long and sum(map(symbol.startswith, symbols)) > _MOST_NESTED_SYMBOLS
        ):
            raise UnsupportedError(f"its symbol {symbol!r} has a space, or starts with many others")
    return symbols
