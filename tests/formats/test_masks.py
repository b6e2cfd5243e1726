"""A mask is written, read back and checked along with its ids, or the format is refused."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from support import edited_json, run

from tokenize_corpus import TokenDataset, VerificationError, encode, inspect, verify
from tokenize_corpus.formats.table import FORMATS

job = partial(encode, "chat.jsonl", model="chat", chat=True, workers=1)


def test_parquet_has_labels_and_an_attention_mask(conversations, monkeypatch):
    monkeypatch.setattr("tokenize_corpus.formats.parquet._ROW_GROUP_WEIGHT", 300)
    result = job("out.parquet", chunk_size=1000)
    assert pq.read_table("out.parquet").to_pylist() == [
        {"input_ids": ids, "attention_mask": [1] * len(ids), "labels": labels}
        for ids, labels in conversations
    ]
    assert json.loads(result.manifest.read_text())["format_version"] == 2
    job("all.parquet", train_on="all")
    assert pq.read_table("all.parquet")["labels"].to_pylist() == [ids for ids, _ in conversations]


@pytest.mark.parametrize("name", ["parquet", "olmo"])
def test_masks_are_read_back(name, conversations):
    assert len(job("out/", format=name, shard_size="4kB").files) > 2
    dataset = TokenDataset("out")
    found = [(dataset[n].tolist(), dataset.labels(n).tolist()) for n in range(len(dataset))]
    assert found == conversations
    record = inspect("out", record=59).record
    assert list(record.labels) == conversations[59][1]
    messages = json.loads(Path("chat.jsonl").read_text().splitlines()[59])["messages"]
    trained = [segment.text for segment in record.segments if segment.is_trained]
    assert trained == [f"{message['content']} </s>" for message in messages[1::2]]
    verify("out", deep=True, workers=1)


def test_inspect_marks_the_trained_text(conversations):
    job("out.parquet")
    question, answer, *_ = json.loads(Path("chat.jsonl").read_text().splitlines()[0])["messages"]
    lines = run("inspect", "out.parquet", "--record", 0).stdout.decode().splitlines()
    assert lines[1].split(maxsplit=1) == [
        "context",
        f"<user> {question['content']} </s> <assistant>",
    ]
    assert lines[2].split(maxsplit=1) == ["TRAINED", f"{answer['content']} </s>"]


@pytest.mark.parametrize("name", sorted(FORMATS.keys() - {"parquet", "olmo", "fairseq"}))
def test_a_format_with_no_place_for_a_mask(name, conversations, refused):
    refused(partial(job, "out"), "no place for a mask.*--train-on all", format=name)
    job("out", format=name, train_on="all")
    assert [row.tolist() for row in TokenDataset("out")] == [ids for ids, _ in conversations]


@pytest.mark.parametrize("output", ["out.parquet", "out.npy"])
def test_only_deep_finds_a_wrong_mask_under_a_right_checksum(output, conversations):
    is_olmo = output == "out.npy"
    result, changed = job(output, format="olmo" if is_olmo else None), Path(output)
    if is_olmo:
        mask = np.fromfile(changed := Path("out.npy.mask"), bool)
        mask[len(conversations[0][0])] = True
        mask.tofile(changed)
    else:
        table = pq.read_table(output)
        rows = table.to_pylist()
        rows[1]["labels"][0] = rows[1]["input_ids"][0]
        pq.write_table(pa.Table.from_pylist(rows, table.schema), output)
    with pytest.raises(VerificationError, match="does not match its manifest"):
        verify(output)

    def make_it_match(manifest):
        entry, data = manifest["files"][0], changed.read_bytes()
        checksum = f"xxh3-128:{xxhash.xxh3_128_hexdigest(data)}"
        entry.get("mask", entry).update(bytes=len(data), checksum=checksum)

    edited_json(result.manifest, result.manifest, make_it_match)
    verify(output)
    with pytest.raises(VerificationError, match="record 2 of"):
        verify(output, deep=True, workers=1)
