"""Any output as a sequence of id arrays."""

import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from tokenize_corpus.commands.stored_tokens import StoredTokens
from tokenize_corpus.options.base import method_takes
from tokenize_corpus.options.tokenizer import FinishedOutputOptions

if TYPE_CHECKING:
    from numpy.typing import NDArray


class TokenDataset(Sequence["NDArray[Any]"]):
    """The rows of a finished output, each as a new int64 array.

    It keeps no file open, so a PyTorch `DataLoader` can fork or pickle it. Only an output of
    pieces needs its tokenizer; `model` says where that is, if it has moved.
    """

    @method_takes(FinishedOutputOptions)
    def __init__(self, options: FinishedOutputOptions) -> None:
        self._stored = StoredTokens(options.output, options.model)
        self._stored.prepare()

    def __len__(self) -> int:
        return len(self._stored)

    @overload
    def __getitem__(self, index: SupportsIndex) -> "NDArray[Any]": ...

    @overload
    def __getitem__(self, index: slice) -> list["NDArray[Any]"]: ...

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        number = operator.index(index)
        if not -len(self) <= number < len(self):
            raise IndexError(f"there is no row {number:,} among {len(self):,}")
        return self._stored.ids(self._stored.row(number % len(self)))

    def __iter__(self) -> Iterator["NDArray[Any]"]:
        return map(self._stored.ids, self._stored.rows())
