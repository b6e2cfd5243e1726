"""The input options, with what else the readers need to know."""

from tokenize_corpus.inputs.readers.fields import FIX_THE_FIELD, FIX_THE_TEMPLATE
from tokenize_corpus.inputs.template import Template, parse_template
from tokenize_corpus.options.base import Plain, derived
from tokenize_corpus.options.inputs import InputOptions


class ReadOptions(InputOptions):
    # The names of the fields that become columns of the output.
    keep_fields: Plain[tuple[str, ...]] = derived(default=())
    # Inputs that an earlier run has accepted are not refused for what they seem to be.
    were_accepted: Plain[bool] = derived(default=False)

    @property
    def parsed_template(self) -> Template | None:
        return None if self.template is None else parse_template(self.template)

    @property
    def text_fields(self) -> tuple[str, ...]:
        """The fields that make a record's text. A template may name one more than once."""
        return template.fields if (template := self.parsed_template) else (self.text_field,)

    @property
    def field_fix(self) -> str:
        """The advice for a message about one of `text_fields`."""
        return FIX_THE_TEMPLATE if self.template else FIX_THE_FIELD
