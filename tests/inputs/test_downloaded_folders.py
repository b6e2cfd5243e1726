"""Folders as the Hub, `save_to_disk` and Spark leave them."""

import gzip
import json
from functools import partial
from pathlib import Path

import datasets
import pytest
from support import as_pipe, json_lines, write_files

from tokenize_corpus import InputError, encode

SIDE_FILES = {
    "d/README.md": b"About",
    "d/_SUCCESS": b"",
    "d/_temporary/0/part-0.jsonl": json_lines(["again"]),
    "d/dataset_infos.json": json_lines(["infos"]),
    "d/de/License.txt": b"Terms",
}
DATA = {"d/de/part-0.jsonl": json_lines(["eins"]), "d/license_plates.csv": b"text\nzwei"}


@pytest.fixture
def read(work, records_in):
    return partial(records_in, workers=1)


def test_side_files_are_left_out_and_named(read, model):
    write_files(SIDE_FILES | DATA)
    assert read("d") == read("d/**") == ["eins", "zwei"]
    [warning] = encode("d", "out.txt", model=model).warnings
    assert f"left out {', '.join(name[2:] for name in SIDE_FILES)}, as" in warning


def test_what_is_named_is_read(read):
    write_files(SIDE_FILES | DATA)
    assert read(["d/README.md", "d/_temporary", "d/de"]) == ["About", "again", "eins"]
    assert read("d/_*/*/*") == ["again"]


def test_plain_text_keeps_them_all(read):
    write_files(SIDE_FILES | DATA)
    assert {"About", "Terms", "zwei"} < set(read("d", input_format="text"))
    write_files({"d/main.py": b"pass"})
    assert read("d") == ["About", "again", "infos", "Terms", "eins", "zwei", "pass"]


def test_a_saved_dataset_is_read_in_its_order(read):
    texts = [f"Satz {number}" for number in range(12)]
    datasets.Dataset.from_dict({"text": texts}).save_to_disk("d", num_shards=3)
    datasets.load_from_disk("d").map(lambda row: {"text": "cached"})
    state = json.loads(Path("d/state.json").read_text())
    state["_data_files"].reverse()
    Path("d/state.json").write_text(json.dumps(state))
    assert len(list(Path("d").glob("*.arrow"))) == 4
    assert read("d") == list(datasets.load_from_disk("d")["text"]) != texts
    next(Path("d").glob("data-00001*")).unlink()
    with pytest.raises(InputError, match=r"state\.json lists d/data-00001"):
        read("d")


def test_several_splits_are_refused_by_name(read):
    splits = {name: datasets.Dataset.from_dict({"text": [name]}) for name in ("train", "test")}
    datasets.DatasetDict(splits).save_to_disk("d")
    with pytest.raises(InputError, match=r"several splits \(train, test\).*d/train"):
        read("d")
    assert read(["d/test", "d/train"]) == ["test", "train"]
    datasets.DatasetDict(train=splits["train"]).save_to_disk("one")
    assert read("one") == ["train"]


@pytest.mark.parametrize("suffix", ["txt", "csv", "json", "jsonl.zst", "parquet", "arrow"])
def test_a_git_lfs_pointer_is_refused(suffix, read):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
    Path(f"in.{suffix}").write_text(pointer)
    with pytest.raises(InputError, match=rf"in\.{suffix}.*Git LFS pointer.*git lfs pull"):
        read(f"in.{suffix}", on_error="skip")


def test_a_web_archive_is_refused(read):
    data = b"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: 4\r\n\r\nText\r\n\r\n"
    write_files({"a.warc": data, "b.warc.wet.gz": gzip.compress(data), "c.txt": b"WARC/1.0\nis it"})
    for name in ("a.warc", "b.warc.wet.gz", as_pipe(data)):
        with pytest.raises(InputError, match=r"WARC or WET.*JSON Lines"):
            read(name)
    assert read("c.txt") == ["WARC/1.0", "is it"]


def test_empty_files_do_not_bring_side_files_back(read):
    write_files({"d/README": b"About", "d/a.jsonl": b""})
    assert read("d") == []
    write_files({"d/b.jsonl": json_lines("b"), "d/done": b""})
    assert read("d") == ["b"]
