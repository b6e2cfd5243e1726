"""Turns the normalisers of a Hugging Face tokenizer into steps of the kernel."""

import base64
import re
import unicodedata
from collections.abc import Callable
from functools import partial

from tokenizers import normalizers

from tokenize_corpus.engine.long_records import normalize_in_stretches
from tokenize_corpus.engine.rules.base import MARKER, UnsupportedError
from tokenize_corpus.engine.rules.hf_characters import BUILT_IN, pattern_of
from tokenize_corpus.engine.rules.patterns import compile_pattern
from tokenize_corpus.kernel import _kernel
from tokenize_corpus.tokenizer.hf.spec import Spec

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
