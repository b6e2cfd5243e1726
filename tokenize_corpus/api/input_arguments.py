"""From the arguments that say what to read, and how, to checked inputs and options."""

import codecs
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tokenize_corpus.core.compression import split_compression
from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.remote import is_url
from tokenize_corpus.core.settings import DEFAULT_TEXT_FIELD, UTF8
from tokenize_corpus.core.sizes import parse_size
from tokenize_corpus.sources.options import ReadOptions
from tokenize_corpus.sources.readers.base import Input
from tokenize_corpus.sources.readers.table import FORMAT_BY_SUFFIX
from tokenize_corpus.storage.manifest import MANIFEST_SUFFIX

DEFAULT_MAX_RECORD_SIZE = "256MB"


def read_options(
    inputs: Sequence[Input], given: Mapping[str, Any], keep_fields: tuple[str, ...] = ()
) -> ReadOptions:
    """From a command's keywords.

    An option that fits no input is refused: it tells of a format that we did not recognise.
    """
    formats = {source.format.name for source in inputs}
    text_field, record, encoding = (
        given["text_field"],
        given["record"],
        _canonical(given["encoding"]),
    )
    needs_fields = keep_fields or (text_field is not None and "dataset" not in formats)
    if needs_fields and not any(source.format.has_fields for source in inputs):
        option = "--keep-field" if keep_fields else "--text-field"
        raise UsageError(
            f"{option} is for JSON Lines and Parquet, and no input is named as either. "
            "Pass --input-format, or leave it out."
        )
    if record != "line" and "text" not in formats:
        raise UsageError(f"--record {record} is for plain text, and no input is. Leave it out.")
    if encoding != UTF8 and not any(source.format.is_text for source in inputs):
        raise UsageError("--encoding is for text and JSON Lines, and no input is. Leave it out.")
    return ReadOptions(
        max_record_size=parse_size(given["max_record_size"], "--max-record-size"),
        text_field=DEFAULT_TEXT_FIELD if text_field is None else text_field,
        record=record,
        encoding=encoding,
        on_error=given["on_error"],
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


def per_file_names(inputs: Sequence[Input], suffix: str | None) -> list[str]:
    """Each input's path below the folder that they all share, with `suffix` if it is no text."""
    if stream := next((source for source in inputs if not source.file), None):
        raise UsageError(f"--per-file names its results after files, and {stream.name} is none.")
    top = os.path.commonpath([_absolute(source.root) for source in inputs])
    sources: dict[str, str] = {MANIFEST_SUFFIX: "the manifest"}
    for source in inputs:
        path, _ = split_compression(str(_absolute(source.name).relative_to(top)))
        if suffix or source.format.name != "text":
            stem = path.with_suffix("") if path.suffix.lower() in FORMAT_BY_SUFFIX else path
            path = stem.with_name(stem.name + (suffix or ".txt"))
        if other := sources.get(str(path)):
            raise UsageError(
                f"--per-file would write both {other} and {source.name} to {path}. "
                "Rename one, or leave it out."
            )
        sources[str(path)] = source.name
    return list(sources)[1:]


def _absolute(path: Path | str) -> Path:
    """With no `..` in it, and links left as they are named."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def chunk_size_for(inputs: Sequence[Input], given: int | str | None) -> int:
    if given is not None:
        return parse_size(given, "--chunk-size")
    # Behind a URL each chunk costs two requests.
    return 8 << 20 if any(is_url(source.name) for source in inputs) else 1 << 20
