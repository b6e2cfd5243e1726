"""The command line of `mix`, and what it prints."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from tokenize_corpus.cli.flags import command, split_off_last
from tokenize_corpus.cli.progress import ProgressDisplay
from tokenize_corpus.cli.summary import describe_packing
from tokenize_corpus.cli.terminal import indented, labelled, say, show, show_json, table, warn
from tokenize_corpus.commands.mix.command import MixOptions, mix
from tokenize_corpus.commands.mix.results import MixResult, SplitResult
from tokenize_corpus.storage.mix_record import SourcePlan
from tokenize_corpus.util.display import format_size
from tokenize_corpus.util.errors import without_secrets
from tokenize_corpus.util.heap import keep_buffers_in_the_heap

_EXAMPLES = """\
Examples:
  Shuffle the documents of two sources together:
    tokenize-corpus mix tok/web tok/code run1/
  Ten billion tokens, four fifths from the web, and a validation split:
    tokenize-corpus mix web=tok/web code=tok/code --weight web=0.8 --weight code=0.2 \\
        --max-tokens 10B --split valid=0.001 run1/
  A first stage without copies or benchmark text, and a second with what is left:
    tokenize-corpus mix tok/web --dedup near --exclude tok/evals --max-tokens 8B stage1/
    tokenize-corpus mix tok/web tok/math --after stage1/ stage2/
  Megatron files from elsewhere, converted in their order:
    tokenize-corpus mix --model gpt2 --no-shuffle --format llmc pile_text_document llmc/

