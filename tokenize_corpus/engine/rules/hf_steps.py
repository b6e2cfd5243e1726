"""Turns all that comes before the model of a Hugging Face tokenizer into steps of the kernel."""

import json
from typing import Any

from tokenize_corpus.engine.rules.base import ASK_LIBRARY, MARKER, UnsupportedError
from tokenize_corpus.engine.rules.hf_characters import BUILT_IN, ONIGURUMA, pattern_of
from tokenize_corpus.engine.rules.hf_normalizers import UNICODE_FORMS, normalizer_steps
from tokenize_corpus.engine.rules.patterns import Dialect, compile_pattern
from tokenize_corpus.kernel import _kernel
from tokenize_corpus.kernel._kernel import Alphabet, Behavior, When
from tokenize_corpus.tokenizer.hf.spec import BYTE_NAME_GUARD, Spec, split_step, steps_of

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
