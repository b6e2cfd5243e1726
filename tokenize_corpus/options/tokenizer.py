"""What a user can ask of a tokenizer, in the groups that different commands take."""

import os
from collections.abc import Iterable
from typing import ClassVar, Literal

from tokenize_corpus.options.base import (
    Option,
    Options,
    Plain,
    Switch,
    derived,
    option,
    optional,
    setting,
    switch,
)
from tokenize_corpus.options.chat import ChatOptions
from tokenize_corpus.options.checks import OneOf, path, path_or_url, text, texts
from tokenize_corpus.options.rules import FIRST_RULES, RulesOption
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import StrPath

Backend = Literal["hf", "spm", "tiktoken"]
IdLayout = Literal["spm", "xlmr"]
EngineChoice = Literal["auto", "fast", "library"]

DEFAULT_MODEL = "FacebookAI/xlm-roberta-base"


class _Group(Options):
    heading: ClassVar[str] = "Tokenizer"


class ModelOption(_Group):
    model: Option[StrPath, str] = option(
        path,
        "M",
        "A tokenizer's file or folder, a tiktoken encoding, or a hub name with optional @revision.",
        default=DEFAULT_MODEL,
    )


class SpecialTokenOption(_Group):
    special_tokens: Option[str | Iterable[str], tuple[str, ...]] = option(
        texts,
        "T",
        "Keep T as one token wherever the text has it. A new token gets the next id.",
        default=(),
        alias="special_token",
        repeatable=True,
        recorded=True,
    )


class VocabularyOptions(SpecialTokenOption, RulesOption):
    """These decide which tokens there are, and their ids."""

    pattern: Plain[str | None] = setting(
        None,
        "P",
        "How a tiktoken ranks file cuts text into words: llama3, llama4, qwen2, an encoding's "
        "name or a regular expression.",
    )
    id_layout: Plain[IdLayout | None] = setting(
        OneOf(IdLayout),
        help="How a SentencePiece model's pieces are numbered. By default as its folder says. A "
        "bare .model keeps its own ids, except that Unigram has XLM-R's under hf.",
    )


class EngineOption(_Group):
    engine: Plain[EngineChoice] = option(
        OneOf(EngineChoice),
        help="What does the work; the result is the same. fast refuses a tokenizer "
        "that it cannot match exactly.",
        default="auto",
        heading="Running",
    )


class BackendOptions(VocabularyOptions, EngineOption):
    backend: Plain[Backend | None] = setting(
        OneOf(Backend),
        help="The library whose result the output equals. By default spm for a SentencePiece "
        ".model, tiktoken for an encoding, a ranks file or tekken.json, and else hf.",
    )


class TextOptions(BackendOptions):
    """All that decides the tokens of one text, but for the model."""

    match_specials: Switch = switch(
        "Give control tokens in the text, such as </s>, their ids.", recorded=True
    )
    literal_specials: Switch = switch(
        "Read control tokens in the text as ordinary text. This is the default, except for "
        "--format pieces under hf.",
        recorded=True,
    )
    bos: Switch = switch("Put one BOS token before each record.")
    eos: Switch = switch(
        "Put one EOS token after each record. Flat and packed outputs get it by default, "
        "unless they have a BOS."
    )
    no_eos: Switch = switch("Add no EOS, even where it is the default.", recorded=True)
    bos_token: Plain[str | None] = setting(text, "T", "Use T as BOS. Implies --bos.")
    eos_token: Plain[str | None] = setting(text, "T", "Use T as EOS. Implies --eos.")

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.no_eos and (self.eos or self.eos_token):
            raise UsageError("--no-eos does not go with --eos or --eos-token. Leave out one.")
        if self.match_specials and self.literal_specials:
            raise UsageError("--match-specials does not go with --literal-specials. Leave out one.")


class CorpusOptions(TextOptions, ChatOptions):
    """All that decides the tokens of a corpus, but for the model."""

    skip_empty: Switch = switch("Drop, and count, records that give no token.", recorded=True)


class TokenizerOptions(ModelOption, CorpusOptions):
    # When an output is read back, this is its tokenizer's checksum. If that covers the model file
    # alone, the output was made without what the folder's config adds.
    recorded_sha256: Plain[str | None] = derived(default=None)
    # The output shows a trainer no boundary between records, so a token has to.
    needs_separator: Switch = derived(default=False)
    # Part of the names under which control tokens are hidden. It is random, so no text holds it.
    hiding_key: Plain[str] = derived(default=os.urandom(12).hex())

    @property
    def is_first_edition(self) -> bool:
        """Whether this is the tokenizer of an output that was made under the first rules."""
        return self.rules == FIRST_RULES

    @property
    def is_plain_library(self) -> bool:
        """Whether the library's own result is wanted, even where a model is served otherwise."""
        return self.is_raw or self.is_first_edition

    def refuse_pattern(self) -> None:
        """Raise UsageError if there is a pattern, for a model that has no use for one."""
        if self.pattern is not None:
            raise UsageError(
                f"--pattern is only for a tiktoken ranks file, and {self.model} is not one. "
                "Leave it out."
            )


class FinishedOutputOptions(Options):
    """What the commands that read an output back are told."""

    output: Option[StrPath, str] = option(path_or_url, "OUTPUT", kw_only=False)
    model: Option[StrPath | None, str | None] = optional(
        path, "M", "Where the output's tokenizer is, if it has moved."
    )
