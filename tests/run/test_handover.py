"""Workers put their parts into one file themselves, and the file is right whatever they manage."""

import os
from functools import partial
from pathlib import Path

import pytest
from support import ids_of

from tokenize_corpus import TokenDataset, encode, verify
from tokenize_corpus.run import orders
from tokenize_corpus.run.pipeline import handover
from tokenize_corpus.storage.files import Gap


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
