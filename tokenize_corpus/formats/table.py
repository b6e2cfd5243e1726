"""The table of output formats, and the choice among them."""

import re
from dataclasses import replace
from pathlib import Path

from tokenize_corpus.formats.base import Format, Role, TrainerFiles, role_of
from tokenize_corpus.formats.binary import BinaryFormat
from tokenize_corpus.formats.fairseq import FairseqFormat
from tokenize_corpus.formats.llmc import LlmcFormat
from tokenize_corpus.formats.megatron import MegatronFormat
from tokenize_corpus.formats.nanotron import NanotronFormat
from tokenize_corpus.formats.olmo import OlmoFormat
from tokenize_corpus.formats.parquet import ParquetFormat
from tokenize_corpus.formats.text import TextFormat
from tokenize_corpus.options.checks import OneOf
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.storage.manifest import Manifest
from tokenize_corpus.util.compression import split_compression
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import STANDARD_STREAM

FORMATS: dict[str, Format] = {
    entry.name: entry
    for entry in (
        TextFormat(name="pieces", holds_pieces=True),
        TextFormat(name="ids"),
        ParquetFormat(),
        MegatronFormat(),
        FairseqFormat(),
        BinaryFormat(),
        LlmcFormat(),
        NanotronFormat(),
        OlmoFormat(),
    )
}

_NOT_TEXT = re.compile(
    r"\.(arrow|csv|feather|h5|hdf5|idx|json|jsonl|ndjson|npz|pkl|pq|pt|safetensors|tar"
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
    return replace(chosen, compression=compression)


def _format_by_name(output: str, suffix: str) -> Format:
    if suffix == FORMATS["parquet"].shard_suffix:
        return FORMATS["parquet"]
    is_folder = output != STANDARD_STREAM and (output.endswith("/") or Path(output).is_dir())
    is_binary = any(suffix == entry.shard_suffix for entry in FORMATS.values())
    if is_folder or is_binary or _NOT_TEXT.fullmatch(suffix):
        raise UsageError(
            f"{output} does not look like a text file. "
            f"Say what to write with --format: {', '.join(FORMATS)}."
        )
    return FORMATS["pieces"]


def format_of(settings: OutputOptions) -> Format:
    """Return the format that the settings describe. Raise LookupError if there is no such one."""
    return FORMATS[settings.format].with_settings(settings)


def trainer_line(manifest: Manifest, folder: Path) -> str | None:
    """Return the line that opens a finished output in its trainer, ready to paste."""
    # No trainer opens a file that has no token.
    if not (shards := [shard for shard in manifest.files if shard.tokens]):
        return None
    role: Role
    if split := manifest.mix and manifest.mix.split:
        # Trainers know three splits. A mix's may have any names.
        role = "train" if split == "train" else "test" if split == "test" else "valid"
    else:
        # With --per-file, one output may have held-out files beside those to train on.
        roles = [role_of(shard.name) for shard in shards]
        role = "train" if "train" in roles else roles[0]
        shards = [shard for shard, own in zip(shards, roles, strict=True) if own == role]
    return format_of(manifest.settings).trainer_line(TrainerFiles(manifest, folder, shards, role))
