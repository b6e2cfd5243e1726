"""What every output format provides: rendering, writing, and reading back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from tokenize_corpus.core.compression import Compression
from tokenize_corpus.core.tokens import ID_WIDTHS, IdArrays, Tokens
from tokenize_corpus.outputs.indexes import Index
from tokenize_corpus.storage.files import OutputFile
from tokenize_corpus.storage.manifest import FileEntry

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Rows(NamedTuple):
    """One form for all formats: each row is a line without its end, or its ids' bytes."""

    rows: list[bytes]
    tokens: int


class StoredShard(NamedTuple):
    path: Path
    index_path: Path | None
    rows: int


class Writer(Protocol):
    def write(self, rendered: Any) -> None: ...

    def finish(self) -> None: ...


class Reader(ABC):
    """It holds no open file, so it can be forked and pickled."""

    @abstractmethod
    def blocks(self) -> Iterator[Rows]: ...

    @abstractmethod
    def lengths(self) -> Iterator["NDArray[Any]"]:
        """The number of tokens in each row."""

    @abstractmethod
    def rows_around(self, row: int) -> tuple[int, list[bytes]]:
        """Some neighbouring rows that include `row`, and the number of the first."""

    def prepare(self) -> None:  # noqa: B027 (most formats bring their own index)
        """Does now whatever long work the first `rows_around` would."""


class Format(ABC):
    name: str
    # None for a format that is always one file.
    shard_suffix: str | None = None
    # Whether a writer can go on with a file that was cut off between two writes.
    appendable = True
    compression: Compression | None = None
    # The type of its ids, unless it is text.
    dtype: str | None = None
    index: Index | None = None
    has_dictionary = False

    @abstractmethod
    def render(self, tokens: Tokens) -> Any:
        """Runs in a worker; the result goes to the writer, in the parent."""

    @abstractmethod
    def writer(self, file: OutputFile) -> Writer: ...

    @abstractmethod
    def reader(self, shard: StoredShard) -> Reader: ...

    def rows(self, rendered: Any) -> Rows:
        return rows_of_arrays(rendered, self.dtype or "int32")

    def shard_names(self, stem: str, count: int) -> list[str]:
        """`stem` is the name of their folder."""
        digits = max(5, len(str(count - 1)))  # Names of one width sort in input order.
        return [f"part-{number:0{digits}}{self.shard_suffix}" for number in range(count)]

    def is_shard_like(self, name: str, stem: str) -> bool:
        """Whether a reader of the folder would take that file in."""
        return name.endswith(str(self.shard_suffix)) and name[0] != "." and "/" not in name

    def named(
        self, entries: list[FileEntry], names: list[str], *, in_folder: bool
    ) -> list[FileEntry]:
        named: list[FileEntry] = [
            {"name": name} | entry for name, entry in zip(names, entries, strict=True)
        ]
        for entry in named if self.index else []:
            assert self.index
            index_name = self.index.name_beside(entry["name"], in_folder=in_folder)
            entry["index"] = {"name": index_name} | entry["index"]
        return named


def rows_of_arrays(arrays: IdArrays, dtype: str) -> Rows:
    width = ID_WIDTHS[dtype]
    ends = accumulate(memoryview(arrays.lengths).cast("i"), initial=0)
    rows = [arrays.ids[start * width : end * width] for start, end in pairwise(ends)]
    return Rows(rows, len(arrays.ids) // width)
