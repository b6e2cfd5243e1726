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


def test_arrays_as_people_save_them(read, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.inputs.readers.json_array._BLOCK_SIZE", 100)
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


def test_past_the_limit_the_message_leads_to_json_lines(read, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.inputs.readers.json_array.LARGEST_ARRAY", 1000)
    data = json.dumps([{"text": "a"}] * 100).encode()
    write_files({"a.json": data, "b.json.gz": gzip.compress(data)})
    for name in ("a.json", "b.json.gz"):
        with pytest.raises(InputError, match=r"over 1\.0 kB.*JSON Lines.*jq"):
            read(name)
