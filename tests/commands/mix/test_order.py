"""The shuffle loses nothing, is uniform, and follows from the sources, settings and seed alone."""

import hashlib
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
import xxhash
from mixes import bodies, data_in, rows_in, shards_in, source, tokens_in

from tokenize_corpus import TokenDataset, verify
from tokenize_corpus.commands.mix import buckets
from tokenize_corpus.commands.mix.hashes import seeded_hashes

EVERYTHING = {
    "weight": {"web": 1, "code": 1},
    "max_epochs": 3,
    "max_tokens": 40_000,
    "split": {"valid": 0.1},
    "min_length": 5,
    "max_length": 45,
    "shard_tokens": 6000,
}


def chi_square(observed):
    """Return the statistic in standard deviations from its mean, for rows against columns."""
    expected = np.outer(observed.sum(1), observed.sum(0)) / observed.sum()
    freedom = (observed.shape[0] - 1) * (observed.shape[1] - 1)
    return (((observed - expected) ** 2 / expected).sum() - freedom) / np.sqrt(2 * freedom)


def test_every_document_comes_once_and_unchanged(mix, web, code, small_parts):
    small_parts()
    result = mix(["web", "code"], "out", shard_tokens=4000)
    rows = rows_in("out")
    assert sorted(rows) == sorted(web + code) and rows != web + code
    assert (result.records, result.tokens) == (len(rows), tokens_in(rows))
    even = tokens_in(rows) / result.shards
    assert 3500 < even <= 4000
    assert all(abs(tokens_in(shard) - even) <= 61 for shard in shards_in("out"))
    mix(["web", "code"], "other", seed=1)
    assert sorted(rows_in("other")) == sorted(rows) and rows_in("other") != rows


def test_the_order_is_that_of_the_keys_in_plain_integer_arithmetic(mix, web, code):
    def scrambled(value):
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        return value ^ value >> 31

    def key(label, number):
        high, low = divmod(xxhash.xxh3_128_intdigest(f"order 7 {label} 0".encode()), 2**64)
        return scrambled(scrambled((number * 0x9E3779B97F4A7C15 + high) % 2**64) ^ low)

    mix(["web", "code"], "out", seed=7)
    keyed = [(key(at, n), d) for at, each in enumerate([web, code]) for n, d in enumerate(each)]
    assert rows_in("out") == [document for _, document in sorted(keyed)]


@pytest.mark.parametrize(
    ("options", "digest"),
    [
        ({}, "5070957f41c2d254"),
        (EVERYTHING, "58b0f128fcc9b9c1"),
        ({"alpha": 0.5, "seed": 5, "pack": 32, "pack_mode": "best-fit"}, "eed67f9aa702e784"),
        (EVERYTHING | {"no_shuffle": True, "pack": 50}, "d6a0e17c363a9352"),
    ],
)
def test_a_released_order_never_changes(options, digest, mix):
    """Users rely on these bytes. If this fails, mend the code and not the digest."""
    for mark, name, count in ((1, "web", 900), (2, "code", 300)):
        source(name, [[mark, n, *range(n * n % 61)] for n in range(count)])
    mix(["web", "code"], "out", **options)
    content = b"".join(
        name.encode() + data for name, data in sorted(data_in("out", origins=False).items())
    )
    assert hashlib.sha256(content).hexdigest()[:16] == digest


def test_the_order_is_uniform_within_and_across_shards(mix, small_parts):
    small_parts(20_000)
    documents = source("a", bodies(1, 9000, longest=12)) + source("b", bodies(2, 3000, longest=30))
    before = {document: number for number, document in enumerate(documents)}
    mix(["a", "b"], "out", shard_tokens=17_000)
    shards = [np.array([before[row] for row in shard]) for shard in shards_in("out")]
    order, across, within, pairs = np.concatenate(shards), [], np.zeros((8, 12)), np.zeros((12, 12))
    for shard in shards:
        across.append(np.bincount(shard // 1000))
        np.add.at(within, (np.arange(len(shard)) * 8 // len(shard), shard // 1000), 1)
    np.add.at(pairs, (order[:-1] // 1000, order[1:] // 1000), 1)
    assert len(shards) == 8
    assert all(abs(chi_square(table)) < 3.5 for table in (np.array(across), within, pairs))
    # Neighbours in the source land as far apart as any two documents: a third of the mix.
    assert np.abs(np.diff(order.argsort())).mean() == pytest.approx(len(order) / 3, rel=0.03)


def test_every_permutation_is_as_likely_as_another():
    orders = (seeded_hashes(("order", seed, 0, 0), np.arange(4)).argsort() for seed in range(4800))
    counts = Counter(tuple(order.tolist()) for order in orders)
    assert sum((counts[order] - 200) ** 2 / 200 for order in permutations(range(4))) < 50


@pytest.mark.parametrize(
    "options",
    [
        EVERYTHING,
        EVERYTHING | {"no_shuffle": True},
        {"pack": 64, "pack_mode": "best-fit", "format": "parquet", "shard_tokens": 9000},
    ],
)
def test_the_division_of_work_changes_no_byte(options, mix, web, code, small_parts, monkeypatch):
    mix(["web", "code"], "whole", **options)
    small_parts()
    mix(["web", "code"], "units", workers=3, **options)
    monkeypatch.setattr(buckets, "MOST_SORTED_AT_ONCE", 5000)
    monkeypatch.setattr("tokenize_corpus.commands.mix.work.QUICK_SURVEY_BYTES", 0)
    mix(["web", "code"], "spilled", **options)
    assert data_in("whole") == data_in("units") == data_in("spilled")


def test_the_sources_formats_and_shards_change_no_byte(mix, web, code):
    source("a.parquet", bodies(1, 500), format="parquet")
    source("b.txt.gz", bodies(1, 900)[500:], format="ids")
    source("c", bodies(2, 300, longest=60), format="llmc", dtype="uint32", shard_size="9kB")
    mix(["web", "code"], "out", **EVERYTHING)
    mix(["web=a.parquet", "code=c", "web=b.txt.gz"], "same", format="megatron", **EVERYTHING)
    assert data_in("same", origins=False) == data_in("out", origins=False)


def test_no_shuffle_keeps_the_order_given_epoch_by_epoch(mix, web, code, small_parts):
    small_parts()
    more = source("more", bodies(3, 20))
    result = mix(["a=web", "code", "a=more"], "out", no_shuffle=True, shard_tokens=3000)
    assert rows_in("out") == web + code + more and result.shards > 5
    mix(["code", "more"], "twice", no_shuffle=True, alpha=1, max_epochs=2)
    assert rows_in("twice") == (code + more) * 2


@pytest.mark.parametrize("no_shuffle", [False, True])
def test_empty_documents_are_kept_and_no_shard_is_without_tokens(no_shuffle, mix, small_parts):
    small_parts(4)
    documents = source("a", [(), (), (5, 6), *[()] * 9, (7,), (0,) * 9, (8, 9), (), ()], eos=False)
    mix("a", "out", no_shuffle=no_shuffle, shard_tokens=2)
    ordered = list if no_shuffle else sorted
    assert ordered(rows_in("out")) == ordered(documents)
    assert all(map(tokens_in, shards_in("out")))
    assert verify("out", deep=True, workers=1).records == len(TokenDataset("out")) == len(documents)
