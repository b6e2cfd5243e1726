"""Measures tokenize-corpus against its targets, and beside other tools.

Exits with 1 if an output differs from the library's, or a target is missed. The targets are
stated for 2 workers, with a corpus of 100 MB or more that does not repeat itself.
"""

import argparse
import json
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

import cluster
import formats
import long_word
import mixing
import other_commands
import peers
import speed
import tables
import zoo
from bench import GPT2, MODEL_FILES, XLMR, Bench, hub_model
from measuring import Finding

Part = Callable[[Bench, argparse.Namespace], Iterable[Finding]]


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


PARTS: dict[str, Part] = {
    "zoo": lambda bench, options: zoo.on_text(options.zoo, sampled(bench, options)),
    "code": lambda bench, options: zoo.on_documents(
        options.zoo, sampled(bench, options), options.code
    ),
    "encoder": lambda bench, options: map(zoo.in_process, first_in_zoo(bench, options)),
    "word": endless_word,
    "earlier": lambda bench, options: speed.beside_an_earlier_version(bench, options.earlier),
    "library": lambda bench, _: speed.on_the_library_engine(bench),
    "speed": lambda bench, _: speed.on_the_corpus(bench),
    "tokenizers": lambda bench, options: speed.with_other_tokenizers(bench, options.vocab_size),
    "worst": lambda bench, _: speed.on_the_worst_texts(bench),
    "peers": beside_peers,
    "parent": lambda bench, _: formats.parent_time(bench),
    "inputs": lambda bench, _: formats.inputs(bench),
    "tables": lambda bench, _: tables.speed(bench),
    "table-memory": lambda bench, _: tables.memory(bench),
    "count": lambda bench, _: tables.counting(bench),
    "formats": lambda bench, _: formats.outputs(bench),
    "memory": lambda bench, _: formats.memory(bench),
    "compare": lambda bench, _: other_commands.comparing(bench),
    "train": lambda bench, options: other_commands.training(bench, options.vocab_size),
    "mix": lambda bench, _: mixing.shuffling(bench),
    "mix-scaling": lambda bench, _: mixing.scaling(bench),
    "cluster": lambda bench, options: cluster.sharing(bench, options.cluster_seconds),
}
BACKENDS = [*MODEL_FILES, "tiktoken"]
# Any other part runs under the backends of XLM-R.
_BACKENDS_OF = {
    **dict.fromkeys(("parent", "compare", "cluster", "tables", "table-memory", "count"), ("spm",)),
    **dict.fromkeys(("mix", "mix-scaling"), ("spm",)),
    **dict.fromkeys(("zoo", "code", "encoder", "word"), tuple(BACKENDS)),
}
# Without these options a part is left out.
_NEEDS = {"zoo": ["zoo"], "code": ["zoo", "code"], "encoder": ["zoo"], "earlier": ["earlier"]}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a UTF-8 text file")
    parser.add_argument("--only", choices=PARTS, action="append", help="this part; repeatable")
    parser.add_argument("--backend", choices=BACKENDS, help="only this one")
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
    lacking = {p: name for p, names in _NEEDS.items() for name in names if not vars(options)[name]}
    for part in lacking.keys() & (options.only or ()):
        parser.error(f"the part {part} needs --{lacking[part]}")
    options.only = options.only or [part for part in PARTS if part not in lacking]
    return options


def model_for(part: str, backend: str, options: argparse.Namespace) -> tuple[str, str]:
    """Return a name and a path, or neither if the part takes its models from the zoo alone."""
    if backend not in MODEL_FILES or "zoo" in _NEEDS.get(part, ()):
        return "", ""
    given = getattr(options, f"{backend}_model")
    return (Path(given).name, given) if given else ("XLM-R", hub_model(XLMR, backend))


def run_part(part: str, backend: str, options: argparse.Namespace) -> Iterator[Finding]:
    name, model = model_for(part, backend, options)
    with tempfile.TemporaryDirectory() as scratch:
        where = Path(scratch)
        bench = Bench(name, options.corpus, backend, model, options.workers, options.rounds, where)
        for finding in PARTS[part](bench, options):
            print(f"{'ok' if finding.met else 'MISSED':6} {backend:3} {finding.text}", flush=True)
            yield finding


def processor() -> str:
    described = Path("/proc/cpuinfo")
    found = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    return found[1] if found else platform.machine()


def record(path: Path, part: str, backend: str, findings: list[Finding]) -> None:
    results = json.loads(path.read_text()) if path.exists() else {}
    results.setdefault(part, {})[backend] = list(map(asdict, findings))
    results.setdefault("measured on", {})[part] = processor()
    path.write_text(json.dumps(results, indent=1) + "\n")


def main() -> int:
    options = parse_options()
    print(f"{options.corpus.stat().st_size / 1e6:.1f} MB, {options.workers} workers", flush=True)
    all_met = True
    for part in options.only:
        for backend in _BACKENDS_OF.get(part, MODEL_FILES):
            if options.backend in (None, backend):
                findings = list(run_part(part, backend, options))
                all_met &= all(finding.met for finding in findings)
                if options.json:
                    record(options.json, part, backend, findings)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
