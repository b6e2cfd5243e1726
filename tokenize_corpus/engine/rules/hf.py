"""Reads the kernel's rules off a Hugging Face tokenizer."""

import sys
from dataclasses import replace
from itertools import chain
from typing import Any

from tokenizers import models

from tokenize_corpus.engine.rules import ASK_LIBRARY, BYTE_PIECES, Rules, UnsupportedError
from tokenize_corpus.engine.rules.hf_steps import Pipeline, Steps, character_map
from tokenize_corpus.engine.rules.unigram import UNKNOWN_PENALTY, UNMATCHED, UnigramRules, byte_ids
from tokenize_corpus.kernel import _kernel
from tokenize_corpus.kernel._kernel import Alphabet, Tables, Unknowns
from tokenize_corpus.tokenizer.hf.library import HfLibrary
from tokenize_corpus.tokenizer.hf.spec import BYTE_NAME_GUARD, WORDS_WITH_MARKER


def hf_rules(library: HfLibrary, tables: Tables | None) -> Rules:
    """`tables` may hold the model's pieces and merges, if they have been read already."""
    pipeline, model = Pipeline(library.tokenizer), library.tokenizer.model
    if isinstance(model, models.Unigram):
        return unigram_rules(library, pipeline, _literals(library, pipeline))
    cutting = Steps(pipeline)
    steps, alphabet = cutting.steps, cutting.alphabet
    if not tables and library.has_shared_ids():
        raise UnsupportedError("two of its tokens share an id")
    tables = tables or Tables.of_json(library.to_json())
    for number, content in pipeline.added.items():
        if tables.piece(number) not in ("", content):
            raise UnsupportedError(f"one of its added tokens shares the id {number} with a piece")
    added = {n: library.real_names.get(content, content) for n, content in pipeline.added.items()}
    vocabulary = _kernel.Vocabulary(tables, added, library.unknown_id)
    unknown_id = None if model.unk_token is None else tables.find(model.unk_token)
    words: _kernel.Model
    if isinstance(model, models.BPE):
        words = byte_pairs = _byte_pairs(model, tables, alphabet, unknown_id)
        steps += byte_pairs.cut_at_spaces()
    elif isinstance(model, models.WordPiece):
        prefix, longest = model.continuing_subword_prefix, model.max_input_chars_per_word
        words = _kernel.WordPieces(tables, alphabet, unknown_id, prefix, longest)
    else:
        words = _kernel.WordPieces(tables, alphabet, unknown_id, None, sys.maxsize)
    return Rules(vocabulary, steps, words, _literals(library, pipeline))


def _literals(library: HfLibrary, pipeline: Pipeline) -> list[str]:
    """List the added tokens. One that is hidden is listed under both of its names."""
    pairs = ((token, library.real_names.get(token, token)) for token in pipeline.added.values())
    return list(dict.fromkeys(chain.from_iterable(pairs)))


def _byte_pairs(
    model: Any, tables: Tables, alphabet: Alphabet, unknown_id: int | None
) -> _kernel.BytePairs:
    if model.unk_token is None:
        unknowns = Unknowns.Dropped
    elif unknown_id is None:  # The library then rejects a text that has an unknown character.
        unknowns = Unknowns.LeftToLibrary
    else:
        unknowns = Unknowns.Fused if model.fuse_unk else Unknowns.OneEach
    return _kernel.BytePairs(
        tables,
        alphabet,
        unknowns,
        unknown_id or 0,
        byte_ids=list(map(tables.find, BYTE_PIECES)) if model.byte_fallback else [],
        tries_whole_word=model.ignore_merges,
        prefix=model.continuing_subword_prefix or "",
        suffix=model.end_of_word_suffix or "",
    )


def unigram_rules(library: HfLibrary, pipeline: Pipeline, literals: list[str]) -> Rules:
    model = _model(library, pipeline)
    if by_word := _normalizing_by_word(model, pipeline):
        cutting = [_kernel.cut_at_tokens(pipeline.raw_cuts), _kernel.cut_at_spaces(drop=True)]
        return by_word.after(cutting, literals)
    steps = Steps(pipeline)
    return replace(model, alphabet=steps.alphabet).after(steps.steps, literals)


def _model(library: HfLibrary, pipeline: Pipeline) -> UnigramRules:
    # The scores must come from the library, whose parser does not always read the file's exactly.
    model = library.unigram_model()
    if model.unk_id is None:
        raise UnsupportedError("it has no unknown token")
    pieces = [entry.piece for entry in model.vocab]
    scores = [entry.score for entry in model.vocab]
    unknown_score = min(scores) - UNKNOWN_PENALTY
    id_of_byte = byte_ids(pieces) if model.byte_fallback else []
    for number, content in pipeline.added.items():
        if number == len(pieces):
            pieces.append(content)
            scores.append(UNMATCHED)
        if number >= len(pieces) or pieces[number] != content:
            raise UnsupportedError(f"its added token with the id {number} is numbered out of turn")
        if content in library.real_names:
            pieces[number], scores[number] = library.real_names[content], UNMATCHED
    return UnigramRules(False, pieces, scores, model.unk_id, unknown_score, id_of_byte)


def _normalizing_by_word(model: UnigramRules, pipeline: Pipeline) -> UnigramRules | None:
    """Return rules under which only new words are normalised, if the pipeline is as XLM-R's."""
    cuts = pipeline.normalized_cuts
    if pipeline.splitters == [*WORDS_WITH_MARKER, BYTE_NAME_GUARD]:
        cuts = cuts | dict.fromkeys(BYTE_PIECES, ASK_LIBRARY)
    elif pipeline.splitters != WORDS_WITH_MARKER:
        return None
    if any(" " in text for text in cuts):
        return None
    if not pipeline.normalizers:
        return replace(model, normalized_cuts=cuts)
    if [step["type"] for step in pipeline.normalizers] != ["Precompiled"]:
        return None
    content, normalize = character_map(pipeline.normalizers[0])
    return replace(model, normalized_cuts=cuts, character_map=content, normalize=normalize)
