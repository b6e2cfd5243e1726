"""Folders as the Hub, `save_to_disk` and Spark leave them."""

import gzip
import json
import re
import shlex
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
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
def read(work, texts_in):
    return texts_in


def test_side_files_are_left_out_and_named(read, model):
    write_files(SIDE_FILES | DATA)
    assert read("d") == read("d/**") == ["eins", "zwei"]
    [warning] = encode("d", "out.txt", model=model).warnings
    assert f"5 files as not part of the data ({', '.join(n[2:] for n in SIDE_FILES)})" in warning


def test_what_is_named_is_read(read):
    write_files(SIDE_FILES | DATA)
    assert read(["d/README.md", "d/_temporary", "d/de"]) == ["About", "again", "eins"]
    assert read("d/_*/*/*") == ["again"]


def write_layout(names):
    """Write each file with its own name as its one text. Return those not marked with a minus."""
    for name in names.replace(" -", " ").split():
        (path := Path("d", name)).parent.mkdir(parents=True, exist_ok=True)
        data = json_lines([name]) if ".json" in name else name.encode()
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        if name.endswith(".parquet"):
            pq.write_table(pa.table({"text": [name]}), path)
    return sorted(name for name in names.split() if name[0] != "-")


@pytest.mark.parametrize(
    "names",
    [
        "a.txt license_plates.txt readme_corpus.txt -README.md -LICENSE -README_de.txt -Thumbs.db",
        "_other.jsonl README.jsonl -MD5SUMS -load.py -a.jsonl.sha256 -_common_metadata",
        "data/CC-MAIN-2013-20/000_00000.parquet -README.md -tasks.py -logo.png -results.csv",
        "data/go/train-00000-of-00002.parquet data/c/train-0.parquet -README.md -licenses.json",
        "en/c4-train.00000-of-01024.json.gz dev-to/train.json.gz -c4.py",
        "europarl.cs-en.cs europarl.cs-en.en newstest2014.pl x.en-ts.ts -wmt_utils.py",
        "de.txt.gz rm.txt.gz -md5sum.txt -download.sh",
        "a.py train.py test.py load.py notes.md -LICENSE-MIT -__pycache__/a.pyc",
        " ".join(f"page{n}.txt" for n in range(60)) + " Night_train.txt Turing_test.txt",
        "web.jsonl news.de books.text -requirements.txt",
        "data/dev_Latn/train/0.parquet data/val_Latn/train/0.parquet data/hin_Deva/train/0.parquet",
    ],
    ids=range(11),
)
def test_only_the_data_of_a_folder_is_read(names, read):
    data = write_layout(names)
    assert sorted(read("d")) == data


def test_metadata_is_left_out_unless_it_has_text(read):
    write_layout("de/a.jsonl index.json")
    write_files({"d/de/metadata.json": b'{\n"rows": 1}', "d/stats.json": b'{"tokens": 2}'})
    assert read("d") == ["de/a.jsonl", "index.json"]


def test_a_table_with_text_is_data_wherever_it_lies(read):
    write_layout("data/a.jsonl -README.md")
    write_files({"d/more.csv": b"id;Text\n1;more", "d/languages.json": b'{\n"C": ["text"]}'})
    assert read("d") == ["data/a.jsonl", "more"]


@pytest.mark.parametrize(
    "names",
    [
        "data/train-0.parquet data/train-1.parquet -data/test-0.parquet",
        "en/c4-train.0.json.gz de/c4-train.0.json.gz -en/c4-validation.0.json.gz",
        "de/train/a.txt fr/train/b.txt -de/dev/a.txt",
        "split=train/a.txt -split=test/a.txt",
        "pretrain-train.txt -pretrain-valid.txt",
        "Train1.txt -Test1.txt",
        "c4-de.tfrecord-0-of-2.json.gz c4-de.tfrecord-1-of-2.json.gz "
        "-c4-de-validation.tfrecord-0-of-1.json.gz",
        "training/europarl-v7.de-en.de -dev/newstest2013.de",
        " ".join(f"web-{n}.jsonl" for n in range(50)) + " -web-valid.jsonl -web-test.jsonl",
        "data/train/pretrain_0.jsonl -data/test/pretrain_0.jsonl",
        "pretrain/de/train.jsonl -pretrain/de/test.jsonl pretrain/en/train-0.jsonl "
        "-pretrain/en/test-0.jsonl",
        "training/train.jsonl -training/test.jsonl",
        "dev/train.txt -dev/valid.txt",
        "shard_000.jsonl shard_001.jsonl -val.jsonl",
        "shard_0.jsonl shard_1.jsonl -shard_0_val.jsonl",
        "owt_00.txt owt_01.txt -owt_valid.txt",
    ],
    ids=range(16),
)
def test_several_splits_are_refused_with_a_glob_for_one(names, read, model):
    train = write_layout(names)
    with pytest.raises(InputError, match="several splits") as refusal:
        read("d")
    one, every = re.search(r"as in (.+), or all with (\S+)\.$", str(refusal.value)).groups()
    assert sorted(read(shlex.split(one))) == train
    assert len(read(shlex.split(every))) == len(names.split())
    assert encode("d", "each", model=model, per_file=True, workers=1).records == len(names.split())


def test_no_glob_is_suggested_that_would_miss_a_file(read):
    write_layout(" ".join(f"{name}.jsonl" for name in "abcde") + " -test.jsonl")
    with pytest.raises(InputError, match="Name the one to read, or all with"):
        read("d")


def test_a_file_beside_its_compressed_copy_is_never_read_twice(read):
    write_files({"d/a.txt": b"a", "d/a.txt.gz": gzip.compress(b"a")})
    for named in ("d", "d/*"):
        with pytest.raises(InputError, match=r"both d/a\.txt and d/a\.txt\.gz"):
            read(named)
    write_files({"d/b": b"b", "d/b.gz": gzip.compress(b"other")})
    assert read("d", record="file") == ["a", "b", "other"]


def test_a_file_that_a_link_leads_to_again_is_never_read_twice(read):
    write_files({"d/lib/a.txt": b"a"})
    Path("d/lib64").symlink_to("lib")
    with pytest.raises(InputError, match=r"both d/lib/a\.txt and d/lib64/a\.txt"):
        read("d")
    assert read("d", record="file") == ["a"]


def test_equal_files_in_a_snapshot_of_the_hub_are_both_read(read):
    write_files({"hub/blobs/ab12": json_lines("a")})
    Path("hub/snapshots/cd34").mkdir(parents=True)
    for name in ("de.jsonl", "fr.jsonl"):
        Path("hub/snapshots/cd34", name).symlink_to("../../blobs/ab12")
    assert read("hub/snapshots/cd34") == ["a", "a"]
    with pytest.raises(InputError, match="read twice"):
        read("hub")


def test_unknown_text_beside_data_with_fields_is_refused(read):
    write_layout("a.jsonl b.txt NOTES")
    with pytest.raises(InputError, match=r"d/NOTES would be read as text.*'d/\*\*/\*\.jsonl'"):
        read("d")
    assert read("d/**") == ["NOTES", "a.jsonl", "b.txt"]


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
    with pytest.raises(InputError, match=r"several splits \(train, test\).*'d/train/\*\*"):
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
