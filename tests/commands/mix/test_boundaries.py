"""Every document of a mix has the same BOS and EOS, and flat outputs get a separator."""

from functools import partial

import pytest
from mixes import BOS, EOS, PAD, bodies, rows_in, source, word_tokenizer, write_foreign

from tokenize_corpus import decode, encode, inspect, verify

DOCUMENTS = [(), *bodies(1, 30), ()]


@pytest.mark.parametrize(
    ("flags", "before", "after"),
    [
        ({"eos": True}, (), (EOS,)),
        ({"bos": True}, (BOS,), ()),
        ({"bos": True, "eos": True}, (BOS,), (EOS,)),
        ({"no_eos": True}, (), ()),
        ({"eos": True, "eos_token": "<pad>"}, (), (PAD,)),
    ],
)
def test_every_document_gets_just_the_tokens_asked_for(flags, before, after, mix):
    names = []
    for bos, eos in ((False, False), (False, True), (True, False), (True, True)):
        names.append(f"bos-{bos}-eos-{eos}")
        source(names[-1], DOCUMENTS, bos=bos, eos=eos)
    write_foreign("foreign", [(*d, *[EOS] * (len(d) % 2)) for d in DOCUMENTS])
    mix([*names, "foreign"], "out", model="words.json", no_shuffle=True, **flags)
    assert rows_in("out") == [(*before, *document, *after) for document in DOCUMENTS] * 5
    assert list(decode("out")) == [" ".join(f"w{n}" for n in d) for d in DOCUMENTS] * 5
    verify("out", deep=True, workers=1)
    mix("out", "again", max_length=9)
    assert all(
        row == (*before, *row[len(before) : len(row) - len(after)], *after)
        for row in rows_in("again")
    )


def test_the_added_tokens_count_in_lengths_and_the_budget(mix):
    source("a", [(5,) * 8] * 50, eos=False)
    mix("a", "out", bos=True, eos=True, max_length=6, max_tokens=120)
    assert rows_in("out") == [(BOS, 5, 5, 5, 5, EOS)] * 20


def test_sources_that_differ_are_refused(mix, code, refused):
    source("bare", DOCUMENTS, eos=False)
    source("both", DOCUMENTS, bos=True)
    write_foreign("some", [(1, 2, EOS), (3, 4)])
    job, flags = partial(mix, output="out.parquet"), ".*--eos, --bos.*--no-eos"
    refused(job, f"EOS </s>, and those of bare have no BOS or EOS{flags}", sources=["code", "bare"])
    refused(job, f"those of both have the BOS <s> and{flags}", sources=["code", "both"])
    job = partial(job, sources="some", model="words.json")
    refused(job, f"only some documents of some have the EOS{flags}")
    refused(job, "do not have the EOS <pad>. Pass --eos", eos_token="<pad>")


def test_documents_run_together_only_if_that_was_asked_for(mix, work, refused):
    (work / "in.txt").write_text("w1 w2\nw3\n")
    encode("in.txt", "a.parquet", model=word_tokenizer(), workers=1)
    write_foreign("foreign", [(1, 2)])
    for options in ({"format": "bin"}, {"pack": 2}, {"sources": "foreign", "model": "words.json"}):
        job = {"sources": "a.parquet", "output": "out"} | options
        refused(mix, "would run together.*--eos, --bos.*--no-eos", **job)
    assert mix("a.parquet", "rows").tokens == 3
    mix("a.parquet", "bare", format="bin", no_eos=True)
    assert mix("bare", "again", pack=2).tokens == 3
    assert inspect("again").manifest["settings"]["no_eos"]
