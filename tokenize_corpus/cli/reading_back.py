"""The command lines of `verify`, `decode` and `inspect`, which read an output back."""

import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from tokenize_corpus.cli.flags import command
from tokenize_corpus.cli.progress import ProgressDisplay
from tokenize_corpus.cli.summary import describe_added, describe_packing
from tokenize_corpus.cli.terminal import bar, labelled, say, show, show_json, table, write_lines
from tokenize_corpus.commands.dataset import decode
from tokenize_corpus.commands.inspect import InspectOptions, InspectResult, Lengths, Record, inspect
from tokenize_corpus.commands.verify import VerifyOptions, verify
from tokenize_corpus.options.tokenizer import FinishedOutputOptions
from tokenize_corpus.util.display import format_size
from tokenize_corpus.util.errors import without_secrets

_INPUTS_SHOWN = 40
# Settings that another line shows, or that say nothing at these values.
_SHOWN_ELSEWHERE = {
    "backend",
    "id_layout",
    "format",
    "dtype",
    "special_tokens",
    "pack",
    "pack_tail",
    "rules",
    "chat_templates",
    "chat_tokens",
    "has_mask",
}
_USUAL = {"text_field": "text", "record": "line", "encoding": "utf-8", "on_error": "stop"}


@command(VerifyOptions, "OUTPUT", "quiet")
def verify_command(paths: tuple[str, ...], given: dict[str, Any], flags: set[str]) -> None:
    """Check the files, checksums and counts of OUTPUT against its manifest.

    OUTPUT may be the folder of a whole mix. The exit status is 1 if anything differs.
    """
    with ProgressDisplay(flags) as display:
        result = verify(output := paths[0], progress=display.show, **given)
    if "quiet" not in flags:
        verdict = "matches its manifest" + (f" and {result.compared_with}" if result.deep else "")
        files = "1 file" if len(result.files) == 1 else f"{len(result.files):,} files"
        name = without_secrets(output)
        say(f"{name} {verdict}: {files}, {result.records:,} records, {result.tokens:,} tokens")


@command(FinishedOutputOptions, "OUTPUT")
def decode_command(paths: tuple[str, ...], given: dict[str, Any], flags: set[str]) -> None:
    """Print the text of each record of OUTPUT, as its tokenizer decodes it."""
    write = show if sys.stdout and sys.stdout.isatty() else write_lines
    write(decode(paths[0], **given))


@command(InspectOptions, "OUTPUT", "json")
def inspect_command(paths: tuple[str, ...], given: dict[str, Any], flags: set[str]) -> None:
    """Show how OUTPUT was made, and what it holds. OUTPUT may be the folder of a whole mix."""
    result, output = inspect(paths[0], **given), without_secrets(paths[0])
    if "json" in flags:
        show_json(_report(result))
    elif result.record:
        show(_record(result.record, result.rows))
    else:
        for name, split in result.splits.items():
            show([*_overview(f"{output.rstrip('/')}/{name}", split), ""])
        show([] if result.splits else _overview(output, result))


def _report(result: InspectResult) -> dict[str, Any]:
    figures = asdict(replace(result, splits={}))
    figures["splits"] = {name: _report(split) for name, split in result.splits.items()}
    return {**figures.pop("manifest"), "unknown_rate": result.unknown_rate, **figures}


def _record(record: Record, rows: int) -> Iterator[str]:
    heading = f"record {record.number:,} (of 0 to {rows - 1:,}): {len(record.ids):,} tokens"
    trained = sum(label >= 0 for label in record.labels or ())
    yield heading if record.labels is None else f"{heading}, {trained:,} of them trained"
    for origin in record.origins:
        place = f"{origin.source}: {origin.input}, record {origin.record:,}"
        yield from labelled({"from": f"{place} (tokens {origin.start}:{origin.end})"})
    for segment in record.segments or ():
        yield from labelled({"TRAINED" if segment.is_trained else "context": segment.text})
    yield from labelled({"text": "" if record.segments else record.text})
    yield from labelled({"pieces": " ".join(record.pieces), "ids": " ".join(map(str, record.ids))})


def _overview(output: str, result: InspectResult) -> Iterator[str]:
    manifest = result.manifest
    settings, tokenizer, files = manifest["settings"], manifest["tokenizer"], manifest["files"]
    mixing = manifest.get("mix", {}).get("settings", {})
    libraries = ", ".join(f"{name} {version}" for name, version in manifest["libraries"].items())
    kind = filter(None, [settings["format"], settings["dtype"]])
    size = format_size(sum(entry["bytes"] for entry in files))
    yield f"{output}: {' of '.join(kind)}, {size} in {len(files):,} file{'s' * (len(files) > 1)}"
    yield from labelled(
        {
            "tokenizer": f"{tokenizer['model']} (sha256 {tokenizer['sha256'][:12]})",
            "backend": f"{settings['backend']} ({libraries}), on the {manifest['engine']} engine",
            "id layout": settings["id_layout"] or "the tokenizer's own",
            "added": describe_added(tokenizer["added_tokens"]),
            "settings": _settings(settings),
            "mix": _settings(mixing),
            "records": f"{result.records:,}",
            "skipped": f"{count:,} empty" if (count := manifest["skipped_records"]) else "",
            "bad": f"{count:,} records" if (count := manifest["bad_records"]) else "",
            "tokens": f"{result.tokens:,}",
            "trained": f"{count:,} tokens" if (count := manifest.get("trained_tokens")) else "",
            "unknown": f"{manifest['unknown_tokens']:,} ({result.unknown_rate:.4%})",
            "packed": describe_packing(
                manifest["packing"], settings["pack"], mixing.get("pack_mode")
            ),
        }
    )
    yield ""
    yield from _inputs(manifest["inputs"], result.tokens)
    if result.lengths:
        yield ""
        yield from _histogram(result.lengths, "rows" if settings["pack"] else "records")


def _settings(settings: dict[str, Any]) -> str:
    return "  ".join(
        name if value is True else f"{name}={value}"
        for name, value in settings.items()
        if value and name not in _SHOWN_ELSEWHERE and value != _USUAL.get(name)
    )


def _inputs(inputs: list[dict[str, Any]], total: int) -> Iterator[str]:
    rows = [
        [
            own["name"],
            f"{own['records']:,}",
            f"{own['tokens']:,}",
            f"{own['tokens'] / (total or 1):.1%}",
            f"{own['unknown_tokens'] / (own['tokens'] or 1):.4%}",
        ]
        for own in inputs[:_INPUTS_SHOWN]
    ]
    yield from table(["input", "records", "tokens", "share", "unknown"], rows)
    if more := len(inputs[_INPUTS_SHOWN:]):
        yield f"and {more:,} more inputs, which --json lists"


def _histogram(lengths: Lengths, noun: str) -> Iterator[str]:
    yield (
        f"lengths: shortest {lengths.shortest:,}, median {lengths.median:,}, "
        f"mean {lengths.mean:,.1f}, longest {lengths.longest:,}"
    )
    most = max(entry.rows for entry in lengths.histogram)
    rows = [
        [" to ".join(f"{n:,}" for n in sorted({entry.shortest, entry.longest})), f"{entry.rows:,}"]
        for entry in lengths.histogram
    ]
    heading, *lines = table(["tokens", noun], rows)
    yield heading
    for line, entry in zip(lines, lengths.histogram, strict=True):
        yield f"{line}  {bar(entry.rows / most)}".rstrip()
