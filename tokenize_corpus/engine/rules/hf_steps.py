"""Turns all that comes before the model of a Hugging Face tokenizer into steps of the kernel."""

import base64
import json
import re
import unicodedata
from collections.abc import Callable
from functools import partial
from typing import Any

from tokenizers import Regex, normalizers, pre_tokenizers

from tokenize_corpus.engine.long_records import normalize_in_stretches
from tokenize_corpus.engine.rules import ASK_LIBRARY, MARKER, UnsupportedError
from tokenize_corpus.engine.rules.patterns import Dialect, Remover, compile_pattern
from tokenize_corpus.kernel import _kernel
from tokenize_corpus.kernel._kernel import Alphabet, Behavior, When
from tokenize_corpus.tokenizer.hf.spec import BYTE_NAME_GUARD, Spec, split_step, steps_of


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


Normalize = Callable[[str], str]

UNICODE_FORMS = {"NFC", "NFD", "NFKC", "NFKD"}
_BY_CHARACTER = {"Lowercase", "StripAccents", "Nmt", "BertNormalizer"}
# kernel/steps/normalizing.h has the same flags.
_JOINS, _CHANGES = 2, 4
# These letters compose with the one before them: Hangul's vowels and finals, and a Kirat Rai sign.
_COMPOSING_LETTER = re.compile("[\u1160-\u11ff\U00016d67]")
# A character of these categories may be a mark, also in another version of Unicode than Python's.
_MARKS = {"Mn", "Mc", "Me", "Cn"}
# BERT deletes these first, which brings together the marks on either side.
_DELETED = {"Cc", "Cf", "Co"}

# Our conversion of a SentencePiece model squeezes spaces with these two steps.
_SQUEEZING = [
    {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}
    for pattern, content in ((r"\A +|[ ▁]+\z", ""), (" {2,}", " "))
]
_MARKING = [
    {"type": "Replace", "pattern": {kind: " "}, "content": MARKER} for kind in ("String", "Regex")
]


def normalizer_steps(specs: list[Spec], may_keep_spaces: bool) -> tuple[list[_kernel.Step], bool]:
    """Return the steps, and whether their text has a space wherever the library's has a marker."""
    if may_keep_spaces and specs and specs[-1] in _MARKING:
        as_space = {"type": "Prepend", "prepend": " "}
        *earlier, _ = specs
        if earlier[-1:] == [as_space | {"prepend": MARKER}]:
            earlier[-1] = as_space
        return [*_steps(earlier), _kernel.replace(MARKER, " ")], True
    return _steps(specs), False


def _steps(specs: list[Spec]) -> list[_kernel.Step]:
    for at in range(len(specs)):
        if specs[at : at + 2] == _SQUEEZING:
            squeeze = _kernel.squeeze_spaces(keep_leading=False)
            return [*_steps(specs[:at]), squeeze, *_steps(specs[at + 2 :])]
    return list(map(_step, specs))


def _step(spec: Spec) -> _kernel.Step:
    kind = spec["type"]
    if kind in UNICODE_FORMS or kind in _BY_CHARACTER:
        settings = {key: value for key, value in spec.items() if key != "type"}
        normalize = getattr(normalizers, kind)(**settings).normalize_str
        return _kernel.normalize_clusters(normalize, partial(_flags, normalize, _joining(spec)))
    if kind == "Precompiled":
        return _kernel.map_as_tokenizers(*character_map(spec))
    if kind == "Replace":
        return _kernel.replace(pattern_of(spec["pattern"]), spec["content"])
    if kind == "Prepend" and spec["prepend"]:
        return _kernel.prepend(spec["prepend"], _kernel.When.Always)
    if kind == "Strip" and (spec["strip_left"] or spec["strip_right"]):
        ends = [r"\A\s+"] * spec["strip_left"] + [r"\s+\z"] * spec["strip_right"]
        return _kernel.replace(compile_pattern("|".join(ends), BUILT_IN), "")
    raise UnsupportedError(f"the kernel lacks its normaliser {kind}")


