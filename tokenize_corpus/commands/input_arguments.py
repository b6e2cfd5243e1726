"""Checks the arguments that say how inputs are read."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from tokenize_corpus.commands.arguments import check_options, check_text
from tokenize_corpus.inputs.finding.inputs import FoundInputs, Inputs, find_inputs
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.inputs.template import parse_template
from tokenize_corpus.options.settings import DEFAULT_TEXT_FIELD, UTF8, OnError, Quoting, RecordKind
from tokenize_corpus.run.destination.own_files import own_files, own_names
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.remote import is_url
from tokenize_corpus.util.sizes import parse_size

DEFAULT_MAX_RECORD_SIZE = "256MB"


@dataclass(frozen=True, kw_only=True)
class InputArguments:
    """The input options of a command, as they were given."""

    input_format: str | None
    text_field: str | None
    template: str | None
    delimiter: str | None
    quoting: Quoting
    columns: str | Sequence[str] | None
    record: RecordKind
    encoding: str
    on_error: OnError
    max_record_size: int | str

    def __post_init__(self) -> None:
        check_options(**vars(self))
        if self.template is not None:
            if self.text_field is not None:
                raise UsageError("--template names its own fields. Leave out --text-field.")
            check_text("--template", self.template)
            parse_template(self.template)

    def find(self, inputs: Inputs) -> FoundInputs:
        return find_inputs(inputs, self.input_format, self.record, own_files, own_names)

    def options_for(
        self, inputs: Sequence[Input], keep_fields: tuple[str, ...] = ()
    ) -> ReadOptions:
        options = ReadOptions(
            max_record_size=parse_size(self.max_record_size, "--max-record-size"),
            text_field=DEFAULT_TEXT_FIELD if self.text_field is None else self.text_field,
            template=self.template,
            delimiter=_checked_delimiter(self.delimiter),
            quoting="none" if self.quoting == "none" else None,
            columns=_checked_columns(self.columns),
            record=self.record,
            encoding=_canonical(self.encoding),
            on_error=self.on_error,
            keep_fields=keep_fields,
            input_format=self.input_format,
        )
        self._refuse_unused(options, inputs)
        return options

    def _refuse_unused(self, options: ReadOptions, inputs: Sequence[Input]) -> None:
        """Refuse an option that fits no input, which tells of a format that was not recognised."""
        formats = {source.format.name: source.format for source in inputs}
        about_fields = {"--keep-field": bool(options.keep_fields)}
        if "dataset" not in formats:
            about_fields["--text-field"] = self.text_field is not None
            about_fields["--template"] = self.template is not None
        option = next(filter(about_fields.get, about_fields), None)
        if option and not any(kind.has_fields for kind in formats.values()):
            raise UsageError(
                f"{option} is for formats with fields, such as JSON Lines and Parquet, and no "
                "input is named as one. Pass --input-format, or leave it out."
            )
        for name in ("delimiter", "quoting", "columns"):
            if getattr(options, name) and "csv" not in formats:
                raise UsageError(
                    f"--{name} is for tables, and no input is read as one. "
                    "Pass --input-format csv, or leave it out."
                )
        if self.record != "line" and "text" not in formats:
            raise UsageError(
                f"--record {self.record} is for plain text, and no input is. Leave it out."
            )
        if options.encoding != UTF8 and not any(kind.is_text for kind in formats.values()):
            raise UsageError("--encoding is for text files, and no input is one. Leave it out.")


def _checked_delimiter(given: str | None) -> str | None:
    if given is None:
        return None
    check_text("--delimiter", given)
    delimiter = "\t" if given in ("\\t", "tab") else given
    if len(delimiter) > 1 or delimiter in '"\r\n':
        raise UsageError(
            f"--delimiter {given!r}: give one character that is no quote or line break, "
            "or \\t for a tab."
        )
    return delimiter


def _checked_columns(given: str | Sequence[str] | None) -> tuple[str, ...]:
    names = tuple(given.split(",") if isinstance(given, str) else given or ())
    for name in filter(None, names):
        check_text("--columns", name)
    return tuple(name.strip() for name in names)


def _canonical(encoding: str) -> str:
    try:
        "".encode(encoding)  # Unlike a look-up, this refuses such codecs as hex and zlib.
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise UsageError(
            f"--encoding {encoding}: no such encoding. "
            "Use Python's name for it, such as latin-1, cp1252, utf-16 or shift_jis."
        ) from None


def chunk_size_for(inputs: Sequence[Input], given: int | str | None) -> int:
    if given is not None:
        return parse_size(given, "--chunk-size")
    # Behind a URL each chunk costs two requests.
    return 8 << 20 if any(is_url(source.name) for source in inputs) else 1 << 20
