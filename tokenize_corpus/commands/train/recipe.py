"""What to train: the options that reach a trainer, and the trainers that each applies to."""

from dataclasses import asdict, dataclass
from typing import Any

from tokenize_corpus.options.settings import Backend, IdLayout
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

_SPM = {f"spm {name}" for name in ALGORITHMS["spm"]}
_HF = {f"hf {name}" for name in ALGORITHMS["hf"]}
_MERGING = {"hf bpe", "hf wordpiece"}
_APPLIES_TO = {
    "id_layout": _SPM,
    "byte_fallback": _SPM,
    "character_coverage": _SPM,
    "normalization_rule_name": _SPM,
    "split_digits": _SPM,
    "keep_whitespace": _SPM,
    "max_sentence_length": _SPM,
    "unicode_normalizer": _HF,
    "lowercase": _HF,
    "strip_accents": _HF,
    "pre_tokenizer": _HF,
    "pad_token": _HF,
    "unk_token": _HF,
    "bos_token": _HF,
    "eos_token": _HF,
    "mask_token": _HF,
    "template_single": _HF,
    "template_pair": _HF,
    "min_frequency": _MERGING | {"hf wordlevel"},
    "limit_alphabet": _MERGING,
    "initial_alphabet": _MERGING | {"hf unigram"},
    "continuing_subword_prefix": _MERGING,
    "end_of_word_suffix": _MERGING,
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The options of one training. None, False and () stand for options that were not given."""

    backend: Backend
    algorithm: str
    vocab_size: int
    special_tokens: tuple[str, ...]
    num_threads: int | None
    id_layout: IdLayout | None
    byte_fallback: bool
    character_coverage: float | None
    normalization_rule_name: str | None
    split_digits: bool
    keep_whitespace: bool
    max_sentence_length: int | None
    unicode_normalizer: str | None
    lowercase: bool
    strip_accents: bool
    pre_tokenizer: tuple[str, ...]
    pad_token: str | None
    unk_token: str | None
    bos_token: str | None
    eos_token: str | None
    mask_token: str | None
    template_single: str | None
    template_pair: str | None
    min_frequency: int | None
    limit_alphabet: int | None
    initial_alphabet: str | None
    continuing_subword_prefix: str | None
    end_of_word_suffix: str | None

    def __post_init__(self) -> None:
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
            if self.kind not in (kinds := _APPLIES_TO.get(name, {self.kind})):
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
            for name, value in asdict(self).items()
            if (name in names or not names) and value not in (None, ()) and value is not False
        }
