"""Rows of one length, as numpy and pyarrow read them."""

import json
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import SpmOracle, run, snapshot, wide_tokenizer

from tokenize_corpus import encode, verify

EOS = 2


def packed(records, size, tail, pad=EOS):
    flat = [number for ids in records for number in ids]
    rows = [flat[start : start + size] for start in range(0, len(flat), size)]
    if rows and len(rows[-1]) < size and tail != "keep":
        rows[-1:] = [] if tail == "drop" else [rows[-1] + [pad] * (size - len(rows[-1]))]
    return rows


@pytest.mark.parametrize(
    ("size", "tail"), [(1, "pad"), (37, "keep"), (37, "drop"), (1500, "pad"), (1500, "drop")]
)
def test_each_shard_is_its_records_joined_and_cut(size, tail, corpus, model):
    job = partial(encode, "in.txt", model=model, eos=True, shard_size="5kB", workers=1)
    plain = job("plain", format="parquet")
    shards = [pq.read_table(path)["input_ids"].to_pylist() for path in plain.files]
    right = [rows for records in shards if (rows := packed(records, size, tail))]
    job = partial(job, pack=size, pack_tail=tail, chunk_size=700, workers=1 + (size == 37))
    tables = [pq.read_table(path) for path in job("tables", format="parquet").files]
    assert [table["input_ids"].to_pylist() for table in tables] == right
    result = job("flat", format="bin")
    found = [np.memmap(path, np.uint16, "r").tolist() for path in result.files]
    assert found == [[number for row in rows for number in row] for rows in right]
    rests = [rest for records in shards if (rest := sum(map(len, records)) % size)]
    assert (result.records, result.tokens) == (plain.records, plain.tokens)
    assert result.packing == {
        "rows": sum(map(len, right)),
        "short_rows": len(rests),
        "padding_tokens": sum(size - rest for rest in rests) if tail == "pad" else 0,
        "dropped_tokens": sum(rests) if tail == "drop" else 0,
    }
    verify("flat", deep=True, workers=1)
    verify("tables", deep=True, workers=1)


def test_a_row_says_where_its_documents_start(corpus, model, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.formats.parquet._ROW_GROUP_WEIGHT", 3000)
    records = [SpmOracle(model)(line)[0] for line in corpus]
    assert [] in records
    for chunk_size in (100, "1MB"):
        encode(
            "in.txt",
            f"{chunk_size}.parquet",
            model=model,
            pack=50,
            no_eos=True,
            chunk_size=chunk_size,
        )
    assert Path("100.parquet").read_bytes() == Path("1MB.parquet").read_bytes()
    rows = pq.read_table("100.parquet")["document_starts"].to_pylist()
    starts = list(accumulate(map(len, filter(None, records)), initial=0))[:-1]
    assert [n * 50 + start for n, row in enumerate(rows) for start in row] == starts
    assert [] in rows


def test_the_padding_token(work, model, refused):
    job = partial(encode, "in.txt", "out.bin", format="bin", pack=4, pack_tail="pad", no_eos=True)
    Path("in.txt").write_text("a\n")
    for options, pad in (({}, EOS), ({"id_layout": "xlmr"}, 1), ({"backend": "hf"}, 1)):
        job(model=model, **options)
        assert np.fromfile("out.bin", np.uint16)[-1] == pad
    bare = wide_tokenizer("bare.json", {"w0": 0, "a": 1})
    refused(job, "neither a padding token nor an EOS", model=bare)
    result = job(model=bare, special_token="<pad>")
    assert eval(result.trainer_line, {"numpy": np}).tolist() == [[1, 2, 2, 2]]


def test_what_is_dropped_is_said(right_ids, model):
    arguments = ["--model", model, "--eos", "--pack", 10**6, "--pack-tail", "drop", "in.txt"]
    said = run(*arguments, "out.parquet").stderr
    assert f"1 short last row dropped, with {sum(map(len, right_ids)):,} tokens" in said
    assert "warning: no shard had the tokens for a whole row" in said
    assert pq.read_table("out.parquet").column_names == ["input_ids", "document_starts"]
    assert json.loads(snapshot(".")["out.parquet.manifest.json"])["packing"]["rows"] == 0
