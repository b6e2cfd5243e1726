"""Measures tokenize-corpus against its targets, and beside other tools.

Exits with 1 if an output differs from the library's, or a target is missed. The targets are
stated for 2 workers, with a corpus of 100 MB or more that does not repeat itself.

A new part is a function that yields findings, and a row in PARTS. The rows of its findings fill
the table that has its name in docs/performance.md.
"""

import argparse
import json
import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import chat
import cluster
import compressed
import curation
import formats
import long_word
import mixing
import other_commands
import peers
import speed
import steady
import tables
import training
import zoo
from bench import GPT2, MODEL_FILES, XLMR, Bench, hub_model
from measuring import Finding

BACKENDS = (*MODEL_FILES, "tiktoken")


class Part(NamedTuple):
    run: Callable[[Bench, argparse.Namespace], Iterable[Finding]]
    # It runs once for each of these, with XLM-R as the model where the backend has it.
    backends: tuple[str, ...] = tuple(MODEL_FILES)
    # Without these options it is left out. A part that is given tokenizers gets no XLM-R.
    needs: tuple[str, ...] = ()


def beside_peers(bench: Bench, options: argparse.Namespace) -> Iterator[Finding]:
    yield from peers.beside_peers(bench, peers.UNIGRAM_PEERS[bench.backend])
    if bench.backend == "hf" and not options.hf_model:
        gpt2 = replace(bench, name="GPT-2", model=hub_model(GPT2, "hf"))
        yield from peers.beside_peers(gpt2, peers.BYTE_LEVEL_PEERS)


def sampled(bench: Bench, options: argparse.Namespace) -> Bench:
    return replace(bench, reference_step=options.pool_step)


def first_in_zoo(bench: Bench, options: argparse.Namespace) -> list[Bench]:
    return zoo.tokenizers_in(options.zoo, bench)[:1] if options.zoo else []


def endless_word(bench: Bench, options: argparse.Namespace) -> Iterator[Finding]:
    for case in ([bench] if bench.model else []) + first_in_zoo(bench, options):
        yield long_word.one_letter(case, options.word_size)


def steady_part(measure: Callable[[Bench], Finding]) -> Part:
    def run(bench: Bench, options: argparse.Namespace) -> Iterator[Finding]:
        return map(measure, steady.cases(bench, options.tokenizer, options.documents))

    return Part(run, ("hf",), ("tokenizer", "documents"))


def compressed_inputs(bench: Bench, options: argparse.Namespace) -> Iterator[Finding]:
    return compressed.unpacking(next(steady.cases(bench, options.tokenizer, options.documents)))


