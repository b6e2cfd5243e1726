"""What to train: the options that reach a trainer, and the trainers that each applies to."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from tokenize_corpus.options.base import Option, Plain, Switch, derived, option, optional, switch
from tokenize_corpus.options.checks import OneOf, comma_separated, real_number, text, whole_number
from tokenize_corpus.options.tokenizer import Backend, EngineChoice, IdLayout, SpecialTokenOption
from tokenize_corpus.util.errors import UsageError

ALGORITHMS = {"spm": ("unigram", "bpe"), "hf": ("bpe", "unigram", "wordpiece", "wordlevel")}
NORMALIZATION_RULES = ("nmt_nfkc", "nmt_nfkc_cf", "nfkc", "nfkc_cf", "identity")
UNICODE_FORMS = ("nfc", "nfd", "nfkc", "nfkd")
SPLITTERS = (
    "whitespace",
    "whitespace-split",
    "bert",
    "digits",
    "punctuation",
    "metaspace",
    "byte-level",
)

SHORTEST_CUT = 10

_SPM = tuple(f"spm {name}" for name in ALGORITHMS["spm"])
_HF = tuple(f"hf {name}" for name in ALGORITHMS["hf"])
_MERGING = ("hf bpe", "hf wordpiece")
_FOR_SPM: dict[str, Any] = {"heading": "For spm", "applies_to": _SPM}
_FOR_HF: dict[str, Any] = {"heading": "For hf", "applies_to": _HF}
_for_spm, _for_hf = partial(optional, **_FOR_SPM), partial(optional, **_FOR_HF)


def _splitters(flag: str, given: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(OneOf(SPLITTERS)(flag, name) for name in comma_separated(flag, given))


def _any_text(flag: str, given: str) -> str:
    return given and text(flag, given)


class Recipe(SpecialTokenOption):
    """The options of one training. None, False and () stand for options that were not given."""

    backend: Plain[Backend] = option(
        OneOf(Backend), "hf|spm", "The library whose kind of tokenizer is made."
    )
    algorithm: Plain[str] = derived(default="")
    vocab_size: Plain[int] = option(
        whole_number(1, 10_000_000), "N", "The number of entries, special tokens included."
    )
    num_threads: Plain[int | None] = optional(
        whole_number(1, 1024),
        "N",
        "The trainer's threads. By default 16 for spm, where they change the model, and all CPUs "
        "for hf.",
    )
    engine: Plain[EngineChoice] = option(
        OneOf(EngineChoice),
        help="What does the training; it never changes the result. fast covers hf bpe with no "
        "prefix or suffix, and refuses all else.",
        default="auto",
        heading="Running",
    )
    id_layout: Plain[IdLayout | None] = _for_spm(
        OneOf(IdLayout),
        help="The numbering of the tokenizer.json. By default spm, as in spm.model.",
    )
    byte_fallback: Switch = switch("Spell unknown characters as bytes.", **_FOR_SPM)
    character_coverage: Plain[float | None] = _for_spm(
        real_number(0.98, 1),
        "C",
        "The share of the text whose characters get a piece. By default 1, and 0.9995 with "
        "--byte-fallback.",
    )
    normalization_rule_name: Plain[str | None] = _for_spm(
        OneOf(NORMALIZATION_RULES), help="How text is normalised. By default nmt_nfkc."
    )
    split_digits: Switch = switch("Make each digit a piece.", **_FOR_SPM)
    keep_whitespace: Switch = switch(
        "Keep indentation and line breaks, as source code needs.", **_FOR_SPM
    )
    no_keep_whitespace: Switch = switch(
        "Drop indentation, even from text that has much of it.", **_FOR_SPM
    )
    max_sentence_length: Plain[int | None] = _for_spm(
        whole_number(SHORTEST_CUT, 65_535), "N", "Split records over N bytes. By default 4192."
    )
    unicode_normalizer: Plain[str | None] = _for_hf(
        OneOf(UNICODE_FORMS), help="The Unicode form that text is put in. By default none."
    )
    lowercase: Switch = switch("Lowercase the text.", **_FOR_HF)
    strip_accents: Switch = switch("Remove accents. Implies nfd.", **_FOR_HF)
    pre_tokenizer: Option[str | Iterable[str], tuple[str, ...]] = _for_hf(
        _splitters,
        "P[,P]",
        f"The steps that cut text into words, of: {', '.join(SPLITTERS)}.",
        default=(),
        repeatable=True,
    )
    pattern: Plain[str | None] = _for_hf(
        text,
        "P",
        "How byte-level BPE cuts text into words: gpt2, llama3, llama4, qwen2 or a regular "
        "expression. By default gpt2.",
        applies_to=("hf bpe",),
    )
    pad_token: Plain[str | None] = _for_hf(text, "T", "The padding token.")
    unk_token: Plain[str | None] = _for_hf(text, "T", "The unknown token.")
    bos_token: Plain[str | None] = _for_hf(text, "T", "The BOS token.")
    eos_token: Plain[str | None] = _for_hf(text, "T", "The EOS token.")
    mask_token: Plain[str | None] = _for_hf(text, "T", "The mask token.")
    template_single: Plain[str | None] = _for_hf(
        _any_text, "T", "What surrounds one text, as in '[CLS] $A [SEP]'."
    )
    template_pair: Plain[str | None] = _for_hf(
        _any_text, "T", "What surrounds two texts, as in '[CLS] $A [SEP] $B:1 [SEP]:1'."
    )
    min_frequency: Plain[int | None] = _for_hf(
        whole_number(0, 1 << 32),
        "N",
        "How often a pair must occur to be merged, or a word to be kept.",
        applies_to=(*_MERGING, "hf wordlevel"),
    )
    limit_alphabet: Plain[int | None] = _for_hf(
        whole_number(1, 1 << 32), "N", "Keep only the N commonest characters.", applies_to=_MERGING
    )
    initial_alphabet: Plain[str | None] = _for_hf(
        _any_text,
        "CHARS",
        "Keep these characters, even if the text lacks them.",
        applies_to=(*_MERGING, "hf unigram"),
    )
    continuing_subword_prefix: Plain[str | None] = _for_hf(
        _any_text, "P", "Marks a token inside a word, as ## does.", applies_to=_MERGING
    )
    end_of_word_suffix: Plain[str | None] = _for_hf(
        _any_text, "S", "Marks a token that ends a word.", applies_to=_MERGING
    )

    def refuse_conflicts(self) -> None:
        super().refuse_conflicts()
        if self.keep_whitespace and self.no_keep_whitespace:
            raise UsageError("--keep-whitespace contradicts --no-keep-whitespace. Leave one out.")

    def refuse_misfits(self) -> None:
        """Refuse an algorithm that the backend lacks, and an option that it has no use for."""
        if self.backend not in ALGORITHMS:
            raise UsageError(
                f"{self.backend} has no trainer. For a tokenizer of its kind, which is byte-level "
                "BPE, pass --backend hf --algorithm bpe."
            )
        if self.algorithm not in (choices := ALGORITHMS[self.backend]):
            raise UsageError(
                f"--backend {self.backend} has no --algorithm {self.algorithm}. "
                f"Use one of: {', '.join(choices)}."
            )
        for name in self.given():
            if self.kind not in (kinds := Recipe.fields[name].applies_to or [self.kind]):
                raise UsageError(
                    f"--{name.replace('_', '-')} does not apply to {self.kind}, only to "
                    f"{', '.join(sorted(kinds))}. Leave it out."
                )

    @property
    def kind(self) -> str:
        return f"{self.backend} {self.algorithm}"

    def given(self, *names: str) -> dict[str, Any]:
        """Return the options that were given. If there are `names`, return only those."""
        return {
            name: value
            for name, value in self.values().items()
            if (name in names or not names) and value not in (None, ()) and value is not False
        }
