"""What shapes an output beyond its format's name: checked first, and settled by the tokenizer."""

from dataclasses import dataclass, replace

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.settings import PackTail
from tokenize_corpus.engines.loading import LoadedTokenizer
from tokenize_corpus.job.pipeline.columns import FurtherColumns, KeptField
from tokenize_corpus.job.pipeline.tally import Tally
from tokenize_corpus.outputs.base import Format
from tokenize_corpus.outputs.binary import BinaryFormat
from tokenize_corpus.outputs.packed_shards import PackedShardWriter
from tokenize_corpus.outputs.packing import LONGEST_ROW, Packing, document_start_fields
from tokenize_corpus.outputs.parquet import ParquetFormat
from tokenize_corpus.outputs.shards import ShardWriter
from tokenize_corpus.sources.options import ReadOptions
from tokenize_corpus.storage.destinations import Destination
from tokenize_corpus.storage.manifest import Manifest
from tokenize_corpus.tokenizer.fairseq_dictionary import dictionary_file, dictionary_pieces


@dataclass(frozen=True)
class OutputOptions:
    format: Format
    per_file: bool
    dtype: str | None
    pack: int | None
    pack_tail: PackTail
    kept_fields: tuple[KeptField, ...]
    provenance: bool

    def __post_init__(self) -> None:
        self._check_dtype()
        self._check_packing()
        if self.has_columns:
            option = "--keep-field" if self.kept_fields else "--provenance"
            if not isinstance(self.format, ParquetFormat):
                raise UsageError(f"{option} adds columns. Pass --format parquet, or leave it out.")
            if self.pack:
                raise UsageError(
                    f"{option} describes one record, and a packed row holds several. "
                    "Leave out that, or --pack."
                )

    @property
    def has_columns(self) -> bool:
        return bool(self.kept_fields) or self.provenance

    def _check_dtype(self) -> None:
        chosen = self.format
        if self.dtype in (None, chosen.dtype):
            return
        if not isinstance(chosen, BinaryFormat):
            holds = f"always {chosen.dtype}" if chosen.dtype else "text"
            raise UsageError(f"--format {chosen.name} is {holds}. Leave out --dtype.")
        if self.dtype not in chosen.dtypes:
            raise UsageError(
                f"--format {chosen.name} has no {self.dtype}. "
                f"Use one of: {', '.join(chosen.dtypes)}."
            )

    def _check_packing(self) -> None:
        if self.pack is None:
            if self.pack_tail != "keep":
                raise UsageError("--pack-tail is for packed rows. Pass --pack N, or leave it out.")
        elif type(self.pack) is not int or not 1 <= self.pack <= LONGEST_ROW:
            raise UsageError(f"--pack {self.pack}: give a whole number from 1 to {LONGEST_ROW:,}.")
        elif not self.format.dtype:
            raise UsageError(
                f"--pack is for trainers' formats, and {self.format.name} has a line for each "
                "record. Pass --format parquet, bin, megatron or fairseq."
            )


class SettledOutput:
    """Raises whatever the tokenizer rules out, before any work."""

    def __init__(self, options: OutputOptions, loaded: LoadedTokenizer, model: str) -> None:
        self.options = options
        self.format = options.format
        self.dictionary: bytes | None = None
        library = self._library = loaded.library
        if isinstance(self.format, BinaryFormat):
            id_count = size = library.id_count()
            if self.format.has_dictionary:
                pieces = dictionary_pieces(library, model)
                self.dictionary, size = dictionary_file(pieces), len(pieces)
            self.format = self.format.typed(options.dtype, id_count, size)
        self._pad_token = _pad_token(loaded) if options.pack_tail == "pad" else None
        pad_id = library.token_id(self._pad_token) if self._pad_token else None
        self._packing = Packing(options.pack, options.pack_tail, pad_id) if options.pack else None

    def settings(self) -> Manifest:
        chosen, options = self.format, self.options
        return {
            "format": chosen.name,
            "compression": chosen.compression and chosen.compression.name,
            "dtype": chosen.dtype,
            "per_file": options.per_file,
            "pack": options.pack,
            "pack_tail": options.pack and options.pack_tail,
            "pad_token": self._pad_token,
            "keep_fields": list(map(str, options.kept_fields)),
            "provenance": options.provenance,
        }

    def columns(self, reading: ReadOptions, tally: Tally) -> FurtherColumns | None:
        kept, provenance = self.options.kept_fields, self.options.provenance
        return (
            FurtherColumns(kept, provenance, reading, tally) if self.options.has_columns else None
        )

    def shard_writer(self, destination: Destination, columns: FurtherColumns | None) -> ShardWriter:
        chosen, keep_empty = self.format, self.options.per_file
        if isinstance(chosen, ParquetFormat) and (columns or self._packing):
            fields = columns.fields if columns else document_start_fields
            chosen = replace(chosen, further_fields=fields)
        if not self._packing:
            return ShardWriter(destination, chosen, keep_empty=keep_empty)
        unknown_id = self._library.unknown_id
        return PackedShardWriter(
            destination, chosen, self._packing, unknown_id, keep_empty=keep_empty
        )


def _pad_token(loaded: LoadedTokenizer) -> str:
    library, eos = loaded.library, loaded.framing.eos
    for token in (library.boundary_token("pad"), eos and eos.piece, library.boundary_token("eos")):
        if token and library.token_id(token) is not None:
            return token
    raise UsageError(
        "--pack-tail pad: this tokenizer has neither a padding token nor an EOS. "
        "Add one with --special-token '<pad>'."
    )
