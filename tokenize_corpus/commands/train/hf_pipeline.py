"""The steps around a Hugging Face model: normaliser, pre-tokenizer, template and decoder."""

import re
from collections.abc import Callable
from typing import Any

from tokenizers import Regex, decoders, normalizers, pre_tokenizers, processors

from tokenize_corpus.commands.train.recipe import Recipe
from tokenize_corpus.tokenizer.tiktoken.families import FAMILIES
from tokenize_corpus.util.errors import UsageError

BYTE_LEVEL = "byte-level"

_SPLITTERS: dict[str, Callable[[], Any]] = {
    "whitespace": pre_tokenizers.Whitespace,
    "whitespace-split": pre_tokenizers.WhitespaceSplit,
    "bert": pre_tokenizers.BertPreTokenizer,
    "digits": lambda: pre_tokenizers.Digits(individual_digits=True),
    "punctuation": pre_tokenizers.Punctuation,
    "metaspace": pre_tokenizers.Metaspace,
    BYTE_LEVEL: lambda: pre_tokenizers.ByteLevel(add_prefix_space=False),
}
_USUAL_SPLITTER = {
    "bpe": BYTE_LEVEL,
    "unigram": "metaspace",
    "wordpiece": "bert",
    "wordlevel": "whitespace",
}
# ByteLevel has the pattern of gpt2 built in.
_NAMED_PATTERNS = ("llama3", "llama4", "qwen2")
_ABOUT_CHARACTERS = ("limit_alphabet", "continuing_subword_prefix", "end_of_word_suffix")


def splitter_names(recipe: Recipe) -> tuple[str, ...]:
    conflicts = recipe.given(*_ABOUT_CHARACTERS, "initial_alphabet")
    usual = _USUAL_SPLITTER[recipe.algorithm]
    if usual == BYTE_LEVEL and conflicts:  # These options ask for a model of characters.
        usual = "whitespace" if conflicts.keys() & _ABOUT_CHARACTERS[1:] else "metaspace"
    names = recipe.pre_tokenizer or (usual,)
    if BYTE_LEVEL not in names:
        if recipe.pattern:
            raise UsageError(
                f"--pattern is for byte-level BPE, and the other options ask for {names[-1]}. "
                "Leave out either --pattern or those."
            )
        return names
    if recipe.algorithm not in ("bpe", "unigram"):
        raise UsageError(f"--pre-tokenizer {BYTE_LEVEL} is for bpe and unigram. Choose another.")
    if conflicts:
        raise UsageError(
            f"--{next(iter(conflicts)).replace('_', '-')} does not go with --pre-tokenizer "
            f"{BYTE_LEVEL}, whose alphabet is all 256 bytes, spaces among them. Leave one out."
        )
    if names.index(BYTE_LEVEL) < len(names) - 1 or not set(names[:-1]) <= {"digits", "punctuation"}:
        raise UsageError(
            f"--pre-tokenizer {','.join(names)}: only digits and punctuation go with {BYTE_LEVEL}, "
            "and before it. Anything else would lose spaces or split characters."
        )
    return names


def pre_tokenizer_of(names: tuple[str, ...], pattern: str | None) -> Any:
    steps = [_SPLITTERS[name]() for name in names]
    if pattern and pattern != "gpt2":
        # Text between two matches becomes a word too, so no pattern can lose any.
        split = pre_tokenizers.Split(_regex_of(pattern), "isolated")
        steps[-1:] = split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return pre_tokenizers.Sequence(steps) if len(steps) > 1 else steps[0]


def _regex_of(pattern: str) -> Any:
    if pattern in _NAMED_PATTERNS:
        return Regex(FAMILIES[pattern]().pattern)
    if re.fullmatch(r"\w[\w./-]*", pattern):  # As an expression, it would match only itself.
        raise UsageError(
            f"--pattern {pattern}: no such name. Use gpt2, {', '.join(_NAMED_PATTERNS)} or a "
            "regular expression."
        )
    try:
        return Regex(pattern)
    except Exception as error:
        raise UsageError(f"--pattern does not compile: {error}. Correct it.") from error


def unicode_form(recipe: Recipe) -> str | None:
    form = recipe.unicode_normalizer
    if recipe.strip_accents and form in ("nfc", "nfkc"):
        raise UsageError(
            f"--strip-accents finds none after {form}, which joins them to their letters. "
            f"Pass --unicode-normalizer {form[:-1]}d."
        )
    return form or ("nfd" if recipe.strip_accents else None)


def normalizer_of(recipe: Recipe) -> Any:
    steps = [getattr(normalizers, form.upper())()] if (form := unicode_form(recipe)) else []
    steps += [normalizers.Lowercase()] if recipe.lowercase else []
    steps += [normalizers.StripAccents()] if recipe.strip_accents else []
    return normalizers.Sequence(steps) if steps else None


def decoder_of(splitters: tuple[str, ...], prefix: str | None, suffix: str | None) -> Any:
    """Build the decoder. Return None if nothing marks words, so that spaces join the tokens."""
    steps: list[Any] = []
    if BYTE_LEVEL in splitters:
        return decoders.ByteLevel()
    if "metaspace" in splitters:
        steps += [decoders.Replace(mark, "") for mark in (prefix, suffix) if mark]
        steps.append(decoders.Metaspace())
    elif prefix:
        steps += [decoders.Replace(suffix, "")] if suffix else []
        steps.append(decoders.WordPiece(prefix))
    elif suffix:
        steps.append(decoders.BPEDecoder(suffix))
    return decoders.Sequence(steps) if len(steps) > 1 else next(iter(steps), None)


def template_of(single: str | None, pair: str | None, ids: dict[str, int]) -> Any:
    if single is None and pair is None:
        return None
    try:
        return processors.TemplateProcessing(single, pair, list(ids.items()))
    except Exception as error:
        raise UsageError(
            f"--template-single or --template-pair is wrong: {error}. Write them as in "
            "'[CLS] $A [SEP] $B:1 [SEP]:1', and add each new token with --special-token."
        ) from error