--max-tokens and --shard-tokens may end in k, M, B or T.
A run that was stopped carries on when the same command is given again.
"""
_COLUMNS: dict[str, Callable[[SourcePlan], str]] = {
    "source": lambda source: source.label,
    "tokens": lambda source: f"{source.tokens:,}",
    "removed": lambda source: f"{source.removed_tokens:,}",
    "dropped": lambda source: f"{source.dropped_tokens:,}",
    "held out": lambda source: f"{source.held_out_tokens:,}",
    "asked": lambda source: f"{source.asked_share:.2%}",
    "got": lambda source: f"{source.share:.2%}",
    "taken": lambda source: f"{source.taken_tokens:,}",
    "epochs": lambda source: f"{source.epochs:.3f}",
    "earlier epochs": lambda source: f"{source.earlier_epochs:.3f}",
}
# A second table counts documents, if any were removed, dropped or cut.
_DOCUMENT_COLUMNS: dict[str, Callable[[SourcePlan], str]] = {
    "source": lambda source: source.label,
    "documents": lambda source: f"{source.records:,}",
    "benchmark text": lambda source: f"{source.benchmark_records:,}",
    "exact copies": lambda source: f"{source.exact_copies:,}",
    "near copies": lambda source: f"{source.near_copies:,}",
    "short": lambda source: f"{source.short_records:,}",
    "long": lambda source: f"{source.long_records:,}",
}
_ALWAYS_SHOWN = ("source", "tokens", "documents", "asked", "got", "taken", "epochs")


@command(MixOptions, "[LABEL=]SOURCE... OUTPUT", "json", "quiet", examples=_EXAMPLES)
def mix_command(paths: tuple[str, ...], given: dict[str, Any], flags: set[str]) -> None:
    """Shuffle, weight, split and pack tokenized sources into a training set.

    A SOURCE is an unpacked output of this tool that holds ids, or Megatron files from elsewhere (a
    prefix or a folder, with --model). Its label is its name, unless one is given.
    """
    sources, output = split_off_last(paths, "SOURCE", "OUTPUT")
    keep_buffers_in_the_heap()
    with ProgressDisplay(flags) as display:
        result = mix(sources, output, progress=display.show, **given)
    pack, is_dry_run = int(given.get("pack", 0)), "dry_run" in given
    lines = summary_lines(result, without_secrets(output), pack=pack, is_dry_run=is_dry_run)
    if "json" in flags:
        show_json(asdict(result))
    elif is_dry_run:
        show(lines)
    elif "quiet" not in flags:
        say(*lines)
    warn(*result.warnings)


def summary_lines(
    result: MixResult, output: str, *, pack: int | None, is_dry_run: bool
) -> Iterator[str]:
    yield _headline(result, output, is_dry_run)
    for columns in (_COLUMNS, _DOCUMENT_COLUMNS) if result.sources else ():
        yield from indented(_source_table(result.sources, columns))
    if result.benchmark_items:
        looked_for = f"{result.benchmark_items - result.skipped_items:,} items were looked for"
        verb = "is" if result.skipped_items == 1 else "are"
        skipped = f"; {result.skipped_items:,} more {verb} too short" * bool(result.skipped_items)
        yield from labelled({"exclude": looked_for + skipped})
    for match in result.most_matched:
        what = "for holding item" if match.is_benchmark else "for being like record"
        place = f"{match.record:,} of {match.input} ({match.source})"
        yield from labelled({"removed": f"{match.removed:,} {what} {place}"})
    for name, split in result.splits.items():
        yield from labelled({"split": f"{name}: {_describe_split(split)}"})
        yield from labelled(
            {
                "packed": _describe_rows(split, pack, result.pack_mode),
                "open with": split.trainer_line or "",
            }
        )
    has_worked = result.manifest and not result.up_to_date
    yield from labelled(
        {
            "disk": f"about {format_size(result.disk_bytes)} is needed" if is_dry_run else "",
            "resumed": f"after {format_size(result.resumed_bytes)}" if result.resumed_bytes else "",
            "time": f"{result.seconds:.1f} s for {format_size(result.input_bytes)}"
            * bool(has_worked),
        }
    )
    if is_dry_run:
        yield from (f"hint: {hint}" for hint in result.hints)


def _headline(result: MixResult, output: str, is_dry_run: bool) -> str:
    if is_dry_run:
        return f"plan for {output} (nothing was written)"
    if result.manifest:
        return f"{output} is up to date" if result.up_to_date else f"wrote {output}"
    finishing = "The command without --task finishes it."
    if result.unfinished_stage not in (None, "gather"):
        return (
            f"did its share of the {result.unfinished_stage} stage of {output}. Once all shares "
            f"have ended, run them again for the next stage. {finishing}"
        )
    rest = "shards of others are missing" if result.unfinished_stage else "no shard is missing"
    return f"did its share of {output}; {rest}. {finishing}"


def _source_table(
    sources: Sequence[SourcePlan], columns: dict[str, Callable[[SourcePlan], str]]
) -> Iterable[str]:
    """Leave out the columns that are zero for every source, and a table that then says nothing."""
    cells = {heading: list(map(cell, sources)) for heading, cell in columns.items()}
    shown = {h: own for h, own in cells.items() if h in _ALWAYS_SHOWN or set(own) - {"0", "0.000"}}
    return table(list(shown), list(zip(*shown.values(), strict=True))) if len(shown) > 2 else ()


def _describe_rows(split: SplitResult, size: int | None, mode: str | None) -> str:
    counts = split.packing
    is_unpadded = counts and counts["short_rows"] and not counts["padding_tokens"]
    if size and counts and mode == "best-fit" and is_unpadded:
        fill = split.tokens / counts["rows"] / size
        return f"{counts['rows']:,} rows of up to {size:,} tokens, {fill:.2%} full"
    return describe_packing(counts, size, mode)


def _describe_split(split: SplitResult) -> str:
    documents = f" of {split.records:,} documents" if split.manifest else ""
    shards = f"{split.shards:,} shard{'s' * (split.shards > 1)}"
    trained = f"; {split.trained_tokens:,} are trained" if split.trained_tokens else ""
    return f"{split.tokens:,} tokens{documents} in {shards}{trained}"
