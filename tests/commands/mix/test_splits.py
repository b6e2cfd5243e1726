"""Held-out splits do not leak, and stay the same from mix to mix."""

import struct
from pathlib import Path

import pytest
import xxhash
from mixes import BOS, EOS, bodies, rows_in, source, tokens_in, write_foreign

from tokenize_corpus import VerificationError, decode, verify


def is_held_out(body, low, high):
    return low <= xxhash.xxh3_64_intdigest(struct.pack(f"<{len(body)}I", *body)) / 2**64 < high


def test_a_hash_of_the_ids_decides_and_nothing_else_moves_a_document(mix, web, code, small_parts):
    small_parts()
    valid = [document for document in web if is_held_out(document[:-1], 0, 0.1)]
    test = [document for document in web if is_held_out(document[:-1], 0.1, 0.3)]
    assert 60 < len(valid) < 120
    result = mix("web", "one", split="valid=0.1")
    assert sorted(rows_in("one/valid")) == valid
    assert sorted(rows_in("one/train")) == sorted(set(web) - set(valid))
    assert result.splits["valid"].tokens == result.sources[0].held_out_tokens == tokens_in(valid)

    options = {"seed": 3, "weight": {"web": 3, "code": 1}, "max_epochs": 2}
    mix(["code", "web"], "two", split={"valid": 0.1, "test": 0.2}, **options)
    for name, right in (("valid", valid), ("test", test)):
        assert sorted(row for row in rows_in(f"two/{name}") if row[0] == 1) == right
        assert not set(rows_in(f"two/{name}")) & set(rows_in("two/train"))
        verify(f"two/{name}", deep=True, workers=1)


def test_copies_and_parts_stay_on_one_side_whatever_their_frame(mix):
    documents = bodies(1, 200)
    source("framed", documents, bos=True)
    source("bare.parquet", documents, eos=False, format="parquet")
    write_foreign("foreign", [(*document, EOS) for document in documents], code=4)
    sources = ["framed", "bare.parquet", "foreign"]
    mix(sources, "out", model="words.json", eos=True, split={"valid": 0.3})
    held_out = [document for document in documents if is_held_out(document, 0, 0.3)]
    found = [tuple(n for n in row if n not in (BOS, EOS)) for row in rows_in("out/valid")]
    assert sorted(found) == sorted(held_out * 3)
    mix("bare.parquet", "cut", format="megatron", split={"valid": 0.3}, max_length=7)
    parts = [d[at : at + 7] for d in held_out for at in range(0, len(d), 7)]
    assert sorted(rows_in("cut/valid")) == sorted(parts)


def test_sources_that_give_one_text_other_ids_cannot_be_split(mix, code, refused):
    source("added", bodies(3, 99), special_token="<a>")
    job = {"sources": ["code", "added"], "output": "out", "split": "valid=0.2"}
    refused(mix, "code and added were tokenized in ways that give 'a <a>b' different ids", **job)
    Path("saved-again.json").write_text(Path("words.json").read_text() + "\n")
    source("same", bodies(3, 99), model="saved-again.json")
    assert mix(["code", "same"], "out", split="valid=0.2").splits["valid"].records


def test_a_split_that_would_be_empty_is_refused(mix, refused):
    source("a", bodies(1, 3))
    refused(mix, "split valid would be empty.*Raise", sources="a", output="o", split="valid=1e-9")
    refused(mix, "split train would be empty", sources="a", output="o", split="valid=0.999999")


def test_the_splits_of_an_earlier_mix_go_with_it(mix, web, refused):
    def job(**options):
        return mix("web", "out", **options)

    job(split={"valid": 0.1, "test": 0.1})
    with pytest.raises(VerificationError, match="Name out/test or out/train or out/valid"):
        list(decode("out"))
    refused(mix, "Name out/test or", sources="out", output="again")
    refused(job, "holds the split test of another mix", split={"valid": 0.1})
    refused(job, "out/train holds the result of another job: splits", split=["test=.1", "valid=.1"])
    refused(mix, "would destroy", sources="out/test", output="out", overwrite=True)
    Path("out/valid/notes.txt").write_text("mine")
    job(overwrite=True)
    left = sorted(path.name for path in Path("out").rglob("*"))
    assert left == [
        ".manifest.json",
        ".part-00000.bin.origins",
        "notes.txt",
        "part-00000.bin",
        "part-00000.idx",
        "valid",
    ]
    refused(job, "out holds the result of another job", split={"valid": 0.1})
    job(split={"valid": 0.1}, overwrite=True)
    assert sorted(path.name for path in Path("out").iterdir()) == ["train", "valid"]


@pytest.mark.parametrize(
    ("name", "training", "held_out"),
    [
        ("megatron", "--train-data-path {}/part-00000", "--valid-data-path {}/part-00000"),
        ("llmc", "-i '{}/part-*.bin'", "-j '{}/part-*.bin'"),
        ("nanotron", 'dataset_folder: "{}"', 'dataset_folder: "{}"'),
    ],
)
def test_each_split_has_the_trainers_flag_for_it(name, training, held_out, mix, code):
    splits = mix("code", "out", format=name, split="dev=0.1").splits
    assert splits["train"].trainer_line == training.format(Path("out/train").resolve())
    assert splits["dev"].trainer_line == held_out.format(Path("out/dev").resolve())
