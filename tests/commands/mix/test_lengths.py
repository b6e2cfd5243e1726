"""Length rules, and the two ways to pack."""

import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mixes import BOS, EOS, PAD, bodies, rows_in, shards_in, source, tokens_in

from tokenize_corpus import verify
from tokenize_corpus.commands.mix import gather
from tokenize_corpus.commands.mix.best_fit import pack_best_fit
from tokenize_corpus.rows import Rows


@pytest.mark.parametrize("overflow", ["split", "truncate", "drop"])
@pytest.mark.parametrize(
    ("bos", "eos"), [(False, False), (False, True), (True, False), (True, True)]
)
def test_long_documents_are_cut_and_framed_and_short_ones_dropped(overflow, bos, eos, mix):
    documents = [(), *bodies(1, 150)]
    whole, right, lost = source("a", documents, bos=bos, eos=eos), [], 0
    room = 12 - bos - eos
    for body in documents:
        parts = [body[at : at + room] for at in range(0, len(body), room)]
        if parts[1:] and overflow != "split":
            parts = parts[:1] if overflow == "truncate" else []
        parts = [part for part in parts if len(part) + bos + eos >= 6]
        right += [(*[BOS] * bos, *part, *[EOS] * eos) for part in parts]
        lost += len(body) - tokens_in(parts) + (0 if parts else bos + eos)
    rules = {"min_length": 6, "max_length": 12, "overflow": overflow}
    (planned,) = mix("a", "in-order", no_shuffle=True, **rules).sources
    mix("a", "shuffled", **rules)
    assert rows_in("in-order") == right and sorted(rows_in("shuffled")) == sorted(right)
    assert planned.short_records == sum(len(document) < 6 for document in whole)
    assert planned.long_records == sum(len(document) > 12 for document in whole)
    assert (planned.dropped_tokens, planned.taken_tokens) == (lost, tokens_in(right))


@pytest.mark.parametrize("tail", ["keep", "pad", "drop"])
def test_concat_cuts_each_shard_of_the_unpacked_mix_into_rows(tail, mix, web):
    mix("web", "plain", shard_tokens=5000)
    result = mix("web", "packed", shard_tokens=5000, pack=64, pack_tail=tail)
    for plain, packed in zip(shards_in("plain"), shards_in("packed"), strict=True):
        ids = [number for row in plain for number in row]
        ids += [PAD] * (-len(ids) % 64) * (tail == "pad")
        end = len(ids) - len(ids) % 64 * (tail == "drop")
        assert packed == [tuple(ids[at : at + 64]) for at in range(0, end, 64)]
    assert result.packing["rows"] == len(rows_in("packed"))
    assert verify("packed", deep=True, workers=1).tokens == tokens_in(web)


def best_fit(ids, lengths, size):
    documents = Rows(ids, np.array(lengths), columns={"document": np.arange(len(lengths)) * 2})
    return pack_best_fit(documents, size, ["seed"]).padded(size, 0)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=60).filter(any), st.integers(1, 24))
def test_best_fit_fills_rows_as_the_plain_algorithm_does(lengths, size):
    parts = [min(size, length - at) for length in lengths for at in range(0, length, size)]
    right = []
    for length in sorted(parts, reverse=True):
        if (fullest := max((n for n in right if n + length <= size), default=0)) in right:
            right.remove(fullest)
        right.append(fullest + length)
    ids = np.arange(1, sum(lengths) + 1, dtype=np.uint16)
    packed = best_fit(ids, lengths, size)
    rows = packed.ids.reshape(-1, size)
    assert (
        sorted(packed.columns["length"]) == sorted(right) == sorted(np.count_nonzero(rows, axis=1))
    )
    assert sorted(rows[rows > 0]) == ids.tolist()


def test_best_fit_cuts_nothing_that_fits_and_marks_every_part(mix, web, code, monkeypatch):
    monkeypatch.setattr(gather, "_LARGEST_WINDOW", 5000)
    options = {"pack": 48, "pack_mode": "best-fit", "shard_tokens": 16_000}
    result = mix(["web", "code"], "out", format="parquet", **options)
    table, found = pq.read_table("out").to_pydict(), []
    for row, starts, length in zip(*table.values(), strict=True):
        assert starts[0] == 0 and row[length:] == [PAD] * (48 - length)
        found += [tuple(row[start:stop]) for start, stop in pairwise([*starts, length])]
    right = [d[at : at + 48] for d in web + code for at in range(0, len(d), 48)]
    assert list(table) == ["input_ids", "document_starts", "length"]
    assert Counter(found) == Counter(right) and len(right) > len(web + code)
    assert result.packing == {
        "rows": len(table["length"]),
        "short_rows": sum(length < 48 for length in table["length"]),
        "padding_tokens": 48 * len(table["length"]) - tokens_in(right),
        "dropped_tokens": 0,
    }
    verify("out", deep=True, workers=1)
    mix(["web", "code"], "binary", **options)
    assert rows_in("binary") == list(map(tuple, table["input_ids"]))


def test_best_fit_pads_little_and_does_not_sort_the_rows_by_length():
    generator = random.Random(0)
    lengths = np.array([int(generator.lognormvariate(4.5, 1.2)) + 1 for _ in range(8000)])
    packed = best_fit(np.ones(lengths.sum(), np.uint16), lengths, 512)
    assert lengths.sum() > 0.99 * len(packed.ids)
    parts = packed.columns["document_starts"].lengths
    assert abs(np.corrcoef(parts, np.arange(len(parts)))[0, 1]) < 0.06
