"""A .json that is one array gives its objects."""

import gzip
import json
from functools import partial
from pathlib import Path

import pytest
from support import BOM, as_pipe, json_lines, prose, write_files

from tokenize_corpus import InputError

TEXTS = ["Zürich", "", "two\nlines\r\n", '"],[{\\', "😀\u2028\0", *prose(3, 10)]
ITEMS = [{"score": float("nan"), "tags": [[1], {}], "text": text} for text in TEXTS]
INDENTED = json.dumps(ITEMS, indent=2, ensure_ascii=False)


@pytest.fixture
def read(work, records_in):
    return partial(records_in, workers=1, overwrite=True)


@pytest.mark.parametrize("read_size", [1, 37, 1 << 20])
def test_arrays_as_people_save_them(read_size, read, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.inputs.blocks._READ_SIZE", read_size)
    write_files(
        {
            "d/a.json": json.dumps(ITEMS).encode(),
            "d/b.JSON": BOM + f"\n{INDENTED}\n".replace("\n", "\r\n").encode(),
            "d/c.json.gz": gzip.compress(INDENTED.encode()),
            "d/empty.json": b" [ ]\n",
            "d/lines.json": json_lines(TEXTS),
            "wide.json": INDENTED.encode("utf-16"),
        }
    )
    assert read("d") == read("d", chunk_size=30) == TEXTS * 4
    assert read("wide.json", encoding="utf-16") == TEXTS
    assert read(as_pipe(INDENTED.encode()), input_format="json") == TEXTS


def test_a_bad_item_has_its_number(read):
    Path("in.json").write_bytes(b'[{"text": "a"},\n\n3, {"text": "Z\xfc"}, {"text": "b"}]')
    with pytest.raises(InputError, match=r"in\.json, item 2: the record is a number"):
        read("in.json")
    assert read("in.json", on_error="replace") == ["a", "", "Z\ufffd", "b"]


@pytest.mark.parametrize("rest", ["", ",", ",]", ' {"text": "b"}]', "] []", ', {"text": "b'])
def test_a_broken_array_stops_the_run(rest, read):
    Path("in.json").write_text('[\n{"text": "a"}' + rest)
    with pytest.raises(InputError, match=r"in\.json, line 2: not one JSON array"):
        read("in.json", on_error="skip")


def test_only_an_item_has_a_limit(read):
    Path("in.json").write_text(json.dumps([{"text": "a"}] * 500))
    assert read("in.json", max_record_size=20) == ["a"] * 500
    with pytest.raises(InputError, match="--max-record-size"):
        read("in.json", max_record_size=5)


def test_an_array_of_strings(read):
    Path("in.json").write_text(json.dumps(TEXTS, ensure_ascii=False))
    assert read("in.json") == read("in.json", text_field="meta.body") == TEXTS


@pytest.mark.parametrize("indent", [None, 2])
def test_records_inside_an_object_get_a_command_that_takes_them_out(indent, read):
    content = {"info": {"version": 1}, "data": [{"text": "a"}]}
    Path("in.json").write_text(json.dumps(content, indent=indent))
    with pytest.raises(InputError, match=r"""jq -c '\."data"\[\]'"""):
        read("in.json")


def test_a_format_that_is_given_is_obeyed(read):
    Path("in.json").write_bytes(b"[header\n" + json_lines("ab"))
    assert read("in.json", input_format="jsonl", on_error="skip") == ["a", "b"]
    Path("in.json").write_text(INDENTED)
    with pytest.raises(InputError, match=r"one JSON array.*--input-format json"):
        read("in.json", input_format="jsonl", on_error="skip")
