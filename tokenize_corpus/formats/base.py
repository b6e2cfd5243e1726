"""What every output format provides: rendering, writing, and reading back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Protocol, cast

from tokenize_corpus.formats.indexes import Index
from tokenize_corpus.formats.summed_file import SummedFile
from tokenize_corpus.rows import ID_WIDTHS, IdArrays, Tokens
from tokenize_corpus.storage.files import Checksum, OutputFile
from tokenize_corpus.storage.manifest import ShardEntry
from tokenize_corpus.storage.stores import Store
from tokenize_corpus.util.compression import Compression

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Rows(NamedTuple):
    """Rows in one form for all formats: a line without its end, or the bytes of its ids."""

    rows: list[bytes]
    tokens: int


class Block(NamedTuple):
    """Rows as numpy arrays: all ids back to back, and the number of ids in each row."""

    ids: "NDArray[Any]"
    lengths: "NDArray[Any]"

    def part(self, start: int, stop: int) -> "Block":
        """Return the rows from `start` up to `stop`, without copying them."""
        first, lengths = int(self.lengths[:start].sum()), self.lengths[start:stop]
        return Block(self.ids[first : first + int(lengths.sum())], lengths)


class StoredShard(NamedTuple):
    store: Store
    entry: ShardEntry
    # If there is one, it takes in the data file's bytes as far as they are read in order.
    checksum: Checksum | None = None

    def open(self, read_ahead: int = 0) -> BinaryIO:
        file = self.store.open(self.entry.name, read_ahead)
        return cast(BinaryIO, SummedFile(file, self.checksum)) if self.checksum else file


class Writer(Protocol):
    def write(self, rendered: Any) -> None: ...

    def finish(self) -> None: ...


class Reader(ABC):
    """Reads one shard back. It holds no open file, so it can be forked and pickled."""

    @abstractmethod
    def blocks(self) -> Iterator[Rows]: ...

    @abstractmethod
    def arrays(self, rows: range) -> Iterator[Block]:
        """Yield these rows, with no Python object for each. The format must hold ids."""

    @abstractmethod
    def lengths(self, rows: range) -> Iterator["NDArray[Any]"]:
        """Yield the number of tokens in each of these rows, in blocks."""

    @abstractmethod
    def rows_around(self, row: int) -> tuple[int, list[bytes]]:
        """Return the number of some row, and the rows from that one to `row` or beyond."""

    @abstractmethod
    def row_count(self) -> int:
        """Return the number of rows that the files themselves tell, whatever the manifest says."""


class Format(ABC):
    name: str
    # None for a format that is always one file.
    shard_suffix: str | None = None
    # Whether a writer can go on with a file that was cut off between two writes.
    appendable = True
    # Whether a writer passes the rendered lines or ids to its file without reading them.
    writes_as_rendered = True
    compression: Compression | None = None
    # The type of its ids, unless it is text.
    dtype: str | None = None
    index: Index | None = None
    # Whether a trainer reads its ids as one stream, in which only a token can end a record.
    is_flat = False
    has_dictionary = False
    # The libraries whose versions shape its bytes.
    writer_modules: tuple[str, ...] = ()

    @property
    def is_streamable(self) -> bool:
        """Whether one file, written from start to end, is all that its readers need."""
        return True

    @abstractmethod
    def render(self, tokens: Tokens) -> Any:
        """Turn a chunk's tokens into what the writer takes. This runs in a worker."""

    def render_block(self, block: Block) -> Any:
        """Turn rows of ids into what the writer takes."""
        ids, lengths = block.ids.astype(self.dtype, copy=False), block.lengths.astype("int32")
        return IdArrays(ids.tobytes(), lengths.tobytes())

    @abstractmethod
    def writer(self, file: OutputFile) -> Writer: ...

    @abstractmethod
    def reader(self, shard: StoredShard) -> Reader: ...

    def rows(self, rendered: Any) -> Rows:
        return rows_of_arrays(rendered, self.dtype or "int32")

    def check_tokens(self, count: int, label: str) -> None:  # noqa: B027 (most have no limit)
        """Raise OutputError if one file cannot hold so many tokens."""

    def metadata_name(self, data_name: str) -> str | None:
        """Return the name of the file that describes a shard to its trainer, if there is one."""
        return None

    def metadata(self, shard: ShardEntry, tokenizer_name: str) -> bytes | None:
        return None

    def shard_names(self, stem: str, count: int) -> list[str]:
        """Name `count` shards in the folder that is called `stem`."""
        digits = max(5, len(str(count - 1)))  # Names of one width sort in input order.
        return [f"part-{number:0{digits}}{self.shard_suffix}" for number in range(count)]

    def is_shard_like(self, name: str, stem: str) -> bool:
        """Say whether a reader of the folder would take that file for a shard."""
        return name.endswith(str(self.shard_suffix)) and name[0] != "." and "/" not in name


def rows_of_arrays(arrays: IdArrays, dtype: str) -> Rows:
    width = ID_WIDTHS[dtype]
    ends = accumulate(memoryview(arrays.lengths).cast("i"), initial=0)
    rows = [arrays.ids[start * width : end * width] for start, end in pairwise(ends)]
    return Rows(rows, len(arrays.ids) // width)
