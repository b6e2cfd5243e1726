"""Whichever operation of the store goes wrong, nothing is lost, harmed or left behind."""

import itertools
import json
import os
import shutil
from functools import partial
from pathlib import Path

import fsspec
import pytest
from faults import run_until_fault
from support import prose, snapshot, write_files

from tokenize_corpus import encode, verify
from tokenize_corpus.commands.encode import work as encode_work
from tokenize_corpus.engine.loading import load_tokenizer
from tokenize_corpus.run import orders

FOREIGN = {"notes.txt": b"mine", ".hidden": b"mine too"}


class OnDisk:
    root = "o"

    def files(self):
        return snapshot(self.root)

    def reset(self, files):
        shutil.rmtree(self.root, ignore_errors=True)
        write_files({f"{self.root}/{name}": data for name, data in files.items()})


class BehindUrl:
    root = "memory://faults/o"
    system = fsspec.filesystem("memory")

    def files(self):
        names = self.system.find(self.root)
        return {name.removeprefix("/faults/o/"): self.system.cat_file(name) for name in names}

    def reset(self, files):
        for name in self.system.find(self.root):
            self.system.rm_file(name)
        self.system.pipe({f"{self.root}/{name}": data for name, data in files.items()})


SHARDS = {"format": "fairseq", "shard_size": 150}
# For each kind of output: its place, its name there, the job that was run before, and the commands.
OUTPUTS = {
    "file": (OnDisk(), "out.txt", {"format": "ids"}, [{}]),
    "folder": (OnDisk(), "", SHARDS | {"shard_size": 100}, [SHARDS | {"overwrite": True}]),
    "array": (OnDisk(), "", None, [SHARDS | {"task": "1/2"}, SHARDS]),
    "url": (BehindUrl(), "", SHARDS | {"shard_size": 100}, [SHARDS | {"overwrite": True}]),
}


@pytest.fixture(autouse=True)
def quick_jobs(monkeypatch, no_sampling_check):
    monkeypatch.setattr(orders, "CHECKPOINT_SECONDS", 0)
    loaded = {}

    def load_once(files, options):
        if (key := repr(options)) not in loaded:
            loaded[key] = load_tokenizer(files, options)
        return loaded[key]

    monkeypatch.setattr(encode_work, "load_tokenizer", load_once)
    monkeypatch.setattr(os, "fsync", lambda _: None)


def comparable(files):
    return {
        name: json.loads(data) | {"resumed_bytes": 0} if name.endswith("manifest.json") else data
        for name, data in files.items()
    }


@pytest.mark.parametrize(
    ("output", "fault"),
    [*itertools.product(OUTPUTS, ["fails", "stops"]), ("url", "loses its reply")],
)
@pytest.mark.slow
def test_a_fault_at_every_operation(output, fault, work, model):
    place, name, earlier_job, options = OUTPUTS[output]
    Path("in.txt").write_text("\n".join(prose(2, 40, 8))[:250])
    target = f"{place.root}/{name}"
    job = partial(encode, "in.txt", target, model=model, workers=1, chunk_size=100)
    commands = [partial(job, **each) for each in options]
    place.reset(FOREIGN)
    if earlier_job:
        job(**earlier_job)
    before = place.files()
    for command in commands:
        command()
    earlier, right, operations = comparable(before), comparable(place.files()), set()
    assert earlier != right

    for step in itertools.count():
        place.reset(before)
        struck, left = run_until_fault(commands, step, fault)
        if not struck:
            break
        operations.add(struck.partition(".")[2])
        files = comparable(
            {n: data for n, data in place.files().items() if ".unfinished." not in n}
        )
        where = f"step {step}, {struck}"
        assert FOREIGN.items() <= files.items(), where
        assert all(data in (earlier.get(n), right.get(n)) for n, data in files.items()), where
        if f"{name}.manifest.json" in files:
            assert files in (earlier, right), where
            verify(target)
        assert left or files == right, where
        for command in left or commands[-1:]:
            command()
        assert comparable(place.files()) == right, where
    assert {"create", "write", "append", "move", "remove"} <= operations
