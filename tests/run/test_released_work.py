"""What release 0.1.0 stored still opens, and what it left unfinished is carried on."""

import io
import itertools
import json
import shutil
import tarfile
from functools import cache
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from faults import run_until_fault
from released.cases import ARCHIVE, CASES, JOBS, job, make_inputs_portable
from support import snapshot

from tokenize_corpus import VerificationError, verify
from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.run import settling


@pytest.fixture(autouse=True)
def released(work, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(filter="data")
    make_inputs_portable(monkeypatch)
    # Work is carried on only by the version of the library that began it.
    manifest = json.loads(Path("text.finished/out.txt.manifest.json").read_text())
    monkeypatch.setattr("sentencepiece.__version__", manifest["libraries"]["sentencepiece"])


def content(folder):
    """A Parquet file names the pyarrow that wrote it, so its rows stand for its bytes."""
    files = snapshot(folder)
    for name, data in files.items():
        if name.endswith(".parquet"):
            files[name] = pq.read_table(io.BytesIO(data))
        elif name.endswith("manifest.json"):
            files[name] = manifest = json.loads(data)
            for key in ("resumed_bytes", "engine", "engine_reason", "tool_version"):
                del manifest[key]
            del manifest["tokenizer"]["path"]
            for shard in manifest["files"] if manifest["settings"]["format"] == "parquet" else []:
                del shard["bytes"], shard["checksum"]
    return files


@pytest.mark.parametrize("name", JOBS)
def test_its_outputs_verify_and_the_same_command_gives_them_again(name):
    shutil.copytree(f"{name}.finished", "o")
    assert verify(JOBS[name]["output"], deep=True, workers=1).records == 390
    assert job(name)().up_to_date == (JOBS[name]["output"] == "o/out")
    job(name)(overwrite=True)
    assert content("o") == content(f"{name}.finished")


@pytest.mark.parametrize(("name", "how"), CASES)
def test_its_unfinished_work_is_carried_on(name, how):
    shutil.copytree(f"{name}.{how}", "o")
    with pytest.raises(VerificationError, match="not finished"):
        verify(JOBS[name]["output"])
    result = job(name)(workers=2)
    least = {"killed": 0.3, "half-shared": 0.3}.get(how, 1)
    assert result.resumed_bytes >= result.input_bytes * least
    assert content("o") == content(f"{name}.finished")


@pytest.mark.parametrize("how", ["killed", "half-shared"])
def test_a_job_array_carries_it_on_too(how):
    shutil.copytree(f"fairseq.{how}", "o")
    resumed = [job("fairseq")(task=(share, 2)).resumed_bytes for share in (1, 0)]
    assert resumed[1] > 2000
    assert job("fairseq")().unpacked_bytes == 0
    assert content("o") == content("fairseq.finished")


@pytest.mark.parametrize("how", [how for name, how in CASES if name == "fairseq"])
def test_a_kill_at_any_step_of_its_conversion_loses_nothing(how, monkeypatch):
    monkeypatch.setattr(settling, "load_tokenizer", cache(load_tokenizer))
    monkeypatch.setattr("os.fsync", lambda _: None)
    shutil.copytree(f"fairseq.{how}", "o")
    kept, right = job("fairseq")().resumed_bytes, content("fairseq.finished")
    for step in itertools.count():
        shutil.rmtree("o")
        shutil.copytree(f"fairseq.{how}", "o")
        run_until_fault([job("fairseq")], step, "stops")
        is_converted = all(
            path.suffix in (".work", ".commit") for path in Path("o/out").glob(".un*")
        )
        assert job("fairseq")().resumed_bytes >= kept, step
        assert content("o") == right, step
        if is_converted:
            break
    assert step > 20