def unicode_form_step(normalize: Normalize) -> _kernel.Step:
    """Return the step for a function that applies NFC, or another of Unicode's normal forms."""
    return _kernel.normalize_clusters(normalize, partial(_flags, normalize, _may_compose))


def character_map(spec: Spec) -> tuple[bytes, Normalize]:
    """Return the map of a Precompiled step, and the library's way to apply it."""
    content = base64.b64decode(spec["precompiled_charsmap"])
    return content, partial(normalize_in_stretches, normalizers.Precompiled(content).normalize_str)


def _joining(spec: Spec) -> Callable[[str], bool] | None:
    """Return the test for characters that the normaliser must see with the one before them."""
    if spec["type"] in UNICODE_FORMS:
        return _may_compose
    strips_accents = spec.get("strip_accents")
    if spec.get("lowercase") if strips_accents is None else strips_accents:
        return lambda c: _may_compose(c) or c == "\ufffd" or unicodedata.category(c) in _DELETED
    return None


def _may_compose(character: str) -> bool:
    first = unicodedata.normalize("NFKD", character)[0]
    return unicodedata.category(first) in _MARKS or bool(_COMPOSING_LETTER.match(first))


def _flags(normalize: Normalize, joins: Callable[[str], bool] | None, block: str) -> bytes:
    flags = [_JOINS * joins(character) for character in block] if joins else [0] * len(block)
    # No mark composes with this sign, so one call shows that a block has no changes at all.
    apart = "|".join(block)
    if normalize(apart) == apart:
        return bytes(flags)
    return bytes(
        flag | _CHANGES * (normalize(c) != c) for flag, c in zip(flags, block, strict=True)
    )


_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# These pre-tokenizers keep the matches of such a pattern, and drop the whitespace between them.
_WORDS = {
    "WhitespaceSplit": r"\S+",
    "Whitespace": r"\w+|(?:(?!\w)\S)+",
    "BertPreTokenizer": r"\p{P}|(?:(?!\p{P})\S)+",
}
_BEFORE_MARKERS = split_step(MARKER, "MergedWithNext")


class Pipeline:
    """A tokenizer's stages, as the library accounts for them, with no setting left out."""

    def __init__(self, tokenizer: Any) -> None:
        self.normalizers = _specs(tokenizer.normalizer, "normalizers")
        self.splitters = _specs(tokenizer.pre_tokenizer, "pretokenizers")
        added = sorted(tokenizer.get_added_tokens_decoder().items())
        self.added: dict[int, str] = {number: token.content for number, token in added}
        # A record is cut at these tokens, before and after it is normalised.
        self.raw_cuts: dict[str, int] = {}
        self.normalized_cuts: dict[str, int] = {}
        for number, token in added:
            cuts = self.normalized_cuts if token.normalized else self.raw_cuts
            text = token.content
            if token.normalized and self.normalizers:
                text = tokenizer.normalizer.normalize_str(text)
            # With these flags a match depends on, or takes in, the text around it.
            is_plain = not (token.single_word or token.lstrip or token.rstrip)
            is_plain &= text == token.content and text not in cuts
            cuts[text] = number if is_plain else ASK_LIBRARY


def _specs(stage: Any, key: str) -> list[Spec]:
    return [] if stage is None else steps_of(json.loads(stage.__getstate__()), key)


