"""Other tools on the same text and cores, each writing ids, and how many records they get wrong.

`python benchmarks/peers.py` installs those that need an environment of their own.
"""

import json
import os
import shutil
import subprocess
import sys
from array import array
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise, starmap, zip_longest
from operator import ne
from pathlib import Path
from typing import Any

from bench import Bench
from measuring import Finding, Run, figures_of, measure, rate, runs_in_alternation, script, spread

ENVIRONMENTS = Path(__file__).parent.parent / "build" / "peers"
REQUIREMENTS = {
    "datatrove": ["datatrove", "tokenizers<1", "orjson"],
    "tokenizers-1": ["tokenizers>=1,<2"],
    "tokie": ["tokie", "numpy"],
    "gigatoken": ["gigatoken"],
}
TOOL = "tokenize-corpus"
# The first of each is the reference.
UNIGRAM_PEERS = {
    "spm": ["sentencepiece", "spm_encode"],
    "hf": ["tokenizers", "transformers", "datatrove", "tokenizers-1", "tokie"],
}
BYTE_LEVEL_PEERS = ["tokenizers", "tokenizers-1", "tokie", "gigatoken"]
_MANNERS = {
    "sentencepiece": " in a pool",
    "tokenizers": " in a pool",
    "tiktoken": " in a pool",
    "transformers": ", line by line",
    "spm_encode": ", one thread",
}


def beside_peers(bench: Bench, names: list[str]) -> Iterator[Finding]:
    bench = replace(bench, corpus=without_blank_lines(bench))
    size = bench.corpus.stat().st_size
    for name, side in timed_beside(bench, names).items():
        seconds, differing = side["seconds"], side["differing"]
        yield Finding(
            f"{bench.name}, {side['peer']}: {rate(size, seconds):.1f} MB/s, "
            f"{spread(seconds)}; {differing:,} records differ",
            name != TOOL or not differing,
            {"case": bench.name, "bytes": size} | side,
        )


def timed_beside(bench: Bench, names: list[str]) -> dict[str, dict[str, Any]]:
    """Return the figures of the tool and of each installed peer. The first is the reference."""
    os.environ.update(RAYON_NUM_THREADS=str(bench.workers), TRANSFORMERS_VERBOSITY="error")
    programs = {name: program for name in names if (program := _program(name))}
    jobs = {name: partial(_run, bench, name, program) for name, program in programs.items()}
    if bench.reference_step > 1:
        jobs[names[0]] = partial(_scaled_run, bench, names[0], programs[names[0]])
    runs = runs_in_alternation(jobs | {TOOL: partial(_run_tool, bench)}, bench.rounds)
    labels = {name: _label(name, program) for name, program in programs.items()} | {TOOL: TOOL}
    return {
        name: {"peer": labels[name], "differing": _differing(bench, names[0], name)}
        | figures_of(own)
        for name, own in runs.items()
    }


def _differing(bench: Bench, reference: str, name: str) -> int:
    if name == reference:
        return 0
    found = _records(bench, name, bench.reference_step)
    return sum(starmap(ne, zip_longest(_records(bench, reference, 1), found)))


def without_blank_lines(bench: Bench) -> Path:
    """Several peers drop them. datatrove gets the same lines as JSON, in a file for each worker."""
    plain, folder = bench.scratch / "lines.txt", bench.scratch / "lines"
    folder.mkdir(exist_ok=True)
    share = bench.corpus.stat().st_size // bench.workers + 1
    with ExitStack() as held:
        lines = held.enter_context(bench.corpus.open(encoding="utf-8-sig", newline="\n"))
        paths = [plain, *(folder / f"{number:04}.jsonl" for number in range(bench.workers))]
        whole, *parts = (held.enter_context(path.open("wb")) for path in paths)
        for text in filter(str.strip, (line.rstrip("\r\n") for line in lines)):
            record = json.dumps({"text": text}, ensure_ascii=False)
            parts[whole.tell() // share].write(f"{record}\n".encode())
            whole.write(f"{text}\n".encode())
    return plain


def _program(name: str) -> str | None:
    if name in REQUIREMENTS:
        return shutil.which(ENVIRONMENTS / name / "bin" / "python")
    return shutil.which(name) if name == "spm_encode" else sys.executable


def _label(name: str, program: str) -> str:
    package = name.removesuffix("-1")
    asking = ["-c", f"from importlib.metadata import version; print(version({package!r}))"]
    command = [program, *(["--version"] if name == "spm_encode" else asking)]
    version = subprocess.run(command, capture_output=True, text=True).stdout.split()[-1]
    return f"{package} {version}{_MANNERS.get(name, '')}"


def _run(bench: Bench, name: str, program: str) -> Run:
    output, model, source = bench.scratch / name, bench.model, bench.corpus
    if name == "spm_encode":
        options = [f"--model={model}", "--output_format=id", f"--output={output}"]
        return measure(*options, source, program=program)
    if name == "datatrove":
        shutil.rmtree(output, ignore_errors=True)
        model, source = _without_template(bench), bench.scratch / "lines"
    else:
        output.unlink(missing_ok=True)
    arguments = [name, model, source, output, bench.workers, bench.pattern or ""]
    return measure(script("peer"), *arguments, program=program)


def _scaled_run(bench: Bench, name: str, program: str) -> Run:
    """Run on a part of the corpus, and scale that time up. Start-up is left out of it."""
    part = replace(bench, corpus=bench.scratch / f"part{bench.corpus.suffix}")
    runs = []
    for stop in (1, None):
        with bench.corpus.open("rb") as lines, part.corpus.open("wb") as file:
            file.writelines(islice(lines, 0, stop, bench.reference_step))
        runs.append(_run(part, name, program))
    scale = bench.corpus.stat().st_size / part.corpus.stat().st_size
    return Run((runs[1].seconds - runs[0].seconds) * scale, runs[1].megabytes)


def _without_template(bench: Bench) -> str:
    """datatrove has no way to leave out the tokens that a template adds."""
    edited = str(bench.scratch / "no-template.json")
    edit = "t = Tokenizer.from_file(argv[1]); t.post_processor = None; t.save(argv[2])"
    measure("-c", f"from sys import argv; from tokenizers import *; {edit}", bench.model, edited)
    return edited


def _run_tool(bench: Bench) -> Run:
    return bench.tool("bin", name="out.bin")


def _records(bench: Bench, name: str, step: int) -> Iterator["array[int]"]:
    """Only the zoo has a step over 1, and it runs neither spm_encode nor datatrove."""
    output = bench.output.with_suffix(".bin") if name == TOOL else bench.scratch / name
    if name == "spm_encode":
        with output.open("rb") as lines:
            yield from (array("I", map(int, line.split())) for line in lines)
    elif name == "datatrove":
        for path in sorted(output.glob("*.ds")):
            yield from _rows(path, Path(f"{path}.index"), 1)
    else:
        yield from _rows(output, Path(f"{output}.ends"), step)


def _rows(ids: Path, index: Path, step: int) -> Iterator["array[int]"]:
    ends = array("Q", index.read_bytes())
    width = ids.stat().st_size // ends[-1] if ends else 4
    with ids.open("rb") as file:
        for start, end in islice(pairwise(chain([0], ends)), 0, None, step):
            file.seek(start * width)
            yield array("I", array("H" if width == 2 else "I", file.read((end - start) * width)))


if __name__ == "__main__":
    for peer, requirements in REQUIREMENTS.items():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENTS / peer], check=True)
        pip = ENVIRONMENTS / peer / "bin" / "pip"
        subprocess.run([pip, "install", "--quiet", *requirements], check=True)
