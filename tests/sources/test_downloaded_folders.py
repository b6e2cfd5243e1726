"""Folders as the Hub, `save_to_disk` and Spark leave them."""

import json
from functools import partial
from pathlib import Path

import datasets
import pytest
from support import json_lines, write_files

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
