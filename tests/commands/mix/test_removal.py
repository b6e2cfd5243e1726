"""--dedup and --exclude, against similarities that are computed by brute force."""

import json
import random
import sys
from collections import Counter
from functools import lru_cache, partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from mixes import EOS, bodies, data_in, rows_in, source, word_tokenizer, write_foreign

from tokenize_corpus import InputError, inspect, verify
from tokenize_corpus.commands.mix import buckets, removal
from tokenize_corpus.kernel import _signatures


@lru_cache(4000)
def grams(ids):
    return frozenset(zip(*(ids[at:] for at in range(8)), strict=False))


def jaccard(first, second):
    return len(first & second) / len(first | second) if first and second else 0


def words(draw, count):
    return tuple(draw.choices(range(1, 1000), k=count))


def edited(draw, document, edits):
    ids = list(document)
    for _ in range(edits):
        ids[draw.randrange(len(ids))] = draw.randrange(1, 1000)
    return tuple(ids)


def removed_in(path="removed.jsonl"):
    return list(map(json.loads, Path(path).read_text().splitlines()))


def deduplicated(mix, documents, **options):
    """Check that each document that goes is like one that stays. Return the positions that stay."""
    write_foreign("a", documents, sentence=10**6, code=4)
    options = {"model": word_tokenizer(), "no_eos": True} | options
    mix("a", "out", dedup="near", no_shuffle=True, removed="removed.jsonl", **options)
    gone = {line["record"] - 1: line["matched"]["record"] - 1 for line in removed_in()}
    kept = [n for n in range(len(documents)) if n not in gone]
    assert rows_in("out") == [documents[n] for n in kept]
    least = options.get("similarity", 0.8) - 0.2
    for number, partner in gone.items():
        assert partner < number and partner not in gone
        pair = documents[number], documents[partner]
        assert pair[0] == pair[1] or jaccard(*map(grams, pair)) >= least
    return set(kept)


def share_that_lose_one(documents, kept, pairs, least=0.9):
    close = [pair for pair in pairs if jaccard(*(grams(documents[n]) for n in pair)) > least]
    assert len(close) >= 50
    return sum(not kept.issuperset(pair) for pair in close) / len(close)


def test_of_exact_copies_the_first_stays_whatever_their_frame(mix, small_parts):
    small_parts(500)
    first, second = bodies(1, 100), bodies(2, 50)
    source("a", first + first[:9], bos=True)
    source("b.parquet", [*first[50:], (), *second, (), first[0][:-1]], eos=False, format="parquet")
    options = {"dedup": "exact", "no_shuffle": True, "eos": True, "removed": "removed.jsonl"}
    result = mix(["a", "b.parquet"], "out", **options)
    assert rows_in("out") == [(*body, EOS) for body in [*first, (), *second, first[0][:-1]]]
    assert [(each.exact_copies, each.near_copies) for each in result.sources] == [(9, 0), (51, 0)]
    assert result.sources[0].removed_tokens == sum(len(body) + 1 for body in first[:9])
    assert removed_in()[9] == {
        "source": "b",
        "input": "text.txt",
        "record": 1,
        "reason": "exact",
        "matched": {"source": "a", "input": "text.txt", "record": 51},
    }
    verify("out", deep=True, workers=1)


