"""Checks the arguments that say how inputs are read."""

import codecs
from collections.abc import Sequence

from tokenize_corpus.api.arguments import check_options
from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.remote import is_url
from tokenize_corpus.core.settings import DEFAULT_TEXT_FIELD, UTF8, OnError, RecordKind
from tokenize_corpus.core.sizes import parse_size
from tokenize_corpus.sources.options import ReadOptions
from tokenize_corpus.sources.readers.base import Input

DEFAULT_MAX_RECORD_SIZE = "256MB"


def read_options(
    inputs: Sequence[Input],
    text_field: str | None,
    record: RecordKind,
    encoding: str,
    on_error: OnError,
    max_record_size: int | str,
    keep_fields: tuple[str, ...] = (),
) -> ReadOptions:
    """Refuse an option that fits no input, since it tells of a format that we did not recognise."""
    check_options(record=record, on_error=on_error)
    formats, encoding = (
        {source.format.name: source.format for source in inputs},
        _canonical(encoding),
    )
    needs_fields = keep_fields or (text_field is not None and "dataset" not in formats)
    if needs_fields and not any(kind.has_fields for kind in formats.values()):
        option = "--keep-field" if keep_fields else "--text-field"
        raise UsageError(
            f"{option} is for JSON Lines and Parquet, and no input is named as either. "
            "Pass --input-format, or leave it out."
        )
    if record != "line" and "text" not in formats:
        raise UsageError(f"--record {record} is for plain text, and no input is. Leave it out.")
    if encoding != UTF8 and not any(kind.is_text for kind in formats.values()):
        raise UsageError("--encoding is for text and JSON Lines, and no input is. Leave it out.")
    return ReadOptions(
        max_record_size=parse_size(max_record_size, "--max-record-size"),
        text_field=DEFAULT_TEXT_FIELD if text_field is None else text_field,
        record=record,
        encoding=encoding,
        on_error=on_error,
        keep_fields=keep_fields,
    )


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
