"""Checks that the options which shape an output go together."""

from typing import Any

from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.binary import BinaryFormat
from tokenize_corpus.formats.parquet import ParquetFormat
from tokenize_corpus.options.output import DICTIONARY_NAME, FormatOptions, OutputOptions
from tokenize_corpus.util.errors import UsageError


def output_options(options: FormatOptions, chosen: Format, **changes: Any) -> OutputOptions:
    """Return the options with the format that was `chosen`. Refuse those that it has no use for."""
    settings = OutputOptions.of(
        options,
        format=chosen.name,
        compression=chosen.compression.name if chosen.compression else None,
        pack_tail=(options.pack_tail or "keep") if options.pack else None,
    ).replace(**changes)
    if settings.dtype not in (None, chosen.dtype):
        if not isinstance(chosen, BinaryFormat):
            holds = f"always {chosen.dtype}" if chosen.dtype else "text"
            raise UsageError(f"--format {chosen.name} is {holds}. Leave out --dtype.")
        if settings.dtype not in chosen.dtypes:
            raise UsageError(
                f"--format {chosen.name} has no {settings.dtype}. "
                f"Use one of: {', '.join(chosen.dtypes)}."
            )
    if settings.dictionary_name != DICTIONARY_NAME and not chosen.has_dictionary:
        raise UsageError("--dictionary-name is for --format fairseq. Leave it out.")
    if settings.pack and not chosen.dtype:
        raise UsageError(
            f"--pack is for trainers' formats, and {chosen.name} has a line for each "
            "record. Pass --format parquet, bin, megatron or fairseq."
        )
    if settings.keep_fields or settings.provenance:
        option = "--keep-field" if settings.keep_fields else "--provenance"
        if not isinstance(chosen, ParquetFormat):
            raise UsageError(f"{option} adds columns. Pass --format parquet, or leave it out.")
        if settings.pack:
            raise UsageError(
                f"{option} describes one record, and a packed row holds several. "
                "Leave out that, or --pack."
            )
    return settings
