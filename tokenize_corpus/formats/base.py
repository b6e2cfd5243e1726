"""What every output format provides: rendering, writing, and reading back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple, Protocol, cast

from tokenize_corpus.formats.indexes import Index
from tokenize_corpus.formats.summed_file import SummedFile
from tokenize_corpus.rows import Array, Rows, Tokens
from tokenize_corpus.storage.files import Checksum, OutputFile
from tokenize_corpus.storage.manifest import ShardEntry
from tokenize_corpus.storage.stores import Store
from tokenize_corpus.util.compression import Compression


class StoredShard(NamedTuple):
    store: Store
    entry: ShardEntry
    # If there is one, it takes in the data file's bytes as far as they are read in order.
    checksum: Checksum | None = None

    def open(self, read_ahead: int = 0) -> BinaryIO:
        file = self.store.open(self.entry.name, read_ahead)
        return cast(BinaryIO, SummedFile(file, self.checksum)) if self.checksum else file


class Writer(Protocol):
    def write(self, rendered: Any, /) -> None: ...

    def finish(self) -> None: ...


class Reader(ABC):
    """Reads one shard back. It holds no open file, so it can be forked and pickled."""

    def __init__(self, shard: StoredShard) -> None:
        self._shard = shard

    @abstractmethod
    def rows(self, wanted: range) -> Iterator[Rows]:
        """Yield these rows in batches, with their mask if they have one."""

    def all_rows(self) -> Iterator[Rows]:
        """Yield every row, with any further columns too."""
        return self.rows(range(self._shard.entry.records))

    def lengths(self, wanted: range) -> Iterator[Array]:
        """Yield the number of tokens in each of these rows, in batches."""
        return (rows.lengths for rows in self.rows(wanted))

    def rows_around(self, row: int) -> tuple[int, Rows]:
        """Return a batch that holds `row`, after the number of its first row."""
        (rows,) = self.rows(range(row, row + 1))
        return row, rows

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

    def render(self, tokens: Tokens) -> Any:
        """Turn a chunk's tokens into what the writer takes. This runs in a worker.

        Every writer takes `Rows`. That of text also takes finished lines, which is faster.
        """
        assert self.dtype
        return tokens.rows(self.dtype)

    @abstractmethod
    def writer(self, file: OutputFile) -> Writer: ...

    @abstractmethod
    def reader(self, shard: StoredShard) -> Reader: ...

    def rows_of(self, rendered: Any) -> Rows:
        """Return the rows that a reader would find, once `rendered` is written."""
        return cast(Rows, rendered)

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
