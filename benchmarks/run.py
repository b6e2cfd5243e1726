"""Measures tokenize-corpus against its targets, and beside other tools.

Exits with 1 if an output differs from the library's, or a target is missed. The targets are
stated for XLM-R on 2 workers, with a corpus of 100 MB or more that does not repeat itself.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

import cluster
import formats
import other_commands
import peers
import speed
from bench import GPT2, MODEL_FILES, XLMR, Bench, hub_model
from measuring import Finding

Part = Callable[[Bench, argparse.Namespace], Iterable[Finding]]


def beside_peers(bench: Bench, options: argparse.Namespace) -> Iterator[Finding]:
    yield from peers.beside_peers(bench, peers.UNIGRAM_PEERS[bench.backend])
    if bench.backend == "hf" and not options.hf_model:
        gpt2 = replace(bench, name="GPT-2", model=hub_model(GPT2, "hf"))
        yield from peers.beside_peers(gpt2, peers.BYTE_LEVEL_PEERS)


PARTS: dict[str, Part] = {
    "speed": lambda bench, _: speed.on_the_corpus(bench),
    "tokenizers": lambda bench, options: speed.with_other_tokenizers(bench, options.vocab_size),
    "worst": lambda bench, _: speed.on_the_worst_texts(bench),
    "peers": beside_peers,
    "parent": lambda bench, _: formats.parent_time(bench),
    "inputs": lambda bench, _: formats.inputs(bench),
    "formats": lambda bench, _: formats.outputs(bench),
    "memory": lambda bench, _: formats.memory(bench),
    "compare": lambda bench, _: other_commands.comparing(bench),
    "train": lambda bench, options: other_commands.training(bench, options.vocab_size),
    "cluster": lambda bench, options: cluster.sharing(bench, options.cluster_seconds),
}
_SPM_ONLY = ("parent", "compare", "cluster")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a UTF-8 text file")
    parser.add_argument("--only", choices=PARTS, action="append", help="this part; repeatable")
    parser.add_argument("--backend", choices=MODEL_FILES, help="only this one")
    parser.add_argument("--spm-model", help="a .model file; by default XLM-R's")
    parser.add_argument("--hf-model", help="a tokenizer.json; by default XLM-R's")
    parser.add_argument("--vocab-size", type=int, default=32000, help="of what is trained")
    parser.add_argument("--cluster-seconds", type=float, default=30, help="of the job for Dask")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each side")
    parser.add_argument("--json", type=Path, help="for report.py; other parts in it are kept")
    options = parser.parse_args()
    if not options.corpus.is_file() or options.rounds < 1:
        parser.error("give a corpus file that exists, and at least one round")
    return options


def run_part(part: str, backend: str, options: argparse.Namespace) -> Iterator[Finding]:
    given = getattr(options, f"{backend}_model")
    name, model = (Path(given).name, given) if given else ("XLM-R", hub_model(XLMR, backend))
    with tempfile.TemporaryDirectory() as scratch:
        where = Path(scratch)
        bench = Bench(name, options.corpus, backend, model, options.workers, options.rounds, where)
        for finding in PARTS[part](bench, options):
            print(f"{'ok' if finding.met else 'MISSED':6} {backend:3} {finding.text}", flush=True)
            yield finding


def record(path: Path, part: str, backend: str, findings: list[Finding]) -> None:
    results = json.loads(path.read_text()) if path.exists() else {}
    results.setdefault(part, {})[backend] = list(map(asdict, findings))
    path.write_text(json.dumps(results, indent=1) + "\n")


def main() -> int:
    options = parse_options()
    print(f"{options.corpus.stat().st_size / 1e6:.1f} MB, {options.workers} workers", flush=True)
    all_met = True
    for part in options.only or PARTS:
        for backend in MODEL_FILES:
            if options.backend in (None, backend) and (backend == "spm" or part not in _SPM_ONLY):
                findings = list(run_part(part, backend, options))
                all_met &= all(finding.met for finding in findings)
                if options.json:
                    record(options.json, part, backend, findings)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
