"""Kept fields and provenance, as pyarrow and datasets read them."""

import datetime
import gzip
import json
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import SpmOracle, as_pipe, prose, snapshot, write_files

from tokenize_corpus import InputError, encode


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def columns(path="out.parquet"):
    return pq.read_table(path).drop_columns("input_ids").to_pydict()


@pytest.fixture
def job(work, model):
    return partial(encode, output="out.parquet", model=model)


def test_fields_of_json_keep_their_values_and_types(job, tmp_path):
    import datasets

    data = lines(
        {"text": "a", "id": 2**53 + 1, "q": 1, "ok": True, "meta": {"url": "ü"}, "hash": 2**64 - 1},
        {"text": "b", "id": None, "q": 0.5, "meta": {"tags": [1]}, "hash": 5, "none": None},
    )
    fields = ["id", "q", "ok", "meta.url", "meta", "hash", "none", "later:int64"]
    result = job(as_pipe(data), input_format="jsonl", keep_field=fields)
    assert columns() == {
        "id": [2**53 + 1, None],
        "q": [1.0, 0.5],
        "ok": [True, None],
        "meta.url": ["ü", None],
        "meta": ['{"url": "ü"}', '{"tags": [1]}'],
        "hash": [str(2**64 - 1), "5"],
        "none": [None, None],
        "later": [None, None],
    }
    call = f"{result.trainer_line[:-1]}, cache_dir={str(tmp_path)!r})"
    assert eval(call, {"datasets": datasets})["train"][1]["q"] == 0.5


@pytest.mark.parametrize("output", ["a [b]/", "a [b].parquet", "test/"])
def test_datasets_opens_the_printed_call(output, right_ids, model, tmp_path):
    import datasets

    result = encode("in.txt", output, model=model, format="parquet", eos=True, shard_size="9kB")
    call = f"{result.trainer_line[:-1]}, cache_dir={str(tmp_path)!r})"
    assert list(eval(call, {"datasets": datasets})["train"]["input_ids"]) == right_ids


def test_rows_stay_with_their_fields_and_lines_past_all_that_is_skipped(job, model, engine):
    texts = prose(3, 1500, most_words=4)
    records = [{"n": n, "text": None if n % 11 == 5 else text} for n, text in enumerate(texts)]
    write_files(
        {
            "a.jsonl": lines(*records[:300]).replace(b"\n", b"\r\n\r\n"),
            "b.jsonl.gz": gzip.compress(lines(*records[300:600])),
        }
    )
    pq.write_table(pa.Table.from_pylist(records[600:]), "c.parquet", row_group_size=700)
    places = [("a.jsonl", 2 * n + 1) for n in range(300)]
    places += [
        (name, n + 1)
        for name, size in (("b.jsonl.gz", 300), ("c.parquet", 900))
        for n in range(size)
    ]
    oracle = SpmOracle(model)
    right = [
        {"input_ids": oracle(r["text"])[0], "n": r["n"], "source_file": name, "source_line": line}
        for r, (name, line) in zip(records, places, strict=True)
        if r["text"]
    ]
    job = partial(job, ["a.jsonl", "b.jsonl.gz", "c.parquet"], format="parquet", engine=engine)
    options = {"keep_field": "n", "provenance": True, "skip_empty": True, "on_error": "skip"}
    for size in (150, 10**6):
        job(output=str(size), chunk_size=size, shard_size="20kB", **options)
        assert pq.read_table(str(size)).to_pylist() == right
    assert snapshot("150") == snapshot(str(10**6))


def test_columns_of_parquet_keep_their_types(job):
    table = pa.table(
        {
            "text": ["a", "b"],
            "day": [datetime.date(2020, 5, 1), None],
            "small": pa.array([1, 2], pa.int8()),
            "meta": [{"url": "x", "tags": ["t"]}, None],
        }
    )
    pq.write_table(table.append_column("lang", pa.array(["de", "fr"]).dictionary_encode()), "in.pq")
    job("in.pq", keep_field=["text", "day", "small", "meta", "meta.url", "lang"])
    found = pq.read_table("out.parquet")
    assert found.select(table.column_names) == table
    assert (columns()["meta.url"], columns()["lang"]) == (["x", None], ["de", "fr"])


def test_provenance_of_text_and_of_nothing(job):
    write_files({"a.txt": b"one\ntwo\n\n\nthree\n", "empty.txt": b""})
    job(
        ["empty.txt", "a.txt"],
        output="o",
        format="parquet",
        per_file=True,
        record="paragraph",
        provenance=True,
    )
    assert columns("o/a.parquet") == {"source_file": ["a.txt"] * 2, "source_line": [1, 5]}
    assert columns("o/empty.parquet") == {"source_file": [], "source_line": []}


@pytest.mark.parametrize("late", ["007", 0.5, True, 2**70, [1]])
def test_a_value_that_does_not_fit_is_never_changed(late, job):
    Path("in.jsonl").write_bytes(lines(*[{"text": "a", "id": 1}] * 1200, {"text": "a", "id": late}))
    with pytest.raises(InputError, match=r"in.jsonl, line 1201: .*'id'.*int64.*id:string"):
        job("in.jsonl", keep_field="id")
    job("in.jsonl", keep_field="id:string")
    assert columns()["id"][-1] == (late if late == "007" else json.dumps(late))


def test_nor_is_one_from_another_parquet_file(job):
    for name, value in (("a", 1), ("b", "007")):
        pq.write_table(pa.table({"text": ["a"], "id": [value]}), f"{name}.pq")
    with pytest.raises(InputError, match=r"b\.pq, row 1: the field 'id' does not fit"):
        job("*.pq", keep_field="id")


def test_a_misspelt_field_and_bad_records(job):
    data = lines({"text": "a", "id": "x"}, {"text": "b", "id": "\ud800"}, {"id": "z"})
    Path("in.jsonl").write_bytes(data + b"{\n")
    with pytest.raises(InputError, match="none of the first 4 records has that field"):
        job("in.jsonl", keep_field="ID", on_error="replace")
    with pytest.raises(InputError, match="line 2: a kept field has a lone surrogate"):
        job("in.jsonl", keep_field="id")
    assert job("in.jsonl", keep_field="id", on_error="replace").bad_records == 3
    assert columns() == {"id": ["x", "\ufffd", "z", None]}
