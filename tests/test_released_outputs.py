"""What earlier releases stored opens whole, under the rules that it was made with."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from released import write_65d669f, write_5802272

from tokenize_corpus import TokenDataset, UsageError, decode, encode, inspect, mix, verify

OUTPUTS = [
    *(f"out/{name}" for name in [*write_65d669f.ENCODED, *write_65d669f.MIXED] if name != "mix"),
    *("out/mix/train", "out/mix/valid"),
]


def unpack(release):
    with tarfile.open(release.ARCHIVE) as archive:
        archive.extractall(filter="data")


def rows_of(output):
    return [row.tolist() for row in TokenDataset(output)]


@pytest.fixture
def held(work):
    """Unpacks the outputs of 65d669f. Gives the ids and the text that it read from each."""
    unpack(write_65d669f)
    return json.loads(Path("held.json").read_text())


@pytest.mark.parametrize("name", write_5802272.JOBS)
def test_outputs_of_the_first_release_verify_and_hold_todays_rows(name, work):
    unpack(write_5802272)
    shutil.copytree(f"{name}.finished", "o")
    output = write_5802272.JOBS[name]["output"]
    assert verify(output, deep=True, workers=1).records == 390
    before = rows_of(output), list(decode(output))
    write_5802272.job(name)(overwrite=True)
    assert (rows_of(output), list(decode(output))) == before


@pytest.mark.parametrize("output", OUTPUTS)
def test_outputs_made_under_the_first_rules_verify_and_decode(output, held):
    assert verify(output, deep=True, workers=1).deep
    assert {"ids": rows_of(output), "text": list(decode(output))} == held[output]


@pytest.mark.parametrize("name", [name for name in write_65d669f.ENCODED if name != "packed"])
def test_they_can_be_mixed(name, held):
    mix(f"out/{name}", "again", format="parquet", no_shuffle=True, workers=1)
    assert rows_of("again") == held[f"out/{name}"]["ids"]
    assert list(decode("again")) == held[f"out/{name}"]["text"]


def test_their_manifests_tell_their_rules_from_todays(held):
    job = {"model": "bytes", "format": "megatron", "eos": True, "workers": 1}
    with pytest.raises(UsageError, match="another job"):
        encode("a.txt", "out/plain", **job)
    encode("a.txt", "new", **job)
    rules = [inspect(name).manifest["settings"].get("rules") for name in ("out/plain", "new")]
    assert rules == [None, 2]
    assert rows_of("new") == held["out/plain"]["ids"]


def test_a_trained_tokenizer_keeps_its_ids(held):
    for name in ("trained", "trained-model"):
        source, options = write_65d669f.ENCODED[name]
        needed = (
            {"match_specials": True}
            if name == "trained"
            else {"id_layout": "spm", "literal_specials": True}
        )
        encode(source, name + ".parquet", workers=1, **options, **needed)
        assert rows_of(name + ".parquet") == held[f"out/{name}"]["ids"]