_ONCE = ("spm",)
PARTS = {
    "files": steady_part(steady.from_a_file),
    "batches": steady_part(steady.in_memory),
    "compressed": Part(compressed_inputs, ("hf",), ("tokenizer", "documents")),
    "zoo": Part(lambda b, o: zoo.on_text(o.zoo, sampled(b, o)), BACKENDS, ("zoo",)),
    "code": Part(
        lambda b, o: zoo.on_documents(o.zoo, sampled(b, o), o.code), BACKENDS, ("zoo", "code")
    ),
    "word": Part(endless_word, BACKENDS),
    "earlier": Part(lambda b, o: speed.beside_an_earlier_version(b, o.earlier), needs=("earlier",)),
    "library": Part(lambda b, _: speed.on_the_library_engine(b)),
    "speed": Part(lambda b, _: speed.on_the_corpus(b)),
    "tokenizers": Part(lambda b, o: speed.with_other_tokenizers(b, o.vocab_size)),
    "worst": Part(lambda b, _: speed.on_the_worst_texts(b)),
    "peers": Part(beside_peers),
    "parent": Part(lambda b, _: formats.parent_time(b), _ONCE),
    "inputs": Part(lambda b, _: formats.inputs(b)),
    "tables": Part(lambda b, _: tables.speed(b), _ONCE),
    "table-memory": Part(lambda b, _: tables.memory(b), _ONCE),
    "count": Part(lambda b, _: tables.counting(b), _ONCE),
    "formats": Part(lambda b, _: formats.outputs(b)),
    "memory": Part(lambda b, _: formats.memory(b)),
    "compare": Part(lambda b, _: other_commands.comparing(b), _ONCE),
    "train": Part(lambda b, o: other_commands.training(b, o.vocab_size), _ONCE),
    "training": Part(lambda b, o: training.bpe(b, o.vocab_size), ("hf",)),
    "chat": Part(lambda b, _: chat.beside_transformers(b), ("hf",)),
    "chat-scaling": Part(lambda b, _: chat.scaling(b), ("hf",)),
    "mix": Part(lambda b, _: mixing.shuffling(b), _ONCE),
    "origins": Part(lambda b, _: curation.origins(b), _ONCE),
    "removing": Part(lambda b, _: curation.removing(b), _ONCE),
    "removing-memory": Part(lambda b, _: curation.memory(b), _ONCE),
    "mix-scaling": Part(lambda b, _: mixing.scaling(b), _ONCE),
    "cluster": Part(lambda b, o: cluster.sharing(b, o.cluster_seconds), _ONCE),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a UTF-8 text file")
    parser.add_argument(
        "--only", choices=PARTS, action="append", metavar="PART", help="%(choices)s"
    )
    parser.add_argument("--backend", choices=BACKENDS, help="only this one")
    parser.add_argument("--tokenizer", type=Path, nargs="+", help=".json files, beside the peers")
    parser.add_argument("--documents", type=Path, nargs="+", help=".jsonl files, beside the peers")
    parser.add_argument("--zoo", type=Path, help="a folder of tokenizers")
    parser.add_argument("--code", type=Path, help="a .jsonl file of source code, for the zoo")
    parser.add_argument("--pool-step", type=int, default=1, help="the pool takes 1 record in N")
    parser.add_argument("--earlier", type=Path, help="a checkout with its kernel built")
    parser.add_argument("--word-size", type=int, default=10**8, help="of the endless word")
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
    lacking = {p: name for p in PARTS for name in PARTS[p].needs if not vars(options)[name]}
    for part in lacking.keys() & (options.only or ()):
        parser.error(f"the part {part} needs --{lacking[part]}")
    options.only = options.only or [part for part in PARTS if part not in lacking]
    return options


def model_for(part: str, backend: str, options: argparse.Namespace) -> tuple[str, str]:
    """Return a name and a path, or neither if the part is given its models."""
    if backend not in MODEL_FILES or {"zoo", "tokenizer"} & set(PARTS[part].needs):
        return "", ""
    given = getattr(options, f"{backend}_model")
    return (Path(given).name, given) if given else ("XLM-R", hub_model(XLMR, backend))


def run_part(part: str, backend: str, options: argparse.Namespace) -> Iterator[Finding]:
    name, model = model_for(part, backend, options)
    with tempfile.TemporaryDirectory() as scratch:
        where = Path(scratch)
        bench = Bench(name, options.corpus, backend, model, options.workers, options.rounds, where)
        for finding in PARTS[part].run(bench, options):
            print(f"{'ok' if finding.met else 'MISSED':6} {backend:3} {finding.text}", flush=True)
            yield finding


def processor() -> str:
    described = Path("/proc/cpuinfo")
    found = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    return found[1] if found else platform.machine()


def record(part: str, backend: str, findings: list[Finding], options: argparse.Namespace) -> None:
    path = options.json
    results = json.loads(path.read_text()) if path.exists() else {}
    measured = results.setdefault(part, {"findings": {}})
    measured["findings"][backend] = list(map(asdict, findings))
    measured["method"] = {
        "machine": f"{os.cpu_count()} cores of {processor()}",
        "workers": options.workers,
        "rounds": options.rounds,
    }
    path.write_text(json.dumps(results, indent=1) + "\n")


def main() -> int:
    options = parse_options()
    print(f"{options.corpus.stat().st_size / 1e6:.1f} MB, {options.workers} workers", flush=True)
    all_met = True
    for part in options.only:
        for backend in PARTS[part].backends:
            if options.backend in (None, backend):
                findings = list(run_part(part, backend, options))
                all_met &= all(finding.met for finding in findings)
                if options.json:
                    record(part, backend, findings, options)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
