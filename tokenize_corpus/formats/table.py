"""The table of output formats, and the choice among them."""

import re
from dataclasses import replace
from pathlib import Path

from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.binary import NARROW_IDS, BinaryFormat, FairseqFormat
from tokenize_corpus.formats.indexes import RowEnds, TrainerIndex
from tokenize_corpus.formats.llmc import LlmcFormat
from tokenize_corpus.formats.nanotron import DocumentEnds, NanotronFormat
from tokenize_corpus.formats.parquet import ParquetFormat
from tokenize_corpus.formats.text import TextFormat
from tokenize_corpus.options.checks import OneOf
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.util.compression import COMPRESSIONS, split_compression
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import STANDARD_STREAM

_TRAINERS_NARROW_UP_TO = 65_499
_UNSIGNED = ("uint16", "uint32")

FORMATS: dict[str, Format] = {
    entry.name: entry
    for entry in (
        TextFormat("pieces"),
        TextFormat("ids"),
        ParquetFormat(),
        BinaryFormat(
            name="megatron",
            dtype="int32",
            narrow_up_to=_TRAINERS_NARROW_UP_TO,
            index=TrainerIndex(has_documents=True),
            dtypes=("uint16", "int32", "int64"),
        ),
        FairseqFormat(
            name="fairseq",
            dtype="uint32",
            narrow_up_to=_TRAINERS_NARROW_UP_TO,
            index=TrainerIndex(has_documents=False),
        ),
        BinaryFormat(name="bin", dtype="uint32", narrow_up_to=NARROW_IDS, index=RowEnds()),
        LlmcFormat(
            name="llmc", dtype="uint32", narrow_up_to=NARROW_IDS, index=RowEnds(), dtypes=_UNSIGNED
        ),
        NanotronFormat(
            name="nanotron",
            dtype="uint32",
            narrow_up_to=NARROW_IDS,
            index=DocumentEnds(),
            dtypes=_UNSIGNED,
        ),
    )
}

_NOT_TEXT = re.compile(
    r"\.(arrow|bin|csv|feather|h5|hdf5|idx|json|jsonl|ndjson|npy|npz|pkl|pq|pt|safetensors|tar"
    r"|tfrecord|tsv|zip)"
)


def choose_format(name: str | None, output: str, *, per_file: bool) -> Format:
    if name:
        OneOf(FORMATS)("--format", name)
    if per_file:
        return FORMATS[name or "pieces"]
    bare, compression = split_compression(output)
    chosen = FORMATS[name] if name else _format_by_name(output, bare.suffix.lower())
    if compression and chosen.shard_suffix:
        raise UsageError(
            f"{output}: only text is compressed as a whole, and {chosen.name} is not. "
            "Choose another name."
        )
    return TextFormat(chosen.name, compression) if compression else chosen


def format_of(settings: OutputOptions) -> Format:
    """Return the format that the settings describe. Raise LookupError if there is no such one."""
    plain = FORMATS[settings.format]
    if isinstance(plain, BinaryFormat) and settings.dtype:
        return replace(plain, dtype={name: name for name in plain.dtypes}[settings.dtype])
    if settings.compression:
        return TextFormat(plain.name, COMPRESSIONS[settings.compression])
    return plain


def _format_by_name(output: str, suffix: str) -> Format:
    if suffix == ParquetFormat.shard_suffix:
        return FORMATS["parquet"]
    is_folder = output != STANDARD_STREAM and (output.endswith("/") or Path(output).is_dir())
    if is_folder or _NOT_TEXT.fullmatch(suffix):
        raise UsageError(
            f"{output} does not look like a text file. "
            f"Say what to write with --format: {', '.join(FORMATS)}."
        )
    return FORMATS["pieces"]
