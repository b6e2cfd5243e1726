"""The layouts of llm.c's and nanotron's files. test_trainers.py has datatrove's own reader."""

import glob
import gzip
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import snapshot, wide_tokenizer

from tokenize_corpus import OutputError, TokenDataset, UsageError, VerificationError, encode, verify
from tokenize_corpus.formats import llmc
from tokenize_corpus.run import orders


def llmc_ids(path, magic=20240520, version=1, dtype="<u2"):
    header, ids = np.fromfile(path, "<i4", 256), np.fromfile(path, dtype, offset=1024)
    assert header.tolist() == [magic, version, len(ids), *[0] * 253]
    return ids.tolist()


def test_the_printed_pattern_finds_llmc_shards_that_count_their_ids(right_ids, model):
    options = {"model": model, "format": "llmc", "eos": True, "workers": 1}
    result = encode("in.txt", "it's [a]", shard_size="9kB", **options)
    option, pattern = shlex.split(result.trainer_line)
    paths = sorted(glob.glob(pattern))  # noqa: PTH207
    assert option == "-i" and len(paths) > 3
    assert [n for path in paths for n in llmc_ids(path)] == [n for ids in right_ids for n in ids]
    assert verify("it's [a]", deep=True, workers=1).records == len(right_ids)


@pytest.mark.parametrize(("largest", "width"), [(65_535, 2), (65_536, 4)])
def test_a_large_vocabulary_gets_wide_ids(largest, width, work):
    model = wide_tokenizer("wide.json", {"w0": 0, "a": 1, "b": largest})
    encode(iter(["a b", "b"]), "o.bin", model=model, format="llmc", no_eos=True, workers=1)
    layout = (20240801, 7, "<u4") if width == 4 else ()
    assert llmc_ids("o.bin", *layout) == [1, largest, largest]
    encode(iter(["a b", "b"]), "o.ds", model=model, format="nanotron", no_eos=True, workers=1)
    assert np.fromfile("o.ds", f"<u{width}").tolist() == [1, largest, largest]
    assert np.fromfile("o.ds.index", "<u8").tolist() == [2, 3]
    assert Path("o.ds.metadata").read_text() == f"wide.json|{width}\n3\n3.00 T"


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
    Path("a|b\n.model").write_bytes(model.read_bytes())
    job = partial(encode, "in.txt", model="a|b\n.model", format="nanotron", eos=True, workers=1)
    Path("o.ds.metadata").write_text("mine")
    refused(job, "o.ds.metadata exists", output="o.ds")
    job("o.ds", overwrite=True)
    assert Path("o.ds.metadata").read_text().split("\n")[0] == r"a\x7cb\n.model|2"
    for path in list(Path().glob("o.ds*")):
        path.rename(f"renamed{path.name[1:]}")
    assert [row.tolist() for row in TokenDataset("renamed.ds")] == right_ids

    job("shards", shard_size="9kB")
    job("shards", overwrite=True)
    names = ["part-00000.ds", "part-00000.ds.index", "part-00000.ds.metadata"]
    assert sorted(snapshot("shards")) == [".manifest.json", *names]
    Path("shards", names[2]).write_text("other")
    with pytest.raises(VerificationError, match="metadata has 5 bytes"):
        verify("shards")
