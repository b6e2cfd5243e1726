"""What every output format provides: writing, reading back, and the hand-over to its trainer."""

import io
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NamedTuple, Protocol, Self, cast

from tokenize_corpus.options.output import OutputOptions
from tokenize_corpus.rows import Array, Rows, Tokens
from tokenize_corpus.storage.files import Checksum, OutputFile
from tokenize_corpus.storage.manifest import JobRecord, Manifest, ShardEntry
from tokenize_corpus.storage.stores import Store
from tokenize_corpus.util.compression import Compression

if TYPE_CHECKING:
    from tokenize_corpus.tokenizer.library import Library

# Each call gives the int32 lengths of a shard's rows anew, in blocks.
Lengths = Callable[[], Iterator[bytes]]
# Creates the side file of a shard that this field of `ShardEntry` is to list.
CreateSideFile = Callable[[str], OutputFile]
Role = Literal["train", "valid", "test"]

_HELD_OUT = re.compile(r"(?<![a-z])(?:(test)|val|valid|validation|dev)(?![a-z])")
# Readers skip a header, or Parquet's further columns. So many bytes are read for the checksum.
_LONGEST_GAP = 1 << 20


class StoredShard(NamedTuple):
    store: Store
    entry: ShardEntry
    # If there is one, it takes in the data file's bytes as far as they are read in order.
    checksum: Checksum | None = None

    def open(self, read_ahead: int = 0) -> BinaryIO:
        file = self.store.open(self.entry.name, read_ahead)
        return cast(BinaryIO, _SummedFile(file, self.checksum)) if self.checksum else file


class TrainerFiles(NamedTuple):
    """The files of a finished output that go to a trainer for one purpose."""

    manifest: Manifest
    folder: Path
    shards: list[ShardEntry]
    role: Role

    @property
    def paths(self) -> list[Path]:
        return [self.folder / shard.name for shard in self.shards]

    @property
    def is_split(self) -> bool:
        """Whether they are one of the splits of a mix."""
        return bool(self.manifest.mix and self.manifest.mix.split)


class CommitFiles(NamedTuple):
    # The content of each shard's `metadata` file, if those are made at the commit.
    metadata: Sequence[bytes] = ()
    # Files that a trainer made from earlier data of these names, and that would mislead it now.
    stale: Sequence[str] = ()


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


class Index(ABC):
    """The side file that says where each row lies in a file of bare ids."""

    # Whether the trainer reads it too, and not only this tool.
    is_required = True

    @abstractmethod
    def name_beside(self, data_name: str, *, in_folder: bool) -> str: ...

    @abstractmethod
    def content(self, lengths: Lengths, rows: int, dtype: str) -> Iterator[bytes]: ...

    @abstractmethod
    def bounds(self, file: BinaryIO, rows: int, wanted: range, dtype: str) -> Array:
        """Return where each wanted row starts, in tokens, and then where the last one ends."""

    @abstractmethod
    def row_count(self, size: int) -> int:
        """Return the number of rows in an index of `size` bytes."""


