"""Checks that the options which shape an output go together."""

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.settings import OutputSettings
from tokenize_corpus.outputs.binary import BinaryFormat
from tokenize_corpus.outputs.parquet import ParquetFormat
from tokenize_corpus.outputs.table import FORMATS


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
