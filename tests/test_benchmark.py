"""The benchmark runs, and its comparison of outputs can fail. Nothing here looks at a time."""

import subprocess
import sys
from pathlib import Path

from support import ROOT


def benchmark(*options):
    command = [sys.executable, ROOT / "benchmarks" / "run.py", "in.txt", "--rounds", "1", *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_it_finds_outputs_equal(corpus, models, kernel):
    Path("in.txt").write_text("\ufeff" + "\r\n".join(corpus))
    models = ["--spm-model", models["plain"], "--hf-model", models.json("plain")]
    lines = benchmark(*models, "--only", "speed").stdout.splitlines()
    assert [line for line in lines if "equals" in line] == [
        "ok     spm output of the fast engine equals the library's",
        "ok     hf  output of the fast engine equals the library's",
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


def test_it_times_a_cluster_and_the_planning(corpus, model):
    options = ["--backend", "spm", "--spm-model", model, "--cluster-seconds", "0"]
    report = benchmark(*options, "--only", "cluster").stdout
    assert "ok     spm Dask gives the same shards" in report and "planning 100,000" in report


def test_it_notices_a_difference(work, models):
    # This model keeps the CR in a piece, which the tool escapes and the baseline does not.
    Path("in.txt").write_bytes(b"a\rb\n")
    parts = ["--only", "speed", "--only", "memory"]
    done = benchmark("--backend", "spm", "--spm-model", models["identity"], *parts)
    assert done.returncode == 1
    assert "MISSED spm output" in done.stdout
    assert done.stdout.count("largest process") == 3
