"""Prints the summary and the warnings of a finished run."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tokenize_corpus.cli.terminal import indented, labelled, say, warn
from tokenize_corpus.options.tokenizer import DEFAULT_MODEL
from tokenize_corpus.run.results import ReadResult
from tokenize_corpus.util.display import format_size

if TYPE_CHECKING:
    from tokenize_corpus.commands.encode.command import EncodeResult


def show_summary(result: "EncodeResult", output: str, options: Mapping[str, Any]) -> None:
    skipped = f" ({result.skipped_records:,} empty skipped)" if result.skipped_records else ""
    rows = {
        "records": f"{result.records:,}{skipped}",
        "tokens": f"{result.tokens:,}",
        "trained": f"{result.trained_tokens:,}" if result.trained_tokens else "",
        "unknown": f"{result.unknown_tokens:,} ({result.unknown_rate:.4%})",
        "packed": describe_packing(result.packing, int(options.get("pack", 0))),
        "resumed": f"after {format_size(result.resumed_bytes)}" if result.resumed_bytes else "",
        "speed": _speed(result) if result.unpacked_bytes else "",
        "model": options.get("model", DEFAULT_MODEL),
        "engine": result.engine + (f" ({result.engine_reason})" if result.engine_reason else ""),
        "backend": result.backend,
        "id layout": result.id_layout or "the tokenizer's own",
        "added": describe_added(result.added_tokens),
        "open with": result.trainer_line or "",
    }
    place = "standard output" if output == "-" else output
    noun = "files" if "per_file" in options else "shards"
    shards = f" ({len(result.files):,} {noun})" if len(result.files) > 1 else ""
    if (missing := result.missing_shards) is not None:
        rest = f"{missing:,} shards of others are missing" if missing else "no shard is missing"
        say(f"did its share of {place}; {rest}. The command without --task finishes it.")
    else:
        say(f"{place} is up to date{shards}" if result.up_to_date else f"wrote {place}{shards}")
    say(*labelled(rows))


def describe_added(tokens: dict[str, int]) -> str:
    return "  ".join(f"{token} = {number}" for token, number in tokens.items())


def describe_packing(
    counts: dict[str, int] | None, size: int | None, mode: str | None = None
) -> str:
    if not counts:
        return ""
    rows = f"{counts['rows']:,} rows of {size:,} tokens"
    if size and mode == "best-fit":
        padding = counts["padding_tokens"]
        return f"{rows}; {padding:,} are padding ({padding / counts['rows'] / size:.3%})"
    if not (short := counts["short_rows"]):
        return rows
    fate = "kept"
    if padding := counts["padding_tokens"]:
        fate = f"padded with {padding:,} tokens"
    elif dropped := counts["dropped_tokens"]:
        fate = f"dropped, with {dropped:,} tokens"
    return f"{rows}; {short:,} short last row{'s' * (short > 1)} {fate}"


def show_warnings(result: ReadResult, options: Mapping[str, Any]) -> None:
    if count := result.bad_records:
        what = "1 bad record was" if count == 1 else f"{count:,} bad records were"
        fate = "skipped" if options["on_error"] == "skip" or "chat" in options else "replaced"
        which = ". The first:" if count > len(result.first_bad_records) else ":"
        warn(f"{what} {fate}{which}")
        say(*indented(result.first_bad_records))
    warn(*result.warnings)


def _speed(result: "EncodeResult") -> str:
    rate = result.unpacked_bytes / result.seconds / 1e6
    return f"{rate:.1f} MB/s ({format_size(result.unpacked_bytes)} in {result.seconds:.1f} s)"
