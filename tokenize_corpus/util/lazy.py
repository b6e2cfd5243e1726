"""NumPy and pyarrow, imported when they are first used. That takes longer than a small run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["np", "pa", "pq"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        vars(self)[attribute] = value = getattr(import_module(self._name), attribute)
        return value


if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq
else:
    np, pa, pq = map(_LazyModule, ("numpy", "pyarrow", "pyarrow.parquet"))
