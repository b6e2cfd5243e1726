"""Times tokenize-corpus beside the library in a pool, and measures its memory.

Exits with 1 if an output differs from the library's, or a target is missed. The targets are
stated for XLM-R on 2 workers, with a corpus of 100 MB or more that does not repeat itself.
"""

import argparse
import filecmp
import json
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cluster
from json_corpus import write_json_lines
from measuring import MEMORY_REPEATS, Finding, Run, at_most, level, measure, spread, tool
from other_commands import comparing, training

SPEED_TARGETS = {"spm": 3.0, "hf": 20.0}
# The least speed on JSON Lines, as a share of that on the same text in a plain file.
JSON_LINES_TARGET = 0.7
# The most time that each format may take, as a multiple of that for pieces.
FORMAT_TARGETS = {"megatron": 1.0, "fairseq": 1.0, "bin": 1.0, "parquet": 1.5}
MEMORY_LIMIT_MB = 600

PARTS = ("speed", "inputs", "formats", "memory", "compare", "train", "cluster")

XLMR = "FacebookAI/xlm-roberta-base"
XLMR_FILES = {"spm": "sentencepiece.bpe.model", "hf": "tokenizer.json"}


@dataclass(frozen=True)
class Bench:
    corpus: Path
    backend: str
    model: str
    workers: int
    scratch: Path

    def baseline(self, output: Path) -> Run:
        script = Path(__file__).with_name("library_pool.py")
        output.unlink(missing_ok=True)
        return measure(script, self.backend, self.model, self.corpus, output, self.workers)

    def tool(self, output_format: str, *inputs: Path) -> tuple[Run, Path]:
        folder = self.scratch / "tool"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        options = ["--backend", self.backend, "--model", self.model, "--workers", self.workers]
        paths = [*(inputs or [self.corpus]), folder / "out"]
        return tool("--format", output_format, *options, *paths), folder / "out"

    def speed(self, rounds: int) -> list[Finding]:
        reference = self.scratch / "reference.txt"
        theirs, ours, equal = [], [], True
        for _ in range(rounds):
            theirs.append(self.baseline(reference).seconds)
            run, output = self.tool("pieces")
            ours.append(run.seconds)
            equal &= filecmp.cmp(reference, output, shallow=False)
        engine = json.loads(Path(f"{output}.manifest.json").read_text())["engine"]
        ratio = statistics.median(theirs) / statistics.median(ours)
        target = SPEED_TARGETS[self.backend]
        return [
            Finding(f"output of the {engine} engine equals the library's", equal),
            Finding(
                f"{ratio:.1f}x the baseline (target {target:g}x): "
                f"{self._timing(ours)} against {self._timing(theirs)}",
                ratio >= target,
            ),
        ]

    def input_formats(self, rounds: int) -> list[Finding]:
        reference = self.tool("pieces")[1].replace(self.scratch / "from-text.txt")
        inputs = {"text": self.corpus} | write_json_lines(self.corpus, self.scratch)
        times: dict[str, list[float]] = {name: [] for name in inputs}
        equal = True
        for _ in range(rounds):
            for name, path in inputs.items():
                run, output = self.tool("pieces", path)
                times[name].append(run.seconds)
                equal &= filecmp.cmp(reference, output, shallow=False)
        plain = times.pop("text")
        findings = [Finding("JSON Lines give the same output as text", equal)]
        for name, seconds in times.items():
            share = statistics.median(plain) / statistics.median(seconds)
            text = (
                f"{name}: {share:.0%} of the speed on text (target {JSON_LINES_TARGET:.0%}): "
                f"{self._timing(seconds)} against {self._timing(plain)}"
            )
            findings.append(Finding(text, share >= JSON_LINES_TARGET))
        return findings

    def output_formats(self, rounds: int) -> list[Finding]:
        times: dict[str, list[float]] = {name: [] for name in ("pieces", *FORMAT_TARGETS)}
        for _ in range(rounds):
            for name, seconds in times.items():
                seconds.append(self.tool(name)[0].seconds)
        pieces = times.pop("pieces")
        return [
            at_most(FORMAT_TARGETS[name], name, seconds, "pieces", pieces)
            for name, seconds in times.items()
        ]

    def memory(self, output_format: str) -> Finding:
        once = self.tool(output_format)[0]
        repeated = self.tool(output_format, *[self.corpus] * MEMORY_REPEATS)[0]
        return level(output_format, once, repeated, MEMORY_LIMIT_MB)

    def _timing(self, seconds: list[float]) -> str:
        rate = self.corpus.stat().st_size / statistics.median(seconds) / 1e6
        return f"{rate:.1f} MB/s ({spread(seconds)})"


def xlmr_file(backend: str) -> str:
    from huggingface_hub import hf_hub_download

    return hf_hub_download(XLMR, XLMR_FILES[backend])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a UTF-8 text file")
    parser.add_argument("--backend", choices=SPEED_TARGETS, help="only this one")
    parser.add_argument("--spm-model", help="a .model file; by default XLM-R's")
    parser.add_argument("--hf-model", help="a tokenizer.json; by default XLM-R's")
    parser.add_argument("--vocab-size", type=int, default=32000, help="of what is trained")
    parser.add_argument("--cluster-seconds", type=float, default=30, help="of the job for Dask")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each side")
    parser.add_argument("--only", choices=PARTS, action="append", help="this part; repeatable")
    options = parser.parse_args()
    if not options.corpus.is_file() or options.rounds < 1:
        parser.error("give a corpus file that exists, and at least one round")

    print(f"{options.corpus.stat().st_size / 1e6:.1f} MB, {options.workers} workers", flush=True)
    all_met = True
    for backend in [options.backend] if options.backend else SPEED_TARGETS:
        model = getattr(options, f"{backend}_model") or xlmr_file(backend)
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(options.corpus, backend, model, options.workers, Path(scratch))
            parts = options.only or PARTS
            findings = bench.speed(options.rounds) if "speed" in parts else []
            if "inputs" in parts:
                findings += bench.input_formats(options.rounds)
            if "formats" in parts:
                findings += bench.output_formats(options.rounds)
            if "memory" in parts:
                findings += map(bench.memory, ("pieces", "parquet", "megatron"))
            if "compare" in parts and backend == "spm":
                findings += comparing(
                    options.corpus, model, options.workers, options.rounds, bench.scratch
                )
            if "train" in parts:
                findings += training(
                    options.corpus, backend, options.vocab_size, options.rounds, bench.scratch
                )
            if "cluster" in parts and backend == "spm":
                job = options.corpus, model, options.workers, options.rounds, bench.scratch
                findings += cluster.dask(*job, options.cluster_seconds)
                findings.append(cluster.planning(model, options.rounds, bench.scratch))
        for finding in findings:
            print(f"{'ok' if finding.met else 'MISSED':6} {backend:3} {finding.text}", flush=True)
            all_met &= finding.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
