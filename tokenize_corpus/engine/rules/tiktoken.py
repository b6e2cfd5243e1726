"""Reads the kernel's rules off a tokenizer for tiktoken."""

import tiktoken

from tokenize_corpus.engine.rules import Rules, UnsupportedError, cut_ids
from tokenize_corpus.engine.rules.patterns import Dialect, Remover, compile_pattern
from tokenize_corpus.kernel import _kernel
from tokenize_corpus.kernel._kernel import Alphabet, Behavior, Unknowns
from tokenize_corpus.tokenizer.tiktoken.library import TiktokenLibrary
from tokenize_corpus.tokenizer.tiktoken.loading import BYTE_RANKS

_MOST_IDS = 1 << 21


def tiktoken_rules(library: TiktokenLibrary) -> Rules:
    if library.model_size > _MOST_IDS:
        raise UnsupportedError("its ids are too large")
    pieces: list[bytes | None] = [None] * library.model_size
    for piece, rank in library.ranks.items():
        pieces[rank] = piece
    tables = _kernel.Tables.of_ranks(pieces, range(len(pieces)))
    library.finish_loading()  # The kernel builds its tables in the meantime.
    pattern = compile_pattern(library.pattern, Dialect(is_oniguruma=False, remover_for=_remover))
    # tiktoken drops whatever its pattern does not match.
    words = _kernel.split(pattern, Behavior.Removed, invert=True)
    steps = [_kernel.cut_at_tokens(cut_ids(library))]
    if library.composes:
        from tokenize_corpus.engine.rules.hf_steps import unicode_form_step

        steps.append(unicode_form_step(library.normalize))
    return Rules(
        _kernel.Vocabulary(tables, library.whole_tokens, None),
        [*steps, words],
        _kernel.BytePairs(tables, Alphabet.Bytes, Unknowns.LeftToLibrary, tries_whole_word=True),
        list(library.cuts),
    )


def _remover(source: str) -> Remover:
    # The look-ahead spares the regex engine a search backwards, which is slow for a large set.
    pattern = f"(?:(?={source})(?s:.))+"
    # Each id of this encoding is a byte of a character in the set.
    members = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=BYTE_RANKS, special_tokens={})

    def remove(text: str) -> str:
        found = bytes(members.encode_ordinary(text)).decode()
        if found in ("", text):
            return "" if found else text
        return text.translate(dict.fromkeys(map(ord, found)))

    return remove
