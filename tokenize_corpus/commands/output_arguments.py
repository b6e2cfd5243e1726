"""Checks that the options which shape an output go together."""

from tokenize_corpus.formats.binary import BinaryFormat
from tokenize_corpus.formats.parquet import ParquetFormat
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.options.settings import OutputSettings
from tokenize_corpus.storage.manifest import DICTIONARY_NAME, MANIFEST_SUFFIX
from tokenize_corpus.util.errors import UsageError


def check_output_settings(settings: OutputSettings) -> None:
    chosen = FORMATS[settings.format]
    if settings.dtype not in (None, chosen.dtype):
        if not isinstance(chosen, BinaryFormat):
            holds = f"always {chosen.dtype}" if chosen.dtype else "text"
            raise UsageError(f"--format {chosen.name} is {holds}. Leave out --dtype.")
        if settings.dtype not in chosen.dtypes:
            raise UsageError(
                f"--format {chosen.name} has no {settings.dtype}. "
                f"Use one of: {', '.join(chosen.dtypes)}."
            )
    if settings.dictionary_name is not None:
        if not chosen.has_dictionary:
            raise UsageError("--dictionary-name is for --format fairseq. Leave it out.")
        _check_dictionary_name(settings.dictionary_name)
    if settings.pack_tail and not settings.pack:
        raise UsageError("--pack-tail is for packed rows. Pass --pack N, or leave it out.")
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


def _check_dictionary_name(name: object) -> None:
    if not isinstance(name, str) or not name.isprintable() or name[:1] in "." or "/" in name:
        raise UsageError(
            f"--dictionary-name {name!r}: it is written beside the data, as {DICTIONARY_NAME} is. "
            "Give a plain file name, such as dict.de.txt."
        )
    if name.lower().endswith((".bin", ".idx", MANIFEST_SUFFIX)):
        raise UsageError(
            f"--dictionary-name {name}: the output's other files end that way. End it in .txt."
        )
