"""Writes JSON Lines again as CSV and as Arrow: write_tables.py SOURCE STEM REPEATS."""

import csv
import json
import sys
from itertools import islice
from pathlib import Path

import pyarrow as pa

# `datasets` saves batches of this many rows.
BATCH_ROWS = 1000
SCHEMA = pa.schema({"id": pa.int64(), "text": pa.string(), "source": pa.string()})


def main(source: str, stem: str, repeats: str) -> None:
    with (
        Path(f"{stem}.csv").open("w", encoding="utf-8", newline="") as file,
        pa.ipc.new_stream(f"{stem}.arrow", SCHEMA) as arrow,
    ):
        table = csv.writer(file)
        table.writerow(SCHEMA.names)
        for _ in range(int(repeats)):
            with Path(source).open("rb") as lines:
                while records := list(map(json.loads, islice(lines, BATCH_ROWS))):
                    rows = [(r["id"], r["text"], r["meta"]["source"]) for r in records]
                    table.writerows(rows)
                    arrow.write_batch(pa.record_batch([*zip(*rows, strict=True)], schema=SCHEMA))


if __name__ == "__main__":
    main(*sys.argv[1:])
