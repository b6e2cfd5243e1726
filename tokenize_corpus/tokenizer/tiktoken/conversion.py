"""Converts a tiktoken tokenizer into the files that transformers and tokenizers load."""

import re
from typing import get_args

from tokenizers import Tokenizer

from tokenize_corpus.tokenizer.byte_alphabet import spell
from tokenize_corpus.tokenizer.hf.saving import tokenizer_files
from tokenize_corpus.tokenizer.hf.spec import Spec, spec_text, special_token_entry, split_step
from tokenize_corpus.tokenizer.library import Boundary, is_library_failure
from tokenize_corpus.tokenizer.tiktoken.library import TiktokenLibrary
from tokenize_corpus.tokenizer.tiktoken.patterns import PROBES, words_of_probes
from tokenize_corpus.util.errors import TokenizerError

_BYTE_LEVEL = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}
_ESCAPE = r"\\[pPx]\{[^}]*\}|\\."
_CLASS = rf"\[\^?\]?(?:{_ESCAPE}|[^]])*\]"
# The group has one character, escape or class of a pattern. A possessive count may follow it.
_ATOM = re.compile(rf"({_ESCAPE}|{_CLASS}|.)(?:(\{{[0-9,]+\}})\+)?", re.DOTALL)
_ANCHORS = {"^": r"\A", "$": r"\z"}


def converted_files(library: TiktokenLibrary, model: str) -> dict[str, bytes]:
    pieces = library.vocabulary()
    specials = set(map(library.token_id, library.special_kinds()))
    for token, number in library.special_ids.items():
        if pieces[number] != token:
            raise _unfit(model, f"it would give {token!r} a new id; leave out that --special-token")
    # This keeps the pattern's matches and drops all else, as tiktoken does.
    split = split_step(_for_oniguruma(library.pattern), "Removed") | {"invert": True}
    _check_split(split, library.pattern, model)
    by_id = sorted(pieces.items())
    spec = {
        "version": "1.0",
        "added_tokens": [special_token_entry(piece, n) for n, piece in by_id if n in specials],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, _BYTE_LEVEL]},
        "decoder": _BYTE_LEVEL,
        "model": {
            "type": "BPE",
            "ignore_merges": True,
            # An added token keeps an id beyond a gap only if the model lists it too.
            "vocab": {piece: number for number, piece in by_id},
            "merges": _merges(library.ranks),
        },
    }
    roles = {f"{end}_token": library.boundary_token(end) for end in get_args(Boundary)}
    return tokenizer_files(spec_text(spec), {role: token for role, token in roles.items() if token})


def _merges(ranks: dict[bytes, int]) -> list[tuple[str, str]]:
    """List every way to make a token of two. Merging can only ever meet one way for each token."""
    return [
        (spell(token[:cut]), spell(token[cut:]))
        for token in sorted(ranks, key=ranks.__getitem__)
        for cut in range(1, len(token))
        if token[:cut] in ranks and token[cut:] in ranks
    ]


def _for_oniguruma(pattern: str) -> str:
    """Respell what the regex engine of tokenizers reads differently.

    To it, `$` is the end of any line, and `{1,3}+` is a repeated count, not a possessive one.
    """

    def respelled(atom: re.Match[str]) -> str:
        if atom[2] and atom[1] != ")":
            return f"(?>{atom[1]}{atom[2]})"
        return _ANCHORS.get(atom[0], atom[0])

    return _ATOM.sub(respelled, pattern)


def _check_split(split: Spec, pattern: str, model: str) -> None:
    empty = {"type": "BPE", "vocab": {}, "merges": []}
    try:
        step = Tokenizer.from_str(spec_text({"pre_tokenizer": split, "model": empty})).pre_tokenizer
        words = [[word for word, _ in step.pre_tokenize_str(probe)] for probe in PROBES]
    except BaseException as error:
        if not is_library_failure(error):
            raise
        raise _unfit(model, "tokenizers cannot compile its pattern") from error
    if words != words_of_probes(pattern):
        raise _unfit(model, "tokenizers reads its pattern differently")


def _unfit(model: str, obstacle: str) -> TokenizerError:
    return TokenizerError(
        f"{model} cannot be converted faithfully: {obstacle}. Use it as it is, with tiktoken."
    )
