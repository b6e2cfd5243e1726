"""llm.c's format: a header that counts the ids, and then the ids. modded-nanogpt reads it too."""

import glob
import shlex
import struct
from dataclasses import dataclass

from tokenize_corpus.formats.base import CreateSideFile, TrainerFiles, Writer
from tokenize_corpus.formats.binary import NARROW, UNSIGNED, BinaryFormat
from tokenize_corpus.rows import Rows
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.util.errors import OutputError

MOST_TOKENS = 2**31 - 1

_MAGIC_AND_VERSION = {NARROW: (20240520, 1), "uint32": (20240801, 7)}
# train_gpt2 reads only uint16, and train_llama3.py only uint32.
_TRAINING_AND_HELD_OUT = {NARROW: ("-i", "-j"), "uint32": ("--input_bin", "--input_val_bin")}


@dataclass(frozen=True, kw_only=True)
class LlmcFormat(BinaryFormat):
    name: str = "llmc"
    dtypes: tuple[str, ...] = UNSIGNED

    header_size = 256 * 4
    # The header is filled in last, which would break the checksum of any earlier checkpoint.
    appendable = is_streamable = False

    def writer(self, file: OutputFile, create_side_file: CreateSideFile) -> Writer:
        return _LlmcWriter(file, self)

    def check_tokens(self, count: int, label: str) -> None:
        if count > MOST_TOKENS:
            raise OutputError(
                f"a file of {label} would have over {MOST_TOKENS:,} tokens, which is more than "
                "llm.c's header can count. Write a folder of smaller shards."
            )

    def trainer_line(self, files: TrainerFiles) -> str | None:
        """llm.c takes one pattern, and expands it itself. It must find just these files."""
        paths = files.paths
        name = "part-*.bin" if files.manifest.is_sharded else "*.bin"
        if len(paths) == 1 and not files.manifest.is_sharded:
            name = glob.escape(paths[0].name)
        if set(paths[0].parent.glob(name)) != set(paths):
            return None
        option = _TRAINING_AND_HELD_OUT[self.dtype][files.role != "train"]
        return shlex.join([option, f"{glob.escape(str(paths[0].parent))}/{name}"])


class _LlmcWriter:
    def __init__(self, file: OutputFile, output_format: LlmcFormat) -> None:
        self._file = file
        self._format = output_format
        self._tokens = 0
        file.write(bytes(output_format.header_size))

    def write(self, rows: Rows) -> None:
        self._tokens += rows.tokens
        self._format.check_tokens(self._tokens, self._file.label)
        self._file.write(rows.id_bytes(self._format.dtype))

    def finish(self) -> None:
        header = struct.pack("<3i", *_MAGIC_AND_VERSION[self._format.dtype], self._tokens)
        self._file.rewrite_start(header)
