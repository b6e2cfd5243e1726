"""The compressed formats, for reading and for writing."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from typing import Any, Protocol

from isal import igzip_lib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_BLOCK_SIZE = 1 << 20
_GZIP_WRAPPER = 16
_DAMAGE: tuple[Any, ...] = zlib.error, igzip_lib.IsalError, lzma.LZMAError, zstd.ZstdError, OSError


class DamagedArchiveError(Exception):
    pass


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes, /, max_length: int) -> bytes: ...


class _GzipDecompressor:
    """Inflates with ISA-L, which is three times as fast as zlib.

    ISA-L fails on a header that comes in several parts. So the input is held back until zlib has
    got past the header.
    """

    def __init__(self) -> None:
        self._inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
        self._scout = zlib.decompressobj(_GZIP_WRAPPER + zlib.MAX_WBITS)
        self._held: bytes | None = b""
        self.eof = False
        self.unused_data = b""

    def decompress(self, data: bytes, /, max_length: int) -> bytes:
        if self._held is not None:
            self._held += data
            if not (self._scout.decompress(data, 1) or self._scout.eof or self._held[_BLOCK_SIZE:]):
                return b""
            data, self._held = self._held, None
        block = self._inflater.decompress(data, max_length)
        self.eof, self.unused_data = self._inflater.eof, self._inflater.unused_data
        return block


def _zstd_decompressor() -> _Decompressor:
    # Some corpora are made with --long=31, which is over the default limit.
    window = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={window: window.bounds()[1]})


def _zstd_compress(data: bytes) -> bytes:
    return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})


@dataclass(frozen=True)
class Compression:
    name: str
    suffixes: tuple[str, ...]
    # This makes one member. Members back to back are a valid file in each of these formats.
    compress: Callable[[bytes], bytes] = field(compare=False)
    decompressor: Callable[[], _Decompressor]

    def decompress(self, packed: Iterable[bytes]) -> Iterator[bytes]:
        """Yield blocks of bounded size, which may be empty: at least one for each of `packed`.

        The libraries' own file classes will not do: they take a damaged later member for
        trailing junk, and end without a word.
        """
        member: _Decompressor | None = self.decompressor()
        for data in packed:
            while True:
                if member is None:
                    data = data.lstrip(b"\0")  # gzip and xz allow padding after a member.
                    if not data:
                        yield b""
                        break
                    member = self.decompressor()
                try:
                    block = member.decompress(data, _BLOCK_SIZE)
                except _DAMAGE as error:
                    raise DamagedArchiveError(f"it is damaged, or not {self.name}") from error
                yield block
                data = b""
                if member.eof:
                    data, member = member.unused_data, None
                elif len(block) < _BLOCK_SIZE:
                    break
        if member:
            raise DamagedArchiveError(f"the {self.name} data is truncated")

    def members(self, packed: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
        """Yield each member's stored size and whole content, for a file that this tool wrote."""
        member, parts, size = self.decompressor(), [], 0
        for data in packed:
            while data:
                parts.append(member.decompress(data, sys.maxsize))
                size += len(data) - len(member.unused_data)
                data = member.unused_data
                if member.eof:
                    yield size, b"".join(parts)
                    member, parts, size = self.decompressor(), [], 0


COMPRESSIONS = {
    entry.name: entry
    for entry in (
        Compression(
            "gzip",
            (".gz", ".gzip"),
            partial(gzip.compress, compresslevel=4, mtime=0),
            _GzipDecompressor,
        ),
        Compression("zstd", (".zst", ".zstd"), _zstd_compress, _zstd_decompressor),
        Compression("xz", (".xz",), partial(lzma.compress, preset=1), lzma.LZMADecompressor),
        Compression("bzip2", (".bz2",), bz2.compress, bz2.BZ2Decompressor),
    )
}


def split_compression(name: str) -> tuple[PurePath, Compression | None]:
    """Return the name without the suffix of its compression, and that compression."""
    path = PurePath(name)
    for entry in COMPRESSIONS.values():
        if path.suffix.lower() in entry.suffixes:
            return path.with_suffix(""), entry
    return path, None
