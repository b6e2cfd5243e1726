"""Weights, the budget and epochs."""

import random
from collections import Counter

import numpy as np
import pytest
from mixes import bodies, rows_in, source, tokens_in

from tokenize_corpus import verify
from tokenize_corpus.commands.mix.hashes import RANKS, choose_sample, ranks_of


def tokens_by_mark(rows):
    return Counter(row[0] for row in rows for _ in row)


@pytest.mark.parametrize("seed", range(6))
def test_shares_budget_and_epochs_are_kept(seed, mix, web, code, small_parts):
    small_parts()
    generator = random.Random(seed)
    share, epochs = generator.uniform(0.2, 0.8), generator.randint(2, 4)
    most = epochs * min(tokens_in(web) / share, tokens_in(code) / (1 - share))
    budget = int(most * generator.uniform(0.4, 1))
    weights = {"web": 5 * share, "code": 5 - 5 * share}
    result = mix(
        ["web", "code"], "out", weight=weights, max_tokens=budget, max_epochs=epochs, seed=seed
    )
    rows = rows_in("out")
    uses, tokens = Counter(rows), tokens_by_mark(rows)
    assert 0.998 * budget <= tokens_in(rows) <= budget
    assert tokens[1] / tokens_in(rows) == pytest.approx(share, rel=0.005)
    assert uses.keys() <= {*web, *code} and max(uses.values()) <= epochs
    for mark, documents, planned in zip((1, 2), (web, code), result.sources, strict=True):
        counts = [uses[document] for document in documents]
        assert max(counts) - min(counts) <= 1
        assert planned.taken_tokens == tokens[mark]
        assert planned.epochs == tokens[mark] / tokens_in(documents)
    assert result.sources[0].asked_share == pytest.approx(share) and not result.warnings


def test_without_a_budget_weights_take_the_most_that_the_epochs_allow(mix, web, code):
    mix(["web", "code"], "out", weight=["web=1", "code=1"])
    rows = rows_in("out")
    assert sorted(row for row in rows if row[0] == 2) == code and len(set(rows)) == len(rows)
    assert tokens_by_mark(rows)[1] == pytest.approx(tokens_in(code), rel=0.002)
    mix(["web", "code"], "none", weight={"web": 0, "code": 0.1}, max_epochs=2)
    assert sorted(rows_in("none")) == sorted(code * 2)


def test_without_weights_sources_give_by_their_sizes_and_epochs_only_cap(mix, web, code):
    result = mix(["web", "code"], "once", max_epochs=3)
    assert sorted(rows_in("once")) == web + code and "only a cap" in result.hints[0]
    mix(["web", "code"], "part", max_tokens="15k")
    share = tokens_in(web) / tokens_in(web + code)
    assert tokens_by_mark(rows_in("part"))[1] == pytest.approx(15_000 * share, rel=0.005)


@pytest.mark.parametrize("alpha", [0, 0.5, 2])
def test_alpha_is_a_power_of_the_sizes(alpha, mix, web, code):
    mix(["web", "code"], "out", alpha=alpha)
    tokens = tokens_by_mark(rows_in("out"))
    ratio = (tokens_in(web) / tokens_in(code)) ** alpha
    assert tokens[1] / tokens[2] == pytest.approx(ratio, rel=0.005)


def test_copies_fall_anywhere(mix, code):
    mix("code", "out", max_tokens=2 * tokens_in(code), max_epochs=2)
    first_half = rows_in("out")[: len(code)]
    assert len(set(first_half)) == pytest.approx(0.75 * len(code), rel=0.1)


def test_a_long_document_leaves_no_gap_unless_nothing_else_fits(mix):
    source("a", bodies(1, 500, longest=9) + bodies(3, 8, shortest=900, longest=1000))
    source("books", bodies(2, 9, shortest=900, longest=1000))
    for seed in range(4):
        assert mix("a", "out", max_tokens=2500, seed=seed, dry_run=True).tokens > 2495


def test_a_share_that_long_documents_would_miss_is_refused(mix, refused):
    source("a", bodies(1, 500, longest=9))
    source("book", bodies(2, 1, shortest=9000, longest=9000))
    job = {"sources": ["a", "book"], "output": "out", "weight": {"a": 1, "book": 1}}
    refused(mix, "book would have 0.00% of the tokens, and not 50.00%.*--max-length", **job)
    mix(**job, max_length=100)
    tokens = Counter(len(row) == 100 for row in rows_in("out") for _ in row)
    assert tokens[True] == pytest.approx(tokens[False], abs=100)
    verify("out", deep=True, workers=1)


def test_a_sample_favours_no_place_and_no_length():
    numbers, lengths, taken = np.arange(2000), np.tile([10, 50], 1000), np.zeros(2000)
    for seed in range(100):
        ranks, stretches = ranks_of(seed, 0, numbers), np.split(numbers, 4)

        def documents_in(stretch, rank, ranks=ranks, stretches=stretches):
            return [(n, lengths[n]) for n in stretches[stretch] if ranks[n] == rank]

        counted = np.array([np.bincount(ranks[each], lengths[each], RANKS) for each in stretches])
        sample, tokens = choose_sample(15_000, counted.astype(int), documents_in)
        taken += (held := sample.holds(ranks, numbers))
        assert tokens.tolist() == (lengths * held).reshape(4, -1).sum(1).tolist()
    groups = [*taken.reshape(4, -1), taken[::2], taken[1::2]]
    assert [group.mean() for group in groups] == pytest.approx([100 * 15 / 60] * 6, rel=0.04)


def test_a_budget_that_needs_more_epochs_is_refused_with_the_figures(mix, web, code, refused):
    has, job = tokens_in(code), lambda **options: mix(["web", "code"], "out", **options)
    figures = f"code would give 25,000 tokens from {has:,}, which is 2... epochs"
    fix = f"Pass --max-epochs 3, or --max-tokens {2 * has} or less"
    refused(job, f"{figures}. {fix}", weight={"web": 1, "code": 1}, max_tokens="50k")
    refused(job, "the sources would give", max_tokens=tokens_in(web + code) + 1)
    refused(job, "no document fits the training budget", max_tokens=3)
    refused(job, "web has a weight, but no tokens", weight={"web": 1, "code": 1}, min_length=50)
    assert job(weight={"web": 1, "code": 1}, max_tokens=2 * has).sources[1].epochs == 1
