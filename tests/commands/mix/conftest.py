import os
from functools import partial

import pytest
from mixes import bodies, source

import tokenize_corpus


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def mix(work):
    return partial(tokenize_corpus.mix, workers=1)


@pytest.fixture
def small_parts(monkeypatch):
    """Return a function after which a small mix has many units, buckets, runs and blocks."""

    def shrink(unit_tokens=5000):
        for name, value in {
            "commands.mix.sources.stretches.LEAST_UNIT_TOKENS": unit_tokens,
            "commands.mix.buckets.BUCKET_MEMORY": 4 * unit_tokens,
            "commands.mix.buckets._LEAST_BATCH_MEMORY": 10_000,
            "commands.mix.buckets._SLICE_MEMORY": 1,
            "commands.mix.removal._BUCKETS_PER_UNIT": 20,
            "formats.binary._TOKENS_AT_ONCE": 1500,
        }.items():
            monkeypatch.setattr(f"tokenize_corpus.{name}", value)

    return shrink


@pytest.fixture
def web(work):
    """The documents of the source `web`, which has several shards."""
    return source("web", bodies(1, 900), shard_size="30kB")


@pytest.fixture
def code(work):
    return source("code", bodies(2, 300, longest=60))
