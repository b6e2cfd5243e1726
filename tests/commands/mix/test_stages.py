"""--after: over a chain of mixes, nothing is used too often, and nothing held out is trained on."""

import json
import random
import re
import shutil
import tarfile
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from mixes import EOS, bodies, rows_in, source, tokens_in, word_tokenizer, write_foreign
from released import write_65d669f
from support import ARTICLES, json_lines, page, run_guide, write_files

from tokenize_corpus import InputError, TokenDataset, encode, inspect, verify


def test_a_later_stage_takes_what_is_left(mix, web, code, small_parts):
    small_parts()
    mix(["web", "code"], "one", split="valid=0.1", min_length=6, max_tokens=9000)
    mix("code", "two", after="one", max_tokens=2000, pack=50, pack_mode="best-fit")
    more = source("more", bodies(3, 50))
    result = mix(["more", "code", "w=web"], "three", after="two/train", no_shuffle=True)
    mix("code", "unpacked", after="one", max_tokens=2000)
    trained = [row for name in ("one", "unpacked", "three") for row in rows_in(f"{name}/train")]
    assert sorted(trained + rows_in("three/valid")) == [d for d in web + code + more if len(d) >= 6]
    assert set(rows_in("one/valid")) < set(rows_in("three/valid"))
    assert [s.epochs + s.earlier_epochs for s in result.sources] == pytest.approx([1, 1, 1])
    verify("three", deep=True, workers=1)


