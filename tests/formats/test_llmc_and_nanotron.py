"""The layouts of llm.c's and nanotron's files. test_trainers.py has datatrove's own reader."""

import glob
import gzip
import hashlib
import json
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import snapshot, wide_tokenizer, write_files

from tokenize_corpus import (
    Encoder,
    OutputError,
    TokenDataset,
    UsageError,
    VerificationError,
    encode,
    export,
    mix,
    verify,
)
from tokenize_corpus.formats import llmc
from tokenize_corpus.run import orders


def llmc_ids(path):
    ids = np.fromfile(path, "<u2", offset=1024)
    assert np.fromfile(path, "<i4", 3)[2] == len(ids)
    return ids.tolist()


def test_the_printed_pattern_finds_llmc_shards_that_count_their_ids(right_ids, model):
    options = {"model": model, "format": "llmc", "eos": True, "workers": 1}
    result = encode("in.txt", "it's [a]", shard_size="9kB", **options)
    option, pattern = shlex.split(result.trainer_line)
    paths = sorted(glob.glob(pattern))  # noqa: PTH207
    assert option == "-i" and len(paths) > 3
    assert [n for path in paths for n in llmc_ids(path)] == [n for ids in right_ids for n in ids]
    assert verify("it's [a]", deep=True, workers=1).records == len(right_ids)


# These are the SHA-256 of what llm.c's own `write_datafile` (commit f1e2ace) makes of these ids.
@pytest.mark.parametrize(
    ("largest", "options", "digest"),
    [
        (65_535, ["-i", "-j"], "64829893d8882974dd4b6bb2cf1e390a5d3ada20f8cbd4a195d3f5b39a8f68e5"),
        (
            65_536,
            ["--input_bin", "--input_val_bin"],
            "726c88642fa1eab35acfa813d062a6ed495af9f318782eb617862b316e194c7e",
        ),
    ],
)
def test_llmc_files_equal_those_of_its_own_writer(largest, options, digest, work):
    model = wide_tokenizer("wide.json", {"w0": 0, "a": 1, "b": largest})
    for name, option in zip(["train.bin", "val.bin"], options, strict=True):
        result = encode(iter(["a b", "b"]), name, model=model, format="llmc", no_eos=True)
        assert hashlib.sha256(Path(name).read_bytes()).hexdigest() == digest
        assert shlex.split(result.trainer_line) == [option, str(work.resolve() / name)]


def test_llmc_refuses_what_its_header_cannot_say(corpus, model, monkeypatch):
    job = partial(encode, "in.txt", model=model, format="llmc", workers=1)
    with pytest.raises(UsageError, match="writes its header last"):
        job("-")
    with pytest.raises(UsageError, match="has no int32"):
        job("o.bin", dtype="int32")
    monkeypatch.setattr(llmc, "MOST_TOKENS", 100)
    with pytest.raises(OutputError, match=r"over 100 tokens.*smaller shards"):
        job("o.bin")
    assert list(snapshot(".")) == ["in.txt"]


def test_a_stopped_llmc_job_keeps_the_shards_of_an_unfinished_unit(corpus, model, monkeypatch):
    def stop_late(progress):
        if progress.records > 300:
            raise KeyboardInterrupt

    monkeypatch.setattr(orders, "CHECKPOINT_SECONDS", 0)
    Path("in.txt.gz").write_bytes(gzip.compress(Path("in.txt").read_bytes()))
    options = {"model": model, "format": "llmc", "shard_size": "9kB", "chunk_size": "2kB"}
    job = partial(encode, "in.txt.gz", workers=1, **options)
    with pytest.raises(KeyboardInterrupt):
        job("resumed", progress=stop_late)
    resumed, whole = job("resumed"), job("whole")
    assert 0 < resumed.unpacked_bytes < whole.unpacked_bytes / 2
    assert list(map(llmc_ids, resumed.files)) == list(map(llmc_ids, whole.files))


def test_nanotrons_three_files_are_one_shard(right_ids, model, refused):
    job = partial(encode, "in.txt", model=model, format="nanotron", eos=True, workers=1)
    Path("o.ds.metadata").write_text("mine")
    refused(job, "o.ds.metadata exists", output="o.ds")
    job("o.ds", overwrite=True)
    for path in list(Path().glob("o.ds*")):
        path.rename(f"renamed{path.name[1:]}")
    assert [row.tolist() for row in TokenDataset("renamed.ds")] == right_ids

    job("shards", shard_size="9kB")
    job("shards", overwrite=True)
    names = ["part-00000.ds", "part-00000.ds.index", "part-00000.ds.metadata"]
    assert sorted(n for n in snapshot("shards") if "/" not in n) == [".manifest.json", *names]
    Path("shards", names[2]).write_text("other")
    with pytest.raises(VerificationError, match="metadata has 5 bytes"):
        verify("shards")


def named_tokenizer(output):
    """Does what nanotron does with the first line of a folder's metadata."""
    from transformers import AutoTokenizer

    name, _ = next(Path(output).glob("*.metadata")).read_text().split("\n")[0].split("|")
    return name, AutoTokenizer.from_pretrained(name)


@pytest.mark.parametrize("kind", ["spm", "json", "folder", "added"])
def test_nanotron_names_a_tokenizer_that_loads_from_anywhere(kind, work, models, monkeypatch):
    export("folder", to="hf", model=models["plain"])
    model = {"spm": models["plain"], "json": "folder/tokenizer.json"}.get(kind, "folder")
    options = {"model": model, "special_token": ["<new>"] * (kind == "added")}
    encode(iter(["a b"]), "out/", format="nanotron", workers=1, **options)
    mix("out", "mixed/", workers=1)
    encoder = Encoder(**options)
    monkeypatch.chdir("/")
    for output in ("out", "mixed"):
        name, tokenizer = named_tokenizer(work / output)
        assert (Path(name).name == "folder") == (kind == "folder")
        assert len(tokenizer.get_vocab()) == encoder.vocab_size
        assert tokenizer.encode("a b", add_special_tokens=False) == encoder.encode("a b")
        verify(work / output)


def test_nanotron_is_never_given_a_folder_with_held_out_files(work, model, refused):
    write_files({"d/train.txt": b"a b\n", "d/valid.txt": b"c\n"})
    job = partial(encode, model=model, format="nanotron", workers=1)
    refused(partial(job, "d", "o"), "valid.ds would lie beside train.ds", per_file=True)
    line = job("d/train.txt", "train.ds").trainer_line
    assert json.loads(line.removeprefix("dataset_folder:")) == str(work.resolve())
    refused(partial(job, "d/valid.txt", "valid.ds"), "a folder of its own")
    refused(partial(job, "d/valid.txt", "valid/"), "valid/part-00000.ds would lie beside train.ds")
    Path("o").mkdir()
    job("d/valid.txt", "o/valid/")
    refused(partial(job, "d/train.txt", "o/train.ds"), "would lie beside train.ds")
    assert job("d/train.txt", "o/train/").trainer_line
