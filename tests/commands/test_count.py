"""`count` gives the figures of the libraries' own tokens."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tiktoken
from ranks import LLAMA3, small_ranks, write_ranks
from support import HfOracle, SpmOracle, as_pipe, json_lines, prose, run, snapshot, write_files

from tokenize_corpus import InputError, count, encode

TEXTS = {"a.txt": [*prose(1, 300), "𓀀 Zürich"], "empty.txt": [], "b.jsonl": ["a\nb", "", "c 𓀀"]}


@pytest.fixture
def files(work):
    lines = "\r\n".join(TEXTS["a.txt"]).encode()
    write_files({"a.txt": lines, "empty.txt": b"", "b.jsonl": json_lines(TEXTS["b.jsonl"])})
    return list(TEXTS)


def check(figures, texts, oracle, unknown_id):
    rows = [oracle(text)[0] for text in texts]
    lengths, size = list(map(len, rows)), len("".join(texts).encode())
    assert (figures.records, figures.bytes, figures.tokens) == (len(rows), size, sum(lengths))
    assert figures.unknown_tokens == sum(row.count(unknown_id) for row in rows)
    if rows:
        assert figures.bytes_per_token == size / sum(lengths)
        assert figures.unknown_rate == figures.unknown_tokens / sum(lengths) > 0
        right = np.percentile(lengths, [0, 50, 90, 99, 100], method="inverted_cdf")
        assert list(vars(figures.lengths).values()) == right.tolist()
    else:
        assert figures.lengths is None


def test_each_tokenizer_and_each_input(files, models, engine, work):
    paths, before = [models["bpe"], models.json("plain")], snapshot(work)
    options = {"match_specials": True, "engine": engine, "workers": 2, "chunk_size": 3000}
    result = count(files, model=paths, **options)
    oracles = [(SpmOracle(paths[0], ["</s>"]), 0), (HfOracle(paths[1]), 3)]
    for path, found, oracle in zip(paths, result.tokenizers, oracles, strict=True):
        assert (found.model, [entry.name for entry in found.inputs]) == (str(path), files)
        check(found, [text for texts in TEXTS.values() for text in texts], *oracle)
        for entry in found.inputs:
            check(entry, TEXTS[entry.name], *oracle)
    assert snapshot(work) == before


def test_it_counts_what_encode_writes(files, model):
    options = {"model": model, "eos": True, "skip_empty": True, "special_token": "Zü", "workers": 1}
    [found] = count(files, **options).tokenizers
    encode(files, "out.txt", **options)
    lines = Path("out.txt").read_text().splitlines()
    assert (found.records, found.tokens) == (len(lines), sum(len(n.split(" ")) for n in lines))


def test_bad_records(work, model):
    Path("in.csv").write_text("id,text\n1,a\nragged\n")
    with pytest.raises(InputError, match=r"in\.csv, line 3"):
        count("in.csv", model=model)
    result = count("in.csv", model=model, on_error="skip")
    assert (result.tokenizers[0].records, result.bad_records) == (1, 1)


def test_a_pipe_serves_two_tokenizers(files, models):
    paths, data = [models["plain"], models["bpe"]], Path("a.txt").read_bytes()
    flags = [f"--model={path}" for path in paths]
    found = json.loads(run("count", *flags, "--json", "-", input=data).stdout)["tokenizers"]
    right = [sum(len(ids) for ids, _ in map(SpmOracle(path), TEXTS["a.txt"])) for path in paths]
    assert [(t["tokens"], t["inputs"][0]["records"]) for t in found] == [(n, 301) for n in right]
    lines = run("count", *flags, as_pipe(data, "a\x1b"), "empty.txt").stdout.decode().splitlines()
    assert lines[0].endswith(f"): {right[0]:,} tokens")
    assert f"{right[1] / right[0]:.2f} times as many" in lines[6]
    assert [line.split()[:2] for line in lines[2:5]] == [
        [r"a\x1b", "301"],
        ["empty.txt", "0"],
        ["all", "301"],
    ]


def test_a_commands_name_is_the_command_even_beside_such_a_file(corpus, model):
    Path("count").write_text("one\ntwo\n")
    before = Path("in.txt").read_bytes()
    assert b"400" in run("count", "in.txt", "--model", model).stdout
    assert Path("in.txt").read_bytes() == before
    assert run("./count", "-", "--model", model).stdout.count(b"\n") == 2


def test_inputs_with_one_label_are_counted_together(work, model):
    texts = {name: prose(seed, 20) for seed, name in enumerate(["a/1", "a/2", "b", "c"])}
    write_files({f"{name}.txt": "\n".join([*lines, ""]).encode() for name, lines in texts.items()})
    lengths = {name: [*map(len, SpmOracle(model).processor.encode(t))] for name, t in texts.items()}
    web = [*lengths["a/1"], *lengths["a/2"], *lengths["c"]]
    (found,) = count(["web=a", "b.txt", "web=c.txt"], model=model, workers=1).tokenizers
    assert [(own.name, own.tokens, own.lengths.longest) for own in found.inputs] == [
        ("web", sum(web), max(web)),
        ("b.txt", sum(lengths["b"]), max(lengths["b"])),
    ]


def test_a_pattern_is_only_for_the_ranks_files_among_the_models(corpus, model, refused):
    job = partial(count, "in.txt", pattern=LLAMA3, literal_specials=True, workers=1)
    ranks, pieces = job(model=[write_ranks(), model]).tokenizers
    library = tiktoken.Encoding(
        "", pat_str=LLAMA3, mergeable_ranks=small_ranks(), special_tokens={}
    )
    assert ranks.tokens == sum(map(len, library.encode_ordinary_batch(corpus)))
    assert pieces.tokens == sum(map(len, SpmOracle(model).processor.encode(corpus)))
    refused(job, "--pattern is only for a tiktoken ranks file", model=[model, model])
