"""Tables, Arrow and JSON arrays work wherever inputs do."""

import csv
import json
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import SpmOracle, prose, write_files

from tokenize_corpus import UsageError, compare, count, encode, train, verify

TEXTS = [text.replace(" die ", "\ndie ") for text in prose(5, 240)]
ROWS = [{"id": f"n{number}", "text": text} for number, text in enumerate(TEXTS)]


@pytest.fixture(autouse=True)
def folder(work, monkeypatch):
    """Writes the folder d, with a third of the rows in each format."""
    monkeypatch.setattr("tokenize_corpus.run.orders.CHECKPOINT_SECONDS", 0)
    write_files({"d/README.md": b"About\n", "d/c.json": json.dumps(ROWS[160:]).encode()})
    with Path("d/a.csv").open("w") as file:
        csv.writer(file).writerows([ROWS[0], *(row.values() for row in ROWS[:80])])
    table = pa.Table.from_pylist(ROWS[80:160])
    with pa.ipc.new_stream("d/b.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=25)


@pytest.fixture
def job(model):
    options = {"format": "parquet", "shard_size": 3000, "chunk_size": 700, "workers": 1}
    return partial(encode, model=model, **options)


def stop_at(share):
    def progress(seen):
        if seen.records >= share * len(TEXTS):
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("way", ["workers", "tasks", "stopped", "url"])
def test_every_way_gives_the_same_rows(way, job, model, work):
    inputs = f"file://{work}/d" if way == "url" else "d"
    job = partial(job, inputs, "out", keep_field="id", provenance=True)
    for task in range(2) if way == "tasks" else ():
        job(task=(task, 2))
    for share in (0.2, 0.5, 0.9) if way == "stopped" else ():
        with pytest.raises(KeyboardInterrupt):
            job(progress=stop_at(share))
    result = job(workers=2 if way == "workers" else 1)
    assert len(result.files) > 6 and bool(result.resumed_bytes) == (way in ("tasks", "stopped"))
    found = pq.read_table("out").to_pydict()
    assert found["input_ids"] == SpmOracle(model).processor.encode(TEXTS)
    assert found["id"] == [row["id"] for row in ROWS]
    lines = [2 + sum(1 + text.count("\n") for text in TEXTS[:row]) for row in range(80)]
    assert found["source_line"] == lines + [*range(1, 81)] * 2
    assert verify("out", deep=True, workers=1).records == 240


def test_the_other_commands(model):
    options = {"template": "{id} {text}", "workers": 1}
    right = [f"{row['id']} {row['text']}" for row in ROWS]
    tokens = sum(map(len, SpmOracle(model).processor.encode(right)))
    assert count("d", model=model, **options).tokenizers[0].tokens == tokens
    assert compare("d", model=model, **options).sides[0].tokens == tokens
    trained = train("d", "m", backend="hf", algorithm="wordlevel", vocab_size=50, **options)
    assert trained.tokenizers[0].languages[0].bytes_found == len("".join(right).encode())
    assert "(README.md)" in trained.warnings[0]


def test_another_way_to_read_is_another_job(job):
    with pytest.raises(KeyboardInterrupt):
        job("d/a.csv", "out", progress=stop_at(0.2))
    for change in ({"quoting": "none"}, {"template": "{id}"}, {"input_format": "text"}):
        with pytest.raises(UsageError, match="unfinished work from another job"):
            job("d/a.csv", "out", **change)


def test_per_file_names(job):
    assert [path.name for path in job("d", "out", per_file=True, format="ids").files] == [
        "a.txt",
        "b.txt",
        "c.txt",
    ]
    assert job("d/a.csv", "text", per_file=True, record="file").files[0].name == "a.csv.parquet"