@pytest.mark.parametrize("similarity", [0.6, 0.8])
def test_near_copies_go_and_distant_ones_stay(similarity, mix):
    draw, documents = random.Random(0), []
    for _ in range(500):
        original = words(draw, draw.choice([5, 8, 9, 12, 20, 60, 200, 600]))
        copy = edited(draw, original, draw.randrange(len(original) // 40 + 2))
        documents += [original, copy + words(draw, draw.choice([0, 0, 1, 3]))]
    kept = deduplicated(mix, documents, similarity=similarity)
    pairs = [(n, n + 1) for n in range(0, len(documents), 2)]
    assert share_that_lose_one(documents, kept, pairs, similarity + 0.1) >= 0.98


@pytest.mark.parametrize("script", ["chinese", "hindi", "code"])
def test_real_text_under_a_byte_tokenizer(script, mix):
    """Several tokens make a character here, and code repeats itself."""
    draw = random.Random(1)
    if script == "code":
        lines = Path(random.__file__).read_text().splitlines(keepends=True)[:300]
    else:
        letters = range(0x4E00, 0x4F00) if script == "chinese" else range(0x905, 0x94D)
        lines = ["".join(map(chr, draw.choices(letters, k=8))) + "।\n" for _ in range(300)]
    starts = draw.choices(range(len(lines) - 30), k=120)
    documents = [tuple("".join(lines[at : at + 30]).encode()) for at in starts]
    pairs = [(a, b) for a, b in combinations(range(120), 2) if abs(starts[a] - starts[b]) < 9]
    assert share_that_lose_one(documents, deduplicated(mix, documents), pairs) >= 0.98


@pytest.mark.parametrize("own", [60, 20])
def test_shared_boilerplate_is_no_reason_to_go_and_hides_no_copy(own, mix):
    draw = random.Random(2)
    boilerplate = words(draw, 120)
    pages = [boilerplate + words(draw, own) for _ in range(2000)]
    documents = [*pages, *(page + words(draw, 11) for page in pages[::10])]
    kept = deduplicated(mix, documents)
    assert own < 60 or kept >= set(range(len(pages)))
    pairs = [(10 * n, len(pages) + n) for n in range(len(pages) // 10)]
    assert share_that_lose_one(documents, kept, pairs) >= 0.98


def test_a_chain_of_small_edits_is_not_one_cluster(mix):
    text = words(random.Random(3), 3000)
    documents = [text[at : at + 300] for at in range(0, 2700, 3)]
    kept = deduplicated(mix, documents + documents[:30])
    assert 60 < len(kept) < 110
    assert share_that_lose_one(documents, kept, [(n, n + 4) for n in range(890)]) >= 0.98
    assert Counter(line["reason"] for line in removed_in())["exact"] == len(kept & set(range(30)))


def test_a_million_copies_of_one_page_need_little_scratch():
    count, page = 1_000_000, np.arange(100, dtype=np.uint32)
    bounds = np.zeros(count, np.int64), np.full(count, 100)
    signer = _signatures.Signer(True, 0.8, None, 0)
    keys, ranks, lengths, ids = signer.sign(page, *bounds, np.arange(count))
    assert len(keys) == count + 8
    rows = buckets.keyed_rows(ids, lengths, keys, ranks).take(keys.argsort())
    pairs = _signatures.match(*rows.columns.values(), rows.lengths, rows.ids, 0.8)
    removed, partners, _ = _signatures.Decider(count).decide(*pairs)
    assert len(pairs[0]) == count == len(removed) + 1 and not partners.any()


def test_a_document_goes_if_it_holds_half_of_an_item(mix, small_parts):
    small_parts(2000)
    draw = random.Random(4)
    prompt = words(draw, 10)
    items = [prompt * (n % 2) + words(draw, draw.choice([3, 12, 13, 30, 80])) for n in range(60)]
    documents = [prompt + words(draw, 30), *bodies(1, 50)]
    for item in items:
        # In running text, the first and the last token are others.
        quoted = (0, *item[1:-1], 0), item[: len(item) // 2], item[: len(item) // 2 + 4]
        documents += [words(draw, 20) + part + words(draw, 20) for part in quoted]
    source("a", documents)
    source("evals", items[:30], bos=True)
    source("more.parquet", items[30:], eos=False, format="parquet")
    options = {"exclude": ["evals", "more.parquet"], "no_shuffle": True, "removed": "removed.jsonl"}
    result = mix("a", "out", **options)
    long = [grams(item) for item in items if len(item) >= 13]
    right = [d for d in documents if all(2 * len(grams(d) & item) < len(item) for item in long)]
    assert [row[:-1] for row in rows_in("out")] == right
    assert not {d for d, item in zip(documents[51::3], items, strict=True) if len(item) >= 13} & {
        *right
    }
    assert (result.benchmark_items, result.skipped_items) == (60, 60 - len(long))
    assert result.sources[0].benchmark_records == len(documents) - len(right) == len(removed_in())
    for line in removed_in():
        matched = line["matched"]
        item = grams(items[matched["record"] - 1 + 30 * (matched["source"] == "more")])
        assert 2 * len(item & grams(documents[line["record"] - 1])) >= len(item)
    top = result.most_matched[0]
    counts = Counter(
        (line["matched"]["source"], line["matched"]["record"]) for line in removed_in()
    )
    assert top.is_benchmark and top.removed == counts[top.source, top.record] == max(
        counts.values()
    )
    assert inspect("out").manifest["mix"]["most_matched"][0]["removed"] == top.removed
    verify("out", deep=True, workers=1)
    source("evals", items[:29], bos=True, overwrite=True)
    with pytest.raises(InputError, match="evals has changed"):
        verify("out", deep=True, workers=1)


def test_nothing_goes_for_being_like_a_document_with_benchmark_text(mix):
    draw = random.Random(5)
    page, item = words(draw, 600), words(draw, 15)
    source("a", [page + item, page])
    source("evals", [item])
    mix("a", "out", dedup="near", exclude="evals")
    assert rows_in("out") == [(*page, EOS)]


@pytest.fixture
def curated(mix, web):
    draw = random.Random(6)
    long = [words(draw, 150) for _ in range(40)]
    source("copies", [row[:-1] for row in web[::9]] + long + [edited(draw, d, 1) for d in long])
    source("evals", [row[:-1] for row in web[1::50]])
    options = {"dedup": "near", "exclude": "evals", "split": "valid=0.1", "max_tokens": 15_000}
    return lambda output, **more: mix(["web", "copies"], output, **options, **more)


def test_the_division_of_work_changes_nothing(curated, small_parts, monkeypatch):
    whole = curated("whole", removed="whole.jsonl")
    assert len(Counter(line["reason"] for line in removed_in("whole.jsonl"))) == 3
    small_parts()
    monkeypatch.setattr(buckets, "MOST_SORTED_AT_ONCE", 10_000)
    stages = [curated("shared", task=(n % 2, 2)).unfinished_stage for n in range(8)]
    assert stages[0] == "sign" and stages[-1] is None
    for result in (curated("shared", removed="shared.jsonl"), curated("forked", workers=2)):
        assert (result.sources, result.most_matched) == (whole.sources, whole.most_matched)
    assert data_in("whole") == data_in("shared") == data_in("forked")
    assert removed_in("shared.jsonl") == removed_in("whole.jsonl")


def test_damaged_scratch_files_are_made_again(curated):
    def stop(progress):
        if progress.input_bytes > 0.7 * progress.total_bytes:
            raise KeyboardInterrupt

    curated("right")
    with pytest.raises(KeyboardInterrupt):
        curated("out", progress=stop)
    for path in Path("out").rglob("*.buckets"):
        path.write_bytes(b"\xff" + path.read_bytes()[1:-1] + b"\xff")
    curated("out")
    assert data_in("out") == data_in("right")


def test_a_dry_run_and_a_finished_mix_give_the_same_list(curated, refused):
    plan = curated("out", dry_run=True, removed="planned.jsonl")
    assert not Path("out").exists() and curated("out").sources == plan.sources
    assert curated("out", removed="out/removed.jsonl").up_to_date
    assert removed_in("out/removed.jsonl") == removed_in("planned.jsonl") != []
    refused(curated, "text.txt exists", output="out", removed="text.txt")
    refused(curated, "would destroy", output="evals", overwrite=True)


def test_what_could_not_be_found_is_refused(mix, code, refused, monkeypatch):
    source("short", [(1, 2, 3)] * 5)
    source("other", bodies(3, 9), model=word_tokenizer("other.json", range(999, -1, -1)))
    write_foreign("foreign", code)
    job = {"sources": "code", "output": "out"}
    refused(mix, "no item has 13 tokens", exclude="short", **job)
    refused(mix, "code and other were tokenized in ways", exclude="other", **job)
    refused(
        mix,
        "other and foreign were",
        sources="foreign",
        output="out",
        model="words.json",
        exclude="other",
    )
    refused(mix, "name an output of", exclude="foreign", **job)
    refused(mix, "Pass --dedup near", dedup="exact", similarity=0.9, **job)
    refused(mix, "Pass one of them", removed="removed.jsonl", **job)
    monkeypatch.setattr(removal, "MOST_BENCHMARK_TOKENS", 10)
    refused(mix, "--exclude can hold 10 tokens", exclude="short", **job)
    monkeypatch.setitem(sys.modules, removal.__name__, None)
    refused(mix, "need the C\\+\\+ kernel", dedup="exact", **job)


def test_the_list_replaces_an_earlier_list_and_no_other_file(mix, refused):
    source("twice", bodies(1, 5) * 2)
    job = partial(mix, "twice", dedup="exact", removed="list.jsonl")
    job("one"), job("two")
    assert len(Path("list.jsonl").read_text().splitlines()) == 5
    Path("list.jsonl").write_text('{"source": "crawl", "text": "Mine."}\n')
    refused(job, "was not written by this tool", output="three")
