"""Reads the kernel's rules off a Hugging Face tokenizer."""

from contextlib import suppress

import msgspec

from tokenize_corpus.engines.rules.hf_unigram import rules_of
from tokenize_corpus.engines.rules.hf_words import word_rules_of
from tokenize_corpus.engines.rules.unigram import UnigramRules, UnsupportedError
from tokenize_corpus.engines.rules.words import WordRules
from tokenize_corpus.tokenizer.hf.library import HfLibrary
from tokenize_corpus.tokenizer.hf.spec import is_unigram


def hf_rules(library: HfLibrary) -> UnigramRules | WordRules:
    spec, tokenizer = msgspec.json.decode(library.to_json()), library.tokenizer
    if is_unigram(spec):
        with suppress(UnsupportedError):
            return rules_of(spec, tokenizer.normalizer, library.real_names)
    vocabulary = library.vocabulary()
    has_shared_ids = not is_unigram(spec) and len(vocabulary) < tokenizer.get_vocab_size()
    if has_shared_ids or not vocabulary or max(vocabulary) > 2 * len(vocabulary):
        raise UnsupportedError("its ids repeat, or leave large gaps")
    pieces = [vocabulary.get(number, "") for number in range(max(vocabulary) + 1)]
    return word_rules_of(spec, pieces, library.unknown_id, tokenizer.normalizer)
