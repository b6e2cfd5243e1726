"""llm.c's format: a header that counts the ids, and then the ids. modded-nanogpt reads it too."""

import struct

from tokenize_corpus.formats.base import Writer
from tokenize_corpus.formats.binary import BinaryFormat
from tokenize_corpus.rows import Rows
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.util.errors import OutputError

MOST_TOKENS = 2**31 - 1

_MAGIC_AND_VERSION = {"uint16": (20240520, 1), "uint32": (20240801, 7)}


class LlmcFormat(BinaryFormat):
    header_size = 256 * 4
    # The header is filled in last, which would break the checksum of any earlier checkpoint.
    appendable = False

    def writer(self, file: OutputFile) -> Writer:
        return _LlmcWriter(file, self)

    def check_tokens(self, count: int, label: str) -> None:
        if count > MOST_TOKENS:
            raise OutputError(
                f"a file of {label} would have over {MOST_TOKENS:,} tokens, which is more than "
                "llm.c's header can count. Write a folder of smaller shards."
            )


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
