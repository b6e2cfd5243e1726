"""Workers put their parts into one file themselves, and the file is right whatever they manage."""

import os
from functools import partial
from pathlib import Path

import pytest
from support import ids_of, wait_until

from tokenize_corpus import TokenDataset, encode, verify
from tokenize_corpus.inputs.finding import input_at
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.run import orders
from tokenize_corpus.run.options import ChunkOptions
from tokenize_corpus.run.pipeline import handover, parts
from tokenize_corpus.storage.files import Gap, SharedBytes
from tokenize_corpus.storage.stores import store_at


@pytest.fixture
def job(corpus, model):
    return partial(encode, "in.txt", model=model, eos=True, workers=3, chunk_size=500)


@pytest.mark.parametrize("output_format", ["ids", "bin", "llmc"])
def test_the_driver_writes_little_of_it(output_format, job, right_ids, monkeypatch):
    monkeypatch.setattr(orders, "CHECKPOINT_SECONDS", 1000)
    written, pwrite = [], os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda *a: written.append(pwrite(*a)) or written[-1])
    [path] = job(f"out.{output_format.replace('llmc', 'bin')}", format=output_format).files
    assert [row.tolist() for row in TokenDataset(path)] == right_ids
    assert verify(path).records == len(right_ids)
    beside = sum(file.stat().st_size for file in Path().glob("out.*") if file.name != path.name)
    assert sum(written) - beside < path.stat().st_size * 0.8


def failing(gap, data):
    return False


def failing_at_times(gap, data, fill=Gap.fill):
    return gap.offset % 3 > 0 and fill(gap, data)


@pytest.mark.parametrize("checkpoint_seconds", [0, 1000])
@pytest.mark.parametrize(
    "change",
    [
        (Gap, "fill", failing),
        (Gap, "fill", failing_at_times),
        (handover, "_SLOTS_PER_WORKER", 1),
        (handover, "_SLOTS_PER_WORKER", 1 << 48),
        (handover, "_LARGEST_SLOT", 800),
    ],
    ids=["no write works", "some fail", "few slots", "no shared memory", "small slots"],
)
def test_what_workers_cannot_write_the_driver_does(
    change, checkpoint_seconds, job, right_ids, monkeypatch
):
    monkeypatch.setattr(orders, "CHECKPOINT_SECONDS", checkpoint_seconds)
    monkeypatch.setattr(*change)
    job("out.txt", format="ids")
    assert ids_of("out.txt") == right_ids


def test_a_sync_waits_for_the_bytes_that_workers_write(work, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(Path("file").read_bytes()))
    with store_at(".", "here").create("file") as file:
        file.write(data := SharedBytes(memoryview(b"abc")))
        file.start_sync()
        assert not file.is_synced(wait=False) and not Path("file").read_bytes()
        assert data.gap.fill(data.view)
        data.gap = None
        wait_until(lambda: file.is_synced(wait=False))
    assert synced == [b"abc"]


def test_chunks_grow_unless_their_size_is_given(kernel, job, right_ids, monkeypatch):
    monkeypatch.setattr(ChunkOptions, "chunk_size_for", lambda *_: 200)

    def chunks(**options):
        seen = []
        job("out.txt", format="ids", progress=seen.append, **options)
        assert ids_of("out.txt") == right_ids
        return len(seen)

    assert chunks(chunk_size=None) < chunks(chunk_size=200) / 2


@pytest.mark.parametrize(
    ("workers", "size", "mebibytes"),
    [(1, 10**6, 1), (1, 10**9, 4), (16, 10**9, 6), (64, 10**12, 12)],
)
def test_the_size_of_chunks(workers, size, mebibytes, corpus):
    plan = Plan([input_at("in.txt", "text")], ReadOptions.of(), 1 << 20)
    assert parts.chunk_size_for_team(workers, plan, size) == mebibytes << 20
