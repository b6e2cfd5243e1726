"""The benchmark runs, and its comparison of outputs can fail. Nothing here looks at a time."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ranks import write_ranks, write_tekken
from support import ROOT, json_lines

pytestmark = pytest.mark.slow


def benchmark(*options):
    command = [sys.executable, ROOT / "benchmarks" / "run.py", "in.txt", "--rounds", "1", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    print(done.stderr)  # pytest shows this if the test fails.
    return done


def test_it_finds_outputs_equal(corpus, models, kernel):
    Path("in.txt").write_text("\ufeff" + "\r\n".join(corpus))
    models = ["--spm-model", models["plain"], "--hf-model", models.json("plain")]
    lines = benchmark(*models, "--only", "speed").stdout.splitlines()
    assert [line[7:].split(";")[0] for line in lines[1::2]] == [
        "spm plain.model: the fast engine equals the library",
        "hf  plain.json: the fast engine equals the library",
    ]
    assert [line[7:].split(":")[0] for line in lines[2::2]] == [
        "spm plain.model, net of start-up",
        "hf  plain.json, net of start-up",
    ]


def test_it_times_the_same_text_as_json_lines_and_in_each_format(corpus, model):
    report = benchmark(
        "--backend", "spm", "--spm-model", model, "--only", "inputs", "--only", "formats"
    ).stdout
    assert report.count("times as long as pieces") == 4
    assert "ok     spm JSON Lines give the same output as text" in report
    assert report.count("of the speed on text") == 2


def test_it_times_compare_and_train(corpus, model):
    options = ["--backend", "spm", "--spm-model", model, "--vocab-size", "150"]
    report = benchmark(*options, "--only", "compare", "--only", "train").stdout
    assert report.count("times as long as") == report.count("largest process") == 2


def test_it_times_a_mix(corpus, model, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import mixing
    from bench import Bench

    monkeypatch.setattr(mixing, "_peers", lambda *_: {})
    bench = Bench("plain", Path("in.txt"), "spm", str(model), 1, 1, Path.cwd())
    time, _, padding = mixing.shuffling(bench)
    assert "times as long as tokenizing" in time.text and "% is padding" in padding.text


def test_it_times_a_cluster_and_the_planning(corpus, model):
    options = ["--backend", "spm", "--spm-model", model, "--cluster-seconds", "0"]
    report = benchmark(*options, "--only", "cluster").stdout
    assert "ok     spm Dask gives the same shards" in report and "planning 100,000" in report


def test_it_makes_the_worst_texts_and_models_of_its_own(corpus, model):
    Path("in.txt").write_text("\n".join([*corpus, "日本語の文"]))
    options = ["--backend", "spm", "--spm-model", model, "--vocab-size", "500"]
    report = benchmark(*options, "--only", "worst", "--only", "tokenizers").stdout
    assert report.count("equals the library") == 5


def test_it_counts_the_records_on_which_a_peer_differs(corpus, model, work, monkeypatch):
    # Right but for the third line.
    fake = f"""#!{sys.executable}
import sys, sentencepiece
if "--version" in sys.argv:
    sys.exit(print("fake 1"))
model, _, output, source = (argument.split("=")[-1] for argument in sys.argv[1:])
rows = sentencepiece.SentencePieceProcessor(model).encode(open(source).read().splitlines())
rows[2].append(5)
open(output, "w").writelines(" ".join(map(str, row)) + "\\n" for row in rows)
"""
    Path("spm_encode").write_text(fake)
    Path("spm_encode").chmod(0o755)
    monkeypatch.setenv("PATH", str(work), prepend=":")
    benchmark("--backend", "spm", "--spm-model", model, "--only", "peers", "--json", "found.json")
    found = json.loads(Path("found.json").read_text())["peers"]["findings"]["spm"]
    rows = [row["figures"] for row in found]
    assert [(row["peer"].split()[0], row["differing"]) for row in rows] == [
        ("sentencepiece", 0),
        ("spm_encode", 1),
        ("tokenize-corpus", 0),
    ]


def test_it_runs_each_kind_of_tokenizer_in_a_zoo(corpus, models, kernel):
    write_ranks("zoo/qwen.tiktoken")
    write_tekken("zoo/tekken.json")
    shutil.copy(models["llama"], "zoo")
    Path("code.jsonl").write_bytes(json_lines(["def f():\n\n    pass\n", *corpus]))
    options = ["--zoo", "zoo", "--code", "code.jsonl", "--pool-step", "3"]
    report = benchmark(*options, "--only", "code").stdout
    assert report.count("; 0 records differ") == 3
    parts = ["--only", "word", "--word-size", "400000"]
    report = benchmark("--zoo", "zoo", "--backend", "tiktoken", *parts).stdout
    assert "bytes of memory a byte" in report
    assert "needs --zoo" in benchmark("--only", "zoo").stderr


def test_it_notices_a_difference(work, models):
    # This model keeps the CR in a piece, which the tool escapes and the baseline does not.
    Path("in.txt").write_bytes(b"a\rb\n")
    parts = ["--only", "speed", "--only", "memory"]
    done = benchmark("--backend", "spm", "--spm-model", models["identity"], *parts)
    assert done.returncode == 1
    assert "MISSED spm identity.model: the fast engine DIFFERS" in done.stdout
    assert done.stdout.count("largest process") == 3


def test_its_figures_for_files_and_batches_reach_the_page(corpus, models, kernel, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setenv("BENCHMARK_PEERS", "none")
    import report

    Path("prose.jsonl").write_bytes(json_lines(corpus))
    given = ["--tokenizer", models.json("plain"), "--documents", "prose.jsonl"]
    benchmark(*given, "--only", "files", "--only", "batches", "--json", "found.json")
    results = json.loads(Path("found.json").read_text())
    places = (f"<!-- table: {part} -->\nold<!-- end -->" for part in ("files", "batches", "zoo"))
    page = report.page("".join(places), results)
    assert page.count("| plain | prose |") == 2 and "differ" not in page and "old" not in page
    assert page.count("has not been measured") == 1
    assert report.picture(results).count(">tokenize-corpus<") == 2


def test_the_manual_shows_the_recorded_results(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import report

    results = json.loads((ROOT / "benchmarks" / "results.json").read_text())
    manual = (ROOT / "docs" / "performance.md").read_text()
    assert report.page(manual, results) == manual
    assert report.picture(results) == (ROOT / "docs" / "peers.svg").read_text()
