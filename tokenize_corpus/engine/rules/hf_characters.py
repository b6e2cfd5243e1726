"""Asks tokenizers which characters belong to the sets that its steps use."""

from functools import partial

from tokenizers import Regex, normalizers, pre_tokenizers

from tokenize_corpus.engine.rules.patterns import Dialect, Remover, compile_pattern
from tokenize_corpus.kernel import _kernel


def _oniguruma_remover(source: str) -> Remover:
    remove: Remover = normalizers.Replace(Regex(f"(?:{source})+"), "").normalize_str
    return remove


def _what_is_kept(splitter: pre_tokenizers.PreTokenizer, text: str) -> str:
    return "".join(part for part, _ in splitter.pre_tokenize_str(text))


_without_whitespace = partial(_what_is_kept, pre_tokenizers.WhitespaceSplit())


def _only_whitespace(text: str) -> str:
    return text.translate(dict.fromkeys(map(ord, _without_whitespace(text))))


def _without_digits(text: str) -> str:
    # With two letters on either side, only a digit is cut off alone.
    parts = pre_tokenizers.Digits(True).pre_tokenize_str(f"aa{'aa'.join(text)}aa")
    return text.translate({ord(part): None for part, _ in parts if len(part) == 1})


def _without_word_characters(text: str) -> str:
    # Only a character of a word stays with the letter before it.
    parts = pre_tokenizers.Whitespace().pre_tokenize_str(f"a{' a'.join(text)}")
    return text.translate({ord(part[1]): None for part, _ in parts if len(part) == 2})


ONIGURUMA = Dialect(is_oniguruma=True, remover_for=_oniguruma_remover)
# The steps that have no pattern take their sets from Rust, and not from Oniguruma.
_RUST_SETS: dict[str, Remover] = {
    r"\s": _without_whitespace,
    r"\S": _only_whitespace,
    r"\p{P}": partial(_what_is_kept, pre_tokenizers.Punctuation("removed")),
    r"\d": _without_digits,
    r"\w": _without_word_characters,
}
BUILT_IN = Dialect(is_oniguruma=False, remover_for=_RUST_SETS.__getitem__)


def pattern_of(source: dict[str, str], space_means: str = " ") -> str | _kernel.Program:
    """Return the kernel's form of the `pattern` of a Split or Replace step."""
    if "Regex" in source:
        return compile_pattern(source["Regex"], ONIGURUMA, space_means)
    return source["String"].replace(space_means, " ")
