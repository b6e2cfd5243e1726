"""Reads the kernel's rules off a Hugging Face Unigram tokenizer."""

from dataclasses import replace

from tokenize_corpus.engine.rules.base import ASK_LIBRARY, BYTE_PIECES, Rules, UnsupportedError
from tokenize_corpus.engine.rules.hf_normalizers import character_map
from tokenize_corpus.engine.rules.hf_steps import Pipeline, Steps
from tokenize_corpus.engine.rules.unigram import (
    UNKNOWN_PENALTY,
    UNMATCHED,
    UnigramRules,
    byte_ids,
)
from tokenize_corpus.kernel import _kernel
from tokenize_corpus.tokenizer.hf.library import HfLibrary
from tokenize_corpus.tokenizer.hf.spec import BYTE_NAME_GUARD, WORDS_WITH_MARKER, names_of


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
            raise UnsupportedError(f"its added token {content!r} is numbered out of turn")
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
    if names_of(pipeline.normalizers) != "Precompiled":
        return None
    content, normalize = character_map(pipeline.normalizers[0])
    return replace(model, normalized_cuts=cuts, character_map=content, normalize=normalize)
