"""What the command line says, and that Python can do the same."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from support import SYMBOLS, TOOL, SpmOracle, fields_of, only_message, run

import tokenize_corpus
from tokenize_corpus import Progress, UsageError, encode
from tokenize_corpus.cli.main import COMMANDS
from tokenize_corpus.cli.progress import ProgressDisplay
from tokenize_corpus.options import checks


def test_the_main_job_and_its_summary(corpus, models, kernel):
    special = [f"--special-token={token}" for token in [*SYMBOLS, "<new>"]]
    done = run("--backend", "spm", "--model", models["swiss"], *special, "in.txt", "out.txt")
    oracle = SpmOracle(models["swiss"], [*SYMBOLS, "<new>"])
    right = [oracle(line)[1] for line in corpus]
    assert fields_of("out.txt") == right
    assert done.stdout == b""
    assert re.sub(r"(?<=speed      )[\d.]+ MB/s \(.*\)", "...", done.stderr).splitlines() == [
        "wrote out.txt",
        "  records    400",
        f"  tokens     {sum(map(len, right)):,}",
        "  unknown    0 (0.0000%)",
        "  speed      ...",
        f"  model      {models['swiss']}",
        "  engine     fast",
        "  backend    spm",
        "  id layout  spm",
        "  added      </s> = 2  <medium> = 3  <year> = 4  <month> = 5  "
        f"<new> = {oracle.special['<new>']}",
    ]


@pytest.mark.parametrize(
    ("backend", "named"), [("spm", "</s> <medium> <month>"), ("hf", "<medium> <month>")]
)
def test_the_hint_names_the_symbols_that_were_not_passed(backend, named, corpus, models):
    options = ["--backend", backend, "--model", models["swiss"], "--special-token", "<year>"]
    lines = run(*options, "in.txt", "out.txt").stderr.splitlines()
    assert [line for line in lines if "--special-token" in line] == [lines[0]]
    assert lines[0].startswith(f"hint: the model defines {named};")
    assert run(*options, "--quiet", "in.txt", "out.txt").stderr == ""


def test_only_an_exact_first_argument_is_a_command(work, model):
    Path("encode").write_text("a\n")
    assert run("encode", "--model", model, "encode", "-").stdout.count(b"\n") == 1
    assert run("./encode", "encode", "-", "--model", model).stdout.count(b"\n") == 2


def test_help_is_grouped_shows_examples_and_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "tokenize_corpus", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    headings = re.findall(r"^(\w+).*:$", done.stdout, re.MULTILINE)
    assert headings[:6] == ["Tokenizer", "Conversations", "Input", "Output", "Running", "Other"]
    assert "Examples" in headings
    assert all(
        re.search(rf"\b{name}\b", done.stdout.split("Other commands")[1]) for name in COMMANDS[1:]
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    heavy = "numpy pyarrow rich sentencepiece tokenizers transformers huggingface_hub"
    assert not imported & set(heavy.split())


def test_version():
    assert run("--version").stdout.decode() == f"tokenize-corpus {tokenize_corpus.__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "OUTPUT"),
        (["in.txt"], "OUTPUT"),
        (["in.txt", ""], "OUTPUT is empty"),
        (["--bakend", "spm", "in.txt", "out.txt"], "--backend"),
        (["--backend", "other", "in.txt", "out.txt"], "hf, spm"),
        (["--workers", "0", "in.txt", "out.txt"], "--workers"),
        (["--workers", "many", "in.txt", "out.txt"], "--workers"),
        (["--chunk-size", "0", "in.txt", "out.txt"], "--chunk-size"),
        (["--special-token", "", "in.txt", "out.txt"], "--special-token"),
        (["--eos-token", "\udcff", "in.txt", "out.txt"], "--eos-token"),
    ],
)
def test_bad_usage(arguments, cause, corpus, model):
    assert cause in only_message(run("--model", model, *arguments, status=2).stderr)


def test_sizes():
    sizes = {"100": 100, "4MB": 4 * 10**6, "512KiB": 2**19, "1.5 gb": 15 * 10**8, "2k": 2000, 7: 7}
    assert {size: checks.size("", size) for size in sizes} == sizes
    for size in ("", "-1", "0.1", "4XB", "1,5GB", "MB"):
        with pytest.raises(UsageError, match="not a size"):
            checks.size("", size)


def test_a_usage_error_shows_no_password(work):
    said = run("verify", "--debug", "out", "s3://me:hunter2@bucket/out", status=2).stderr
    assert "s3://bucket/out" in said and "hunter2" not in said


def test_a_traceback_only_with_debug(work):
    assert "Traceback" in run("--debug", "missing.txt", "out.txt", status=1).stderr


def test_names_and_tokens_stay_text_in_the_terminal(corpus, model):
    token = "[red]\x1b[2J"
    done = run("--model", model, "--special-token", token, "in.txt", "out\x1b]0;\udcff.txt")
    assert "\x1b" not in done.stderr
    assert r"[red]\x1b[2J = " in done.stderr
    [manifest] = Path().glob("*.manifest.json")
    assert json.loads(manifest.read_text())["settings"]["special_tokens"] == [token]
    assert r"a\nb" in only_message(run("a\nb", "out.txt", status=1).stderr)


def test_a_terminal_gets_a_bar_with_speed_and_time_left(corpus, model):
    terminal, device = os.openpty()
    command = [*TOOL, "--model", model, "--chunk-size", "10kB", "in.txt", "out.txt"]
    with subprocess.Popen(
        command, stderr=device, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    ) as process:
        os.close(device)
        shown = b""
        with suppress(OSError):  # Linux's way of saying that the other side has closed.
            while block := os.read(terminal, 4096):
                shown += block
    os.close(terminal)
    assert process.returncode == 0
    assert re.search(r"━.*\d+% of .* kB, [\d.]+ MB/s, \d:\d\d:\d\d left", shown.decode())
    assert shown.index(b"loading ") < shown.index(b"MB/s")
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l"), "the cursor stayed hidden"


def test_a_log_gets_an_occasional_plain_line(capsys):
    with ProgressDisplay((), clock=iter(range(100)).__next__) as display:
        for second in range(100):
            done = second * 10**6
            display.show(
                Progress(input_bytes=done, total_bytes=10**8, records=0, tokens=0, hints=())
            )
    assert capsys.readouterr().err.splitlines() == [
        "10% of 100.0 MB, 1.0 MB/s, 0:01:30 left",
        "70% of 100.0 MB, 1.0 MB/s, 0:00:30 left",
    ]


def test_python_prints_nothing_and_reports_progress(corpus, models, capfd):
    seen = []
    result = encode(
        "in.txt", "out.txt", model=models["swiss"], chunk_size=999, progress=seen.append
    )
    assert capfd.readouterr() == ("", "")
    size = Path("in.txt").stat().st_size
    assert [progress.input_bytes for progress in seen] == [*range(0, size, 999), size]
    assert (seen[-1].records, seen[-1].tokens, seen[-1].total_bytes) == (400, result.tokens, size)
    assert result.hints == seen[0].hints != ()
    assert result.files == (Path("out.txt").absolute(),)
