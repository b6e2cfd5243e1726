"""The targets of `--chat`: CPU time beside transformers', memory, and long conversations."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from bench import Bench
from measuring import MEMORY_REPEATS, Finding, Run, level, measure, script, tool

CPU_TARGET = 1 / 5
MEGABYTES = 30
TURNS = 1000
# Time counts as linear if a turn of a long conversation takes no more than this many times as long.
TIME_GROWTH = 2.0

SMOLLM2, SMOLLM3 = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM3-3B"
# transformers needs generation tags for a mask. The tool gets this template without them.
_CHATML = (
    "{{ '<|im_start|>tools\\n' + tools | tojson + '<|im_end|>\\n' if tools }}"
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' }}{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }}{{ m.tool_calls | tojson if m.tool_calls }}<|im_end|>"
    "{% endgeneration %}"
    "{% else %}{{ m.content + '<|im_end|>' }}{% endif %}{{ '\\n' }}{% endfor %}"
    "{{ '<|im_start|>assistant\\n' if add_generation_prompt }}"
)


def beside_transformers(bench: Bench) -> Iterator[Finding]:
    plain, calling = _corpus(bench, MEGABYTES), _corpus(bench, MEGABYTES, 0, "tools")
    tagged, untagged = bench.scratch / "tagged.jinja", bench.scratch / "untagged.jinja"
    tagged.write_text(_CHATML)
    untagged.write_text(_CHATML.replace("{% generation %}", "").replace("{% endgeneration %}", ""))
    without_tags = SMOLLM2, ["--chat-template", untagged], [tagged]
    for name, corpus, model, ours, theirs in (
        ("SmolLM2, a template without tags", plain, *without_tags),
        ("the same, with tool calls", calling, *without_tags),
        ("SmolLM3, its own template", plain, SMOLLM3, [], []),
    ):
        tool("count", "--model", model, tagged)  # This downloads the model.
        runs = [_encode(bench, corpus, model, *ours) for _ in range(bench.rounds)]
        seconds = statistics.median(run.cpu_seconds for run in runs)
        baseline = measure(script("chat_baseline"), "time", model, corpus, *theirs).cpu_seconds
        measure(script("chat_baseline"), bench.output, model, corpus, *theirs)
        yield Finding(
            f"{MEGABYTES} MB of conversations, {name}: 1/{baseline / seconds:.1f} of the CPU time "
            f"of apply_chat_template with masks (target 1/{1 / CPU_TARGET:g}): "
            f"{seconds:.2f} s against {baseline:.1f} s",
            seconds <= baseline * CPU_TARGET,
            row={
                "model": name,
                "tokenize-corpus": f"{seconds:.1f} s",
                "apply_chat_template": f"{baseline:.1f} s",
                "times as fast": f"{baseline / seconds:.1f}",
            },
        )


def scaling(bench: Bench) -> Iterator[Finding]:
    short = _encode(bench, _corpus(bench, MEGABYTES), SMOLLM2)
    long = _encode(bench, _corpus(bench, MEGABYTES, TURNS), SMOLLM2)
    growth = long.cpu_seconds / short.cpu_seconds
    yield Finding(
        f"conversations of {TURNS:,} turns: {growth:.2f} times the CPU time of as many bytes of "
        f"short ones (target {TIME_GROWTH:g})",
        growth <= TIME_GROWTH,
    )
    larger = _encode(bench, _corpus(bench, MEGABYTES * MEMORY_REPEATS), SMOLLM2)
    yield level("conversations", short, larger)


def _corpus(bench: Bench, megabytes: int, turns: int = 0, *kind: str) -> Path:
    path = bench.scratch / f"conversations-{megabytes}-{turns}{''.join(kind)}.jsonl"
    measure(script("chat_corpus"), bench.corpus, megabytes, turns, path, *kind)
    return path


def _encode(bench: Bench, corpus: Path, model: str, *options: object) -> Run:
    bench.clear()
    options = ("--chat", "--format", "parquet", "--workers", bench.workers, *options)
    return tool("--model", model, *options, corpus, bench.output)
