"""Fits the options that shape an output to its format, and to the tokenizer."""

from typing import Any

from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.options.output import DICTIONARY_NAME, FormatOptions, OutputOptions
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.util.errors import UsageError


def output_options(options: FormatOptions, chosen: Format, **changes: Any) -> OutputOptions:
    """Return the options with the format that was `chosen`. Refuse those that it has no use for."""
    settings = OutputOptions.of(
        options,
        format=chosen.name,
        compression=chosen.compression.name if chosen.compression else None,
        pack_tail=(options.pack_tail or "keep") if options.pack else None,
    ).replace(**changes)
    if settings.dtype not in (None, chosen.dtype, *chosen.dtypes):
        if not chosen.dtypes:
            holds = f"always {chosen.dtype}" if chosen.dtype else "text"
            raise UsageError(f"--format {chosen.name} is {holds}. Leave out --dtype.")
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
        if not chosen.holds_columns:
            raise UsageError(f"{option} adds columns. Pass --format parquet, or leave it out.")
        if settings.pack:
            raise UsageError(
                f"{option} describes one record, and a packed row holds several. "
                "Leave out that, or --pack."
            )
    return settings


def writes_mask(chosen: Format, *, trains_on_all: bool) -> bool:
    """Say whether conversations get a mask in this format. Refuse one that would lose it."""
    if not chosen.holds_mask and not trains_on_all:
        others = " or ".join(name for name, entry in FORMATS.items() if entry.holds_mask)
        raise UsageError(
            f"--format {chosen.name} has no place for a mask, so the user's turns would be trained "
            f"too. Pass --format {others}, or --train-on all."
        )
    return chosen.holds_mask


def pad_token(library: Library, eos: str | None, option: str) -> str:
    """Return the token that fills a short row, for the `option` that asks for that."""
    for token in (library.boundary_token("pad"), eos, library.boundary_token("eos")):
        if token and library.token_id(token) is not None:
            return token
    raise UsageError(
        f"{option}: this tokenizer has neither a padding token nor an EOS. "
        "Add one with --special-token '<pad>'."
    )
