"""What release 0.1.0 stored still opens, and what it left unfinished is carried on."""

import io
import json
import shutil
import tarfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from released.cases import ARCHIVE, JOBS, job, make_inputs_portable
from support import snapshot

from tokenize_corpus import verify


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
            manifest["settings"].pop("rules", None)
            for shard in manifest["files"] if manifest["settings"]["format"] == "parquet" else []:
                del shard["bytes"], shard["checksum"]
    return files


@pytest.mark.parametrize("name", JOBS)
def test_its_outputs_verify_and_the_same_command_gives_them_again(name):
    shutil.copytree(f"{name}.finished", "o")
    assert verify(JOBS[name]["output"], deep=True, workers=1).records == 390
    job(name)(overwrite=True)
    assert content("o") == content(f"{name}.finished")