@dataclass(frozen=True, kw_only=True)
class Format(ABC):
    """A subclass says all that is known of one format. Its fields are what a job has chosen."""

    name: str
    # None for a format that is always one file.
    shard_suffix: str | None = None
    # The type of its ids, unless it is text. In the table, it is that of a large vocabulary.
    dtype: str | None = None
    # The types that `--dtype` may choose.
    dtypes: tuple[str, ...] = ()
    index: Index | None = None
    compression: Compression | None = None
    has_mask: bool = False

    # The largest vocabulary for which the trainer's own tools choose uint16.
    narrow_up_to = 0
    # Whether a trainer reads its ids as one stream, in which only a token can end a record.
    is_flat = False
    # Whether it spells each token as text. It then shows the raw library, and has no ids to mix.
    holds_pieces = False
    holds_mask = False
    holds_columns = False
    has_dictionary = False
    # Whether a mix must load the tokenizer to write it, even if the sources' ids are all narrow.
    needs_vocabulary = False
    # Whether one file, written from start to end, is all that its readers need.
    is_streamable = True
    # Whether a writer can go on with a file that was cut off between two writes.
    appendable = True
    # Whether a writer passes the rendered lines or ids to its file without reading them.
    writes_as_rendered = True
    # The libraries whose versions shape its bytes.
    writer_modules = cast(tuple[str, ...], ())

    def with_settings(self, settings: OutputOptions) -> Self:
        """Return the format as these settings shape it. Raise LookupError if they cannot."""
        if settings.dtype not in (None, self.dtype, *self.dtypes):
            raise LookupError(settings.dtype)
        return replace(self, dtype=settings.dtype or self.dtype, has_mask=settings.has_mask)

    def with_columns(self, fields: Callable[[], list[Any]], workers: int) -> Self:
        """Return the format that writes the columns whose Arrow `fields` are given, if it can."""
        return self

    def as_folder(self) -> Self:
        """Return the format that a mix writes to a folder."""
        return self

    def typed(self, forced: str | None, id_count: int, size: int) -> Self:
        """Choose the type of the ids, which lie below `id_count`. The trainer counts `size` ids."""
        return self

    def for_tokenizer(self, forced: str | None, library: "Library", model: str) -> Self:
        """Choose the type of this tokenizer's ids, unless `--dtype` has `forced` one."""
        return self.typed(forced, library.id_count(), library.id_count()) if self.dtypes else self

    def shared_files(self, record: JobRecord, library: "Library | None") -> dict[str, bytes]:
        """Return the files that describe the tokenizer. Outputs in one folder may share them."""
        return {}

    def render(self, tokens: Tokens) -> Any:
        """Turn a chunk's tokens into what the writer takes. This runs in a worker."""
        assert self.dtype
        return tokens.rows(self.dtype)

    def render_rows(self, rows: Rows) -> Any:
        """Do for rows of ids what `render` does for tokens."""
        return rows

    def rows_of(self, rendered: Any) -> Rows:
        """Return the rows that a reader would find, once `rendered` is written."""
        return cast(Rows, rendered)

    @abstractmethod
    def writer(self, file: OutputFile, create_side_file: CreateSideFile) -> Writer: ...

    @abstractmethod
    def reader(self, shard: StoredShard) -> Reader: ...

    def shard_names(self, stem: str, count: int) -> list[str]:
        """Name `count` shards in the folder that is called `stem`."""
        digits = max(5, len(str(count - 1)))  # Names of one width sort in input order.
        return [f"part-{number:0{digits}}{self.shard_suffix}" for number in range(count)]

    def is_shard_like(self, name: str, stem: str) -> bool:
        """Say whether a reader of the folder would take that file for a shard."""
        return name.endswith(str(self.shard_suffix)) and name[0] != "." and "/" not in name

    def side_names(self, data_name: str, *, in_folder: bool) -> dict[str, str]:
        """Name the files that may lie beside a data file, by their fields of `ShardEntry`."""
        names = {"origins": private_name(data_name, ".origins", in_folder=in_folder)}
        if self.index:
            names["index"] = self.index.name_beside(data_name, in_folder=in_folder)
        return names

    def check_folder(self, store: Store, data_names: Sequence[str]) -> None:  # noqa: B027
        """Raise UsageError if the trainer would misread the folder once it holds these files.

        Shards have no names yet, so for them `data_names` is empty.
        """

    def check_tokens(self, count: int, label: str) -> None:  # noqa: B027 (most have no limit)
        """Raise OutputError if one file cannot hold so many tokens."""

    def at_commit(self, manifest: Manifest, store: Store) -> CommitFiles:
        """Say what else the commit has to do. The files of `manifest` have their final names."""
        return CommitFiles()

    def trainer_line(self, files: TrainerFiles) -> str | None:
        """Return the line that opens these files in the format's trainer, ready to paste."""
        return None


def role_of(name: str) -> Role:
    """Say what the words in a file's name mean it for."""
    match = _HELD_OUT.search(name.lower())
    return "train" if not match else "test" if match[1] else "valid"


def private_name(data_name: str, suffix: str, *, in_folder: bool) -> str:
    """Name a side file that only this tool reads. In a folder it is hidden from other readers."""
    path = PurePath(data_name + suffix)
    return str(path.with_name(f".{path.name}") if in_folder else path)


class _SummedFile(io.RawIOBase):
    """Works out a file's checksum while it is read in order, so that it is not read twice."""

    def __init__(self, file: BinaryIO, checksum: Checksum) -> None:
        self._file = file
        self._checksum = checksum

    def close(self) -> None:
        self._file.close()
        super().close()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        return self._summed(lambda: self._file.read(size))

    def readline(self, size: int | None = -1) -> bytes:
        return self._summed(lambda: self._file.readline(-1 if size is None else size))

    def _summed(self, read: Callable[[], bytes]) -> bytes:
        start, checksum = self._file.tell(), self._checksum
        if 0 < start - checksum.size <= _LONGEST_GAP:
            checksum.read_from(self._file, start)
        data = read()
        if start <= checksum.size:
            checksum.add(data[checksum.size - start :])
        return data
