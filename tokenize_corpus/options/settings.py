"""The settings of an output: the options that shape its bytes, as its manifest records them."""

from collections.abc import Mapping
from typing import Any, Self

from tokenize_corpus.options.base import Options
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.options.rules import FIRST_RULES
from tokenize_corpus.options.tokenizer import CorpusOptions

# Every manifest has these settings. Any other is written only where it differs from its default.
_ALWAYS_WRITTEN = frozenset(
    """backend special_tokens id_layout literal_specials bos_token eos_token skip_empty text_field
    record encoding on_error format compression dtype per_file pack pack_tail pad_token keep_fields
    provenance shard_size""".split()  # noqa: SIM905
)


class Settings(CorpusOptions, InputOptions, OutputOptions):
    """It has only the recorded options of these groups."""

    @classmethod
    def of(cls, *sources: Options, **changes: Any) -> Self:
        settings = super().of(*sources, **changes)
        for name, field in cls.fields.items():
            if not field.is_recorded:
                del vars(settings)[name]
        vars(settings)["_passed"] = ()
        return settings

    def recorded(self) -> dict[str, Any]:
        usual = self.of(rules=FIRST_RULES).values()
        return {
            name: value
            for name, value in super().recorded().items()
            if name in _ALWAYS_WRITTEN or getattr(self, name) != usual[name]
        }

    @classmethod
    def from_recorded(cls, content: Mapping[str, Any]) -> Self:
        if missing := _ALWAYS_WRITTEN.difference(content):
            raise KeyError(missing)
        return super().from_recorded({"rules": FIRST_RULES, **content})