@pytest.mark.parametrize("no_shuffle", [False, True])
def test_the_least_used_documents_come_first(no_shuffle, mix, code, refused):
    size, uses, after = tokens_in(code), Counter(), None
    job = partial(mix, "code", max_epochs=3, no_shuffle=no_shuffle)
    for name, epochs in (("a", 0.4), ("b", 0.3), ("c", 1.5), ("d", 0.5)):
        result = job(name, after=after, max_tokens=int(size * epochs))
        assert tokens_in(rows_in(name)) == result.tokens == pytest.approx(size * epochs, rel=0.005)
        uses.update(rows_in(after := name))
        assert max(uses.values()) - min(uses[document] for document in code) == 1
    refused(job, "3.20 epochs. Pass --max-epochs 4", output="e", after="d", max_tokens=size // 2)
    job("e", after="d")
    assert uses + Counter(rows_in("e")) == Counter(code * 3)
    refused(job, "used up every source, at --max-epochs 3", output="f", after="e")
    refused(job, "used up code", output="f", after="e", weight="code=1")


def test_each_input_is_counted_in_whatever_order_the_stages_number_them(mix, code):
    source("empty", [])
    mix(["empty", "code"], "one", max_tokens=1000)
    result = mix(["code", "empty"], "two", after="one", dedup="near", removed="removed.jsonl")
    assert [entry["tokens"] for entry in inspect("two").manifest["inputs"]] == [result.tokens, 0]


def test_the_parts_of_a_document_are_one_use(mix, code):
    mix("code", "one", max_length=20, pack=16, pack_mode="best-fit")
    assert mix("code", "two", after="one", max_epochs=2).sources[0].earlier_epochs == 1


def test_among_copies_an_earlier_stages_stays(mix):
    draw = random.Random(0)
    pages = [tuple(draw.choices(range(1, 1000), k=200)) for _ in range(80)]
    source("old", pages[:60] * 2)
    source("new", [(*page, 7) for page in pages])
    mix("old", "one", split="valid=0.2", max_tokens=5000)
    seen = {row[:200] for name in ("train", "valid") for row in rows_in(f"one/{name}")}
    mix(["new", "old"], "both", after="one", dedup="near")
    mix("new", "dropped", after="one", dedup="near", removed="removed.jsonl")
    assert '"source": "old"' not in [
        line[1:16] for line in Path("removed.jsonl").read_text().split("\n")
    ]
    assert set(rows_in("one/valid")) <= set(rows_in("both/valid"))
    for name in ("both", "dropped"):
        rows = rows_in(f"{name}/train") + rows_in(f"{name}/valid")
        fresh = [row[:200] for row in rows if row not in rows_in("one/valid")]
        assert sorted(fresh) == sorted(set(pages) - seen)
        verify(name, deep=True, workers=1)
    assert all(len(row) == 201 for row in rows_in("both/train") if row[:200] in pages[:60])
    shutil.rmtree("old")
    with pytest.raises(InputError, match="one was made from it, and --dedup looks for its copies"):
        mix("new", "other", after="one", dedup="near")


def test_a_copy_of_what_was_taken_goes_even_if_a_new_rule_removes_the_original(mix):
    draw = random.Random(0)
    pages = [tuple(draw.choices(range(1, 1000), k=400)) for _ in range(20)]
    source("old", pages)
    source("evals", [page[:14] for page in pages], record="line")
    source("new", [*(page[14:] for page in pages), *(fresh := bodies(1, 30))])
    mix("old", "one", split="valid=0.5", dedup="near")
    mix(["old", "new"], "two", after="one", exclude="evals")
    assert sorted(row[:-1] for row in rows_in("two/train") + rows_in("two/valid")) == fresh


def test_rules_carry_over_and_may_only_get_stricter(mix, web, code, refused):
    long = [row for row in web if len(row) > 30]
    for name, row in zip(("first", "second"), long, strict=False):
        source(name, [row[:-1]])
    rules = {"split": "valid=0.1", "max_length": 50, "dedup": "near", "exclude": "first"}
    mix("web", "one", max_tokens=3000, **rules)
    job = partial(mix, ["web", "code"], output="two", after="one")
    for change, message in [
        ({"split": "valid=0.2"}, "--split carries over from one, which has valid=0.1"),
        ({"min_length": 4}, "--min-length carries over from one, which has none"),
        ({"overflow": "drop"}, "--overflow carries over"),
        ({"dedup": "exact"}, "only make stricter"),
        ({"similarity": 0.9}, "only make stricter"),
        ({"output": "one", "overwrite": True}, "would destroy"),
        ({"after": "web"}, "it is no mix"),
    ]:
        refused(job, message, **change)
    assert job(dry_run=True, **rules).sources[0].benchmark_records == 1
    assert job(exclude="second", similarity=0.7).sources[0].benchmark_records == 2
    assert max(map(len, rows_in("two/train"))) == 50


def test_a_missing_or_changed_stage_or_source_is_refused(mix, web, code, refused):
    mix("web", "one", max_tokens=3000, split="valid=0.1")
    mix("web", "two", after="one", max_tokens=3000)

    def fails(message, sources="web", after="two"):
        with pytest.raises(Exception, match=message) as raised:
            mix(sources, "three", after=after)
        assert raised.type.__module__.startswith("tokenize_corpus") and not Path("three").exists()

    fails("earlier stage nowhere: nowhere does not exist", after="nowhere")
    source("grown", bodies(1, 950), shard_size="30kB")
    fails("grown has the place or some files of what an earlier stage had", "grown")
    fails("one/valid has the place or some files", "one/valid")
    source("other", bodies(3, 99), model=word_tokenizer("other.json", range(999, -1, -1)))
    fails("tokenized in ways that give", "other")
    origins = Path("two/train/.part-00000.bin.origins")
    origins.write_bytes((kept := origins.read_bytes())[::-1])
    fails("origins has changed")
    origins.write_bytes(kept)
    mix("web", "one", max_tokens=3000, split="valid=0.1", seed=1, overwrite=True)
    fails("earlier stage one has changed")
    shutil.rmtree("one/valid")
    fails("earlier stage one: .* lacks its split valid")


def test_the_same_text_in_another_form_does_not_pass_for_new(mix, code, refused):
    mix("code", "one", max_tokens=3000)
    source("again.parquet", bodies(2, 300, longest=60), format="parquet", bos=True)
    mix("code", "shuffled")
    for name in ("again.parquet", "shuffled"):
        job = partial(mix, name, f"{name}-two", after="one", format="megatron", eos=True)
        refused(job, f"{name} was made from the same text as code")
        job(dedup="exact")
        assert sorted(rows_in("one") + rows_in(f"{name}-two")) == code


def test_copies_that_dedup_cannot_find_are_refused(mix, code, refused):
    mix("code", "cut", max_length=20)
    mix("code", "one", split="valid=0.2", dedup="exact")
    refused(partial(mix, "cut", "two", after="one"), "same text as code.*further source[.]")
    refused(partial(mix, ["code", "cut"], "both", split="valid=0.2"), "cut or written differently")


def test_raw_files_are_known_by_their_bytes_and_fields(mix, refused):
    rows = [json.dumps({"title": f"w{n}", "text": f"w{n} w2", "de": "w3"}) for n in range(99)]
    write_files({"big.jsonl": "\n".join(rows).encode()})
    write_files({f"{name}.jsonl": rows[n].encode() for n, name in enumerate("ab")})
    tokenize = partial(encode, model=word_tokenizer(), format="megatron", workers=1)
    tokenize(["big.jsonl", "a.jsonl"], "first")
    tokenize(["big.jsonl", "b.jsonl"], "mostly")
    tokenize("big.jsonl", "titled", template="{title} {text}")
    tokenize("big.jsonl", "german", text_field="de")
    mix("first", "one")
    refused(partial(mix, "mostly", "two", after="one"), "same text as first.*--dedup exact")
    refused(partial(mix, "titled", "two", after="one", dedup="exact"), "same text as first")
    assert mix("german", "two", after="one").records == 99


def test_foreign_files_are_known_under_another_name(mix, refused):
    documents = [(*body, EOS) for body in bodies(1, 50)]
    write_foreign("f/a", documents)
    write_foreign("f/b", documents[:5])
    write_foreign("g/renamed", documents)
    mix("f/a", "one", model=word_tokenizer())
    for name in ("f", "g/renamed"):
        refused(partial(mix, name, "two", after="one", model="words.json"), "same text as f/a")


def test_a_source_may_move_and_then_be_dropped(mix, web, code):
    mix("code", "one", dedup="exact", max_tokens=2000)
    Path("code").rename("moved")
    mix("moved", "two", after="one", max_tokens=2000)
    assert mix("web", "three", after="two").records == len(web)
    verify("three", deep=True, workers=1)


def test_the_documents_of_a_dropped_row_are_left_for_the_next_stage(mix, code):
    mix("code", "one", pack=2048, pack_tail="drop", no_shuffle=True)
    mix("code", "two", after="one", no_shuffle=True)
    written = tokens_in(rows_in("one"))
    left = [row for n, row in enumerate(code) if tokens_in(code[:n]) >= written]
    assert left and rows_in("two") == left


def test_a_mix_of_the_earlier_release_can_be_carried_on(mix, refused):
    def rows_of(*outputs):
        return Counter(tuple(row.tolist()) for name in outputs for row in TokenDataset(name))

    with tarfile.open(write_65d669f.ARCHIVE) as archive:
        archive.extractall(filter="data")
    sources = ["out/control-tokens", "out/plain"]
    mix(sources, "next", after="out/mix")
    assert rows_of("next/valid") == rows_of("out/mix/valid")
    assert rows_of("next/train", "next/valid", "out/mix/train") == rows_of(*sources)
    verify("next", deep=True, workers=1)

    encode("a.txt", "again", model="bytes", format="parquet", workers=1)
    refused(mix, "the same text as out/plain", sources="again", output="o", after="out/mix")

    mix(sources, "first")
    refused(mix, "the same text as out/", sources="out/mix/train", output="o", after="first")

    # That release gave control tokens in the text their ids, which matters only if it met one.
    encode("a.txt", "new", model="bytes", format="megatron", workers=1)
    assert mix(["out/plain", "new"], "plain", split="valid=0.2").records
    job = partial(mix, ["out/control-tokens", "new"], output="controls")
    for option in ({"split": "valid=0.2"}, {"dedup": "exact"}):
        refused(job, "control-tokens has a control token inside a document", **option)
    write_files({"evals.txt": b"What does the token <|endoftext|> stand for?"})
    encode("evals.txt", "evals", model="bytes", format="megatron", workers=1)
    job = partial(mix, "out/control-tokens", output="controls", split="valid=0.2")
    refused(job, "an item of evals holds <.endoftext.>", exclude="evals")
    assert job(exclude="new").sources[0].benchmark_records


def test_the_walk_through_in_the_manual(demo_files):
    draw, words = random.Random(0), ARTICLES.read_text().split()
    texts = [" ".join(draw.choices(words, k=80)) for _ in range(500)]
    web, math = texts[:400], texts[400:]
    items = [" ".join(text.split()[30:50]) for text in web[100:110]]
    web += [web[0]] * 40 + [f"{text} Share this." for text in web[1:21]]
    sources = {"web": web, "math": math, "evals": [*items, "Why?"]}
    write_files({f"{name}.jsonl": json_lines(own) for name, own in sources.items()})
    said = run_guide("docs/stages.md") + Path("removed.jsonl").read_text()
    for shown in re.findall(r"```(?:text|json)\n(.*?)```", page("docs/stages.md"), re.DOTALL):
        assert shown in said
    trained = [row for stage in ("stage1", "stage2") for row in rows_in(f"{stage}/train")]
    assert len(trained) == len(set(trained)) and not set(trained) & set(rows_in("stage1/valid"))
    assert set(rows_in("stage1/valid")) < set(rows_in("stage2/valid"))
