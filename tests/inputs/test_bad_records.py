"""A bad record stops the run with its place, or is replaced or skipped and counted."""

import gzip
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import SpmOracle, ids_of, json_lines, only_message, run, snapshot, write_files

from tokenize_corpus import InputError, encode, verify

# The line, what is said of it, and what replaces it.
BAD_JSON = [
    (b'{"text": "cut', "invalid JSON", ""),
    (b'{"text": "a"} {"text": "b"}', "invalid JSON", ""),
    (b'{"body": "a", "meta": {"n": 1}}', r"no field 'text' \(found: body, meta\.n\)", ""),
    (b'{"text": null}', "is null", ""),
    (b'{"text": 3}', "is a number", ""),
    (b'{"text": ["a"]}', "is an array", ""),
    (b'"a"', "not an object", ""),
    (b'{"text": "a\\ud83d b"}', "lone surrogate", "a\ufffd b"),
    (b'{"text": "a\\udc00"}', "lone surrogate", "a\ufffd"),
    (b'{"text": "Z\xfcrich"}', "invalid UTF-8", "Z\ufffdrich"),
    (b'{"text": ' + b"[" * 100_000, "nested too deeply", ""),
]


@pytest.mark.parametrize(("line", "problem", "repaired"), BAD_JSON, ids=range(len(BAD_JSON)))
def test_a_bad_line_of_json(line, problem, repaired, work, records_in):
    Path("in.jsonl").write_bytes(json_lines("ab") + b"\n" + line + b"\n" + json_lines("c"))
    for chunk_size in (10, "1MB"):
        with pytest.raises(InputError, match=rf"in\.jsonl, line 4: .*{problem}.*--on-error"):
            records_in("in.jsonl", chunk_size=chunk_size)
    assert records_in("in.jsonl", on_error="replace") == ["a", "b", repaired, "c"]
    assert records_in("in.jsonl", on_error="skip") == ["a", "b", "c"]


@pytest.mark.parametrize("chunk_size", [1, 4, "1MB"])
@pytest.mark.parametrize("record", ["line", "paragraph", "file"])
def test_the_line_is_that_of_the_bad_byte(record, chunk_size, work, records_in):
    data = b"\na\n\n \n\nb\nc\n\nd\ne\xff\n"
    write_files({"in.txt": data, "in.gz": gzip.compress(data)})
    for name in ("in.txt", "in.gz"):
        with pytest.raises(InputError, match=f"{name}, line 10: invalid UTF-8"):
            records_in(name, record=record, chunk_size=chunk_size)


def test_invalid_utf8_is_replaced_as_python_does(engine, work, model):
    lines = [b"Z\xfcrich \xe2\x82 \xed\xa0\x80", b"gut", b"\xff\xfd", b"\xf0\x9f\x98"]
    Path("in.txt").write_bytes(b"\n".join(lines))
    options = {"model": model, "format": "ids", "engine": engine}
    assert encode("in.txt", "out.txt", on_error="replace", **options).bad_records == 3
    assert ids_of("out.txt") == [SpmOracle(model)(b.decode(errors="replace"))[0] for b in lines]


def test_bytes_that_another_encoding_lacks(work, records_in):
    Path("in.txt").write_bytes(b"\xfc\na\x81b\n")
    with pytest.raises(InputError, match="line 2: invalid cp1252"):
        records_in("in.txt", encoding="cp1252")
    assert records_in("in.txt", encoding="cp1252", on_error="replace") == ["ü", "a\ufffdb"]


def test_bad_rows_of_parquet(work, records_in):
    values = pa.array([b"a", b"b", b"c", None, b"d\xff"])
    pq.write_table(pa.table({"text": values, "n": range(5)}), "in.parquet", row_group_size=2)
    with pytest.raises(InputError, match=r"in\.parquet, row 4: the field 'text' is null"):
        records_in("in.parquet")
    assert records_in("in.parquet", on_error="replace") == ["a", "b", "c", "", "d\ufffd"]
    for field, cause in (("n", "is int64, not a string"), ("body", r"\(found: text, n\)")):
        with pytest.raises(InputError, match=cause):
            records_in("in.parquet", text_field=field, on_error="skip")


def test_the_summary_and_the_manifest_give_the_count_and_the_first_places(work, model):
    write_files({"a.txt": b"ok\n\xff\n", "b.jsonl": (json_lines("a") + b"{\n") * 30})
    options = ["--quiet", "--on-error", "skip", "--chunk-size", "70", "--model", model]
    said = run(*options, "a.txt", "b.jsonl", "out.txt").stderr.splitlines()
    places = [("a.txt", 2), *(("b.jsonl", line) for line in range(2, 20, 2))]
    assert said[0] == "warning: 31 bad records were skipped. The first:"
    assert [line.partition(":")[0] for line in said[1:]] == [f"  {n}, line {i}" for n, i in places]
    manifest = json.loads(Path("out.txt.manifest.json").read_text())
    assert (manifest["records"], manifest["bad_records"]) == (31, 31)
    assert [(bad["name"], bad["line"]) for bad in manifest["first_bad_records"]] == places
    assert [entry["bad_records"] for entry in manifest["inputs"]] == [1, 30]
    assert verify("out.txt", deep=True).records == 31


@pytest.mark.parametrize("on_error", ["stop", "replace", "skip"])
def test_no_row_has_the_text_field(on_error, work, model):
    Path("in.jsonl").write_text('{"content": "a", "url": "b"}\n' * 20)
    done = run("--model", model, "--on-error", on_error, "in.jsonl", "out.parquet", status=1)
    assert "(found: content, url)" in only_message(done.stderr)
    assert set(snapshot(work)) == {"in.jsonl"}


def test_one_input_with_no_text_among_others_gets_a_warning(work, model):
    write_files({"a.jsonl": json_lines("a"), "b.jsonl": b'{"content": "a"}'})
    result = encode("*.jsonl", "out.txt", model=model, on_error="skip")
    assert result.warnings == ("b.jsonl: none of its records has any text.",)
