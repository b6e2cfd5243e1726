"""OLMo-core's format: the ids, a bool for each if they are masked, and the documents' ranges.

Despite their suffix, the arrays have no header.
"""

import re
import zlib
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Self

from tokenize_corpus.formats.base import CreateSideFile, Reader, StoredShard, TrainerFiles, Writer
from tokenize_corpus.formats.binary import UNSIGNED, BinaryFormat, IndexedReader
from tokenize_corpus.formats.parquet import SEQUENCE_LENGTHS
from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.rows import Array, Rows, Tokens
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.util.lazy import np

_IDS, _MASK = "token_ids_part_", "labels_mask_part_"
# OLMo-core takes this type for a vocabulary that fits it. The engines make nothing so narrow.
_BYTE = "uint8"
_GZIP = 16 + zlib.MAX_WBITS


@dataclass(frozen=True, kw_only=True)
class OlmoFormat(BinaryFormat):
    name: str = "olmo"
    shard_suffix: str = ".npy"
    dtypes: tuple[str, ...] = UNSIGNED

    holds_mask = needs_vocabulary = True
    # The state of the ranges' compressor cannot be saved.
    appendable = is_streamable = writes_as_rendered = False

    def with_settings(self, settings: OutputOptions) -> Self:
        if settings.dtype == _BYTE:
            return replace(self, dtype=_BYTE, has_mask=settings.has_mask)
        return super().with_settings(settings)

    def typed(self, forced: str | None, id_count: int, size: int) -> Self:
        return super().typed(forced or (_BYTE if size <= 256 else None), id_count, size)

    def render(self, tokens: Tokens) -> Any:
        return tokens.rows("uint16" if self.dtype == _BYTE else self.dtype)

    def writer(self, file: OutputFile, create_side_file: CreateSideFile) -> Writer:
        mask = create_side_file("mask") if self.has_mask else None
        return _OlmoWriter(file, self.dtype, create_side_file("metadata"), mask)

    def reader(self, shard: StoredShard) -> Reader:
        return (_MaskedReader if self.has_mask else IndexedReader)(shard, self)

    def shard_names(self, stem: str, count: int) -> list[str]:
        digits = max(4, len(str(count - 1)))
        return [f"{_IDS}{number:0{digits}}.npy" for number in range(count)]

    def is_shard_like(self, name: str, stem: str) -> bool:
        return bool(re.fullmatch(rf"{_IDS}.*\.npy", name))

    def side_names(self, data_name: str, *, in_folder: bool) -> dict[str, str]:
        is_shard = in_folder and self.is_shard_like(data_name, "")
        return super().side_names(data_name, in_folder=in_folder) | {
            "metadata": f"{data_name.rpartition('.')[0]}.csv.gz",
            "mask": data_name.replace(_IDS, _MASK) if is_shard else f"{data_name}.mask",
        }

    def trainer_line(self, files: TrainerFiles) -> str:
        """`tokenizer` and `sequence_length` are those of the user's training script."""

        def listed(names: list[str], prefix: str) -> str:
            if len(names) > 1 and files.manifest.is_sharded:
                found = f"pathlib.Path({str(files.folder)!r}).glob('{prefix}*.npy')"
                return f"sorted(map(str, {found}))"
            return repr([str(files.folder / name) for name in names])

        paths = listed([shard.name for shard in files.shards], _IDS)
        common = f"dtype={self.dtype!r}, tokenizer=tokenizer, sequence_length=sequence_length"
        if not self.has_mask:
            return f"NumpyFSLDatasetConfig(paths={paths}, {common})"
        masks = listed([shard.mask.name for shard in files.shards if shard.mask], _MASK)
        # By default it ends a document at each EOS, which many templates put after every turn.
        return (
            f"NumpyPackedFSLDatasetConfig(paths={paths}, label_mask_paths={masks}, "
            f"use_array_if_local=False, generate_doc_lengths=True, {common})"
        )


class _OlmoWriter:
    def __init__(
        self, file: OutputFile, dtype: str, ranges: OutputFile, mask: OutputFile | None
    ) -> None:
        self._file = file
        self._dtype = dtype
        self._ranges = ranges
        self._mask = mask
        self._compressor = zlib.compressobj(1, wbits=_GZIP)
        self._tokens = 0

    def write(self, rows: Rows) -> None:
        self._file.write(rows.id_bytes(self._dtype))
        if self._mask:
            self._mask.write(rows.trained.tobytes())
        starts, lengths = rows.offsets[:-1], rows.lengths
        if (documents := rows.columns.get(SEQUENCE_LENGTHS)) is not None:
            # A packed row has several documents, and then padding, which is in none of them.
            lengths = documents.ids
            before = lengths.cumsum() - lengths
            starts = before + (starts - before[documents.offsets[:-1]]).repeat(documents.lengths)
        # OLMo-core refuses an empty document at the end of a file.
        starts, lengths = self._tokens + starts[lengths > 0], lengths[lengths > 0]
        lines = map("{},{}\n".format, starts.tolist(), (starts + lengths).tolist())
        self._ranges.write(self._compressor.compress("".join(lines).encode()))
        self._tokens += rows.tokens

    def finish(self) -> None:
        self._ranges.write(self._compressor.flush())


class _MaskedReader(IndexedReader):
    def read_rows(self, file: BinaryIO, bounds: Array) -> Rows:
        rows, (store, entry, _) = super().read_rows(file, bounds), self._shard
        assert entry.mask
        with store.open(entry.mask.name) as mask:
            mask.seek(int(bounds[0]))
            return rows.with_mask(np.frombuffer(mask.read(rows.tokens), bool, rows.tokens))
