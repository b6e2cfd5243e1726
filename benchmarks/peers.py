"""Other tools on the same text and cores, each writing ids, and how many records they get wrong.

`python benchmarks/peers.py [NAME...]` installs those that need an environment of their own, under
build/peers or the folder that BENCHMARK_PEERS names.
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
from functools import cache, partial
from itertools import chain, islice, pairwise, starmap, zip_longest
from operator import ne
from pathlib import Path
from typing import Any

from bench import Bench
from measuring import (
    Finding,
    Run,
    figures_of,
    measure,
    rate,
    runs_in_alternation,
    script,
    spread,
    tool,
)

_BUILD = Path(__file__).parent.parent / "build"
ENVIRONMENTS = Path(os.environ.get("BENCHMARK_PEERS") or _BUILD / "peers")
REQUIREMENTS = {
    "datatrove": ["datatrove", "tokenizers<1", "orjson"],
    "tokenizers-1": ["tokenizers>=1,<2", "numpy"],
    "tokie": ["tokie", "numpy"],
    "gigatoken": ["gigatoken"],
    "fastokens": ["fastokens", "numpy"],
    "datatrove-minhash": [
        "datatrove",
        "orjson",
        "xxhash<4",
        "regex",
        "tokenizers",
        "spacy",
        "nltk",
    ],
    "rensa": ["rensa"],
    "gigabpe": ["gigabpe"],
    "rustbpe": ["rustbpe"],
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
        seconds, wrong = side["seconds"], side["differing"]
        yield Finding(
            f"{bench.name}, {side['peer']}: {rate(size, seconds):.1f} MB/s, "
            f"{spread(seconds)}; {wrong:,} records differ",
            name != TOOL or not wrong,
            {"case": bench.name, "bytes": size} | side,
        )


def timed_beside(bench: Bench, names: list[str]) -> dict[str, dict[str, Any]]:
    """Return the figures of the tool and of each installed peer. The first is the reference."""
    jobs = {name: partial(run, bench, name) for name in [*installed(names), TOOL]}
    if bench.reference_step > 1:
        jobs[names[0]] = partial(_scaled_run, bench, names[0])
    return {
        name: {"peer": label(name), "differing": differing(bench, names[0], name)} | figures_of(own)
        for name, own in runs_in_alternation(jobs, bench.rounds).items()
    }


def differing(bench: Bench, reference: str, name: str) -> int:
    """Count the records on which the last outputs of two sides differ."""
    if name == reference:
        return 0
    found = _records(bench, name, bench.reference_step)
    return sum(starmap(ne, zip_longest(_records(bench, reference, 1), found)))


def note_of(differing_records: int) -> str:
    return f" (records that differ: {differing_records:,})" if differing_records else ""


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


def program_of(name: str) -> str:
    """Return the program that runs a side, or nothing if that is not installed."""
    if name in REQUIREMENTS:
        return shutil.which(ENVIRONMENTS / name / "bin" / "python") or ""
    return (shutil.which(name) or "") if name == "spm_encode" else sys.executable


def installed(names: list[str]) -> list[str]:
    return list(filter(program_of, names))


@cache
def label(name: str) -> str:
    if name == TOOL:
        return name
    package = name.partition("-")[0]
    asking = ["-c", f"from importlib.metadata import version; print(version({package!r}))"]
    command = [program_of(name), *(["--version"] if name == "spm_encode" else asking)]
    version = subprocess.run(command, capture_output=True, text=True).stdout.split()[-1]
    return f"{package} {version}{_MANNERS.get(name, '')}"


def run(bench: Bench, name: str) -> Run:
    """Have one side write the ids of the corpus, and nothing else."""
    if name == TOOL:
        return tool(*bench.prepare("bin", name="out.bin"), "--no-eos")
    os.environ.update(RAYON_NUM_THREADS=str(bench.workers), TRANSFORMERS_VERBOSITY="error")
    output, model, source = bench.scratch / name, bench.model, bench.corpus
    program = program_of(name)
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


def run_on_sample(bench: Bench, name: str, stop: int | None = None) -> Run:
    """Run on one record in `reference_step`, up to the record `stop`."""
    sample = replace(bench, corpus=bench.scratch / f"sample{bench.corpus.suffix}")
    with bench.corpus.open("rb") as lines, sample.corpus.open("wb") as file:
        file.writelines(islice(lines, 0, stop, bench.reference_step))
    return run(sample, name)


def _scaled_run(bench: Bench, name: str) -> Run:
    """Run on a sample of the corpus, and scale that time up. Start-up is left out of it."""
    start, whole = run_on_sample(bench, name, 1), run_on_sample(bench, name)
    sample = bench.scratch / f"sample{bench.corpus.suffix}"
    scale = bench.corpus.stat().st_size / sample.stat().st_size
    return Run((whole.seconds - start.seconds) * scale, whole.megabytes)


def _without_template(bench: Bench) -> str:
    """datatrove has no way to leave out the tokens that a template adds."""
    edited = str(bench.scratch / "no-template.json")
    edit = "t = Tokenizer.from_file(argv[1]); t.post_processor = None; t.save(argv[2])"
    measure("-c", f"from sys import argv; from tokenizers import *; {edit}", bench.model, edited)
    return edited


def _records(bench: Bench, name: str, step: int) -> Iterator["array[int]"]:
    """No part with a step over 1 runs spm_encode or datatrove."""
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
    for peer in sys.argv[1:] or REQUIREMENTS:
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENTS / peer], check=True)
        pip = ENVIRONMENTS / peer / "bin" / "pip"
        subprocess.run([pip, "install", "--quiet", *REQUIREMENTS[peer]], check=True)