class Steps:
    """The kernel's steps for a pipeline, and the alphabet in which the model spells their words."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._has_bytes = any(spec["type"] == "ByteLevel" for spec in pipeline.splitters)
        normalizing, keeps_spaces = normalizer_steps(pipeline.normalizers, not self._has_bytes)
        self.alphabet = Alphabet.MarkedSpaces if keeps_spaces else Alphabet.Plain
        self.steps = [_kernel.cut_at_tokens(pipeline.raw_cuts), *normalizing]
        if cuts := pipeline.normalized_cuts:
            as_seen = {text.replace(self._space_means, " "): n for text, n in cuts.items()}
            self.steps.append(_kernel.cut_at_tokens(as_seen))
        for index, spec in enumerate(pipeline.splitters):
            self._add(spec, index)

    @property
    def _space_means(self) -> str:
        return MARKER if self.alphabet == Alphabet.MarkedSpaces else " "

    def _add(self, spec: Spec, index: int) -> None:
        kind = spec["type"]
        if kind == "Split":
            self._add_split(spec)
        elif kind == "ByteLevel":
            self._add_byte_level(spec, is_last=index == len(self._pipeline.splitters) - 1)
        elif kind == "Metaspace":
            self._add_metaspace(spec, is_first=index == 0)
        elif kind == "Digits":
            alone = spec["individual_digits"]
            self._split(r"\d" if alone else r"\d+", Behavior.Isolated)
        elif kind == "Punctuation":
            self._split(r"\p{P}", getattr(Behavior, spec["behavior"]))
        elif kind == "CharDelimiterSplit":
            self._add_split({"pattern": {"String": spec["delimiter"]}, "behavior": "Removed"})
        elif kind in _WORDS:
            program = compile_pattern(_WORDS[kind], BUILT_IN, self._space_means)
            self.steps.append(_kernel.split(program, Behavior.Removed, invert=True))
        else:
            raise UnsupportedError(f"the kernel lacks its pre-tokenizer {kind}")

    def _split(self, pattern: str, behavior: Behavior, dialect: Dialect = BUILT_IN) -> None:
        program = compile_pattern(pattern, dialect, self._space_means)
        self.steps.append(_kernel.split(program, behavior))

    def _add_split(self, spec: Spec) -> None:
        behavior, invert = getattr(Behavior, spec["behavior"]), spec.get("invert", False)
        has_markers = self.alphabet == Alphabet.MarkedSpaces
        if spec == BYTE_NAME_GUARD:  # It looks too far ahead for the kernel, and seldom matches.
            self._split("<0x[0-9A-F]{2}>", Behavior.LeftToLibrary, ONIGURUMA)
        elif has_markers and spec == _BEFORE_MARKERS:
            self.steps.append(_kernel.cut_at_spaces(drop=False))
        elif not (has_markers and " " in spec["pattern"].get("String", "")):
            pattern = pattern_of(spec["pattern"], self._space_means)
            self.steps.append(_kernel.split(pattern, behavior, invert))
        elif invert:  # Otherwise the step does nothing, since no space is left for it to match.
            raise UnsupportedError("it splits at spaces that it has replaced, and inverts that")

    def _add_byte_level(self, spec: Spec, *, is_last: bool) -> None:
        if spec["add_prefix_space"]:
            self.steps.append(_kernel.prepend(" ", When.IfMissing))
        if spec["use_regex"]:
            self._split(_GPT2, Behavior.Isolated, ONIGURUMA)
        if is_last:
            self.alphabet = Alphabet.Bytes
        else:
            self.steps.append(_kernel.spell_bytes())

    def _add_metaspace(self, spec: Spec, *, is_first: bool) -> None:
        if spec["replacement"] != MARKER or self._has_bytes:
            raise UnsupportedError("it has Metaspace with ByteLevel, or with another marker")
        if self.alphabet != Alphabet.MarkedSpaces:
            self.steps.append(_kernel.replace(MARKER, " "))
            self.alphabet = Alphabet.MarkedSpaces
        if spec["prepend_scheme"] == "always":
            self.steps.append(_kernel.prepend(" ", When.IfMissing))
        elif spec["prepend_scheme"] == "first":
            if not (is_first and self._keeps_the_start()):
                raise UnsupportedError("it marks only the first word, after steps that can move it")
            self.steps.append(_kernel.prepend(" ", When.IfMissingFromRecord))
        if spec["split"]:
            self.steps.append(_kernel.cut_at_spaces(drop=False))

    def _keeps_the_start(self) -> bool:
        """Say whether the library traces the first part, and no other, to the record's start."""
        kinds = {spec["type"] for spec in self._pipeline.normalizers}
        deletes_nothing = kinds <= {*UNICODE_FORMS, "Lowercase"}
        return not kinds or (deletes_nothing and not self._pipeline.normalized_cuts)
