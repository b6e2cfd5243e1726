"""Writes JSON Lines in the forms that large corpora come in, or only unpacks one of those.

usage: unpack.py write JSON_LINES FOLDER
       unpack.py LIBRARY FOLDER
"""

import importlib
import sys
from pathlib import Path
from typing import Any

FILES = 4
ROWS_IN_A_GROUP = 1000  # As in FineWeb.
ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_READ_SIZE = 1 << 18


def write(source: Path, folder: Path) -> None:
    import pyarrow as pa
    import pyarrow.json
    import pyarrow.parquet as pq
    from isal import igzip

    share = source.stat().st_size // FILES + 1
    for form in ("jsonl", "jsonl.zst", "jsonl.gz", "parquet"):
        (folder / form).mkdir(parents=True)
    with source.open("rb") as lines:
        for number in range(FILES):
            data = lines.read(share) + lines.readline()
            zstd: Any = importlib.import_module(ZSTD)
            for form, pack in {
                "jsonl": bytes,
                "jsonl.zst": zstd.compress,
                "jsonl.gz": igzip.compress,
            }.items():
                (folder / form / f"{number}.{form}").write_bytes(pack(data))
            whole = pyarrow.json.ReadOptions(block_size=len(data) + 1)
            table = pyarrow.json.read_json(pa.BufferReader(data), whole)
            pq.write_table(table, folder / "parquet" / f"{number}.parquet", ROWS_IN_A_GROUP)


def unpack(library: str, path: Path) -> None:
    module: Any = importlib.import_module(library)
    if library == "pyarrow.parquet":
        for _ in module.ParquetFile(path).iter_batches(
            ROWS_IN_A_GROUP, columns=["text"], use_threads=False
        ):
            pass
        return
    with module.open(path, "rb") as file:
        while file.read(_READ_SIZE):
            pass


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        for path in sorted(Path(sys.argv[2]).iterdir()):
            unpack(sys.argv[1], path)
