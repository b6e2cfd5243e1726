"""The `verify` command: is an output what its manifest says?"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tokenize_corpus.commands import arguments
from tokenize_corpus.commands.results import Progress, VerifyResult
from tokenize_corpus.commands.verify_deep import compare_with_library
from tokenize_corpus.core.errors import UsageError, VerificationError
from tokenize_corpus.core.paths import StrPath
from tokenize_corpus.executors.cpus import usable_cpus
from tokenize_corpus.sinks.files import checksum_of
from tokenize_corpus.sinks.finished import FinishedOutput, open_finished, unreadable
from tokenize_corpus.sinks.format import Reader
from tokenize_corpus.sinks.manifest import FileEntry, listed_files

_PROBLEMS_SHOWN = 5


def verify(
    output: StrPath,
    *,
    deep: bool = False,
    model: StrPath | None = None,
    workers: int | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> VerifyResult:
    """Check the files, checksums and counts of `output` against its manifest.

    With `deep`, also tokenize the inputs again with the library engine, and compare every
    record. Raises `VerificationError` if anything differs.
    """
    arguments.check_options(locals())
    if model is not None and not deep:
        raise UsageError("--model is used only by --deep. Pass that too, or leave it out.")
    name = os.fspath(output)
    finished = open_finished(name)
    try:
        if problems := list(_problems(finished)):
            more = len(problems[_PROBLEMS_SHOWN:])
            shown = [*problems[:_PROBLEMS_SHOWN], *([f"and {more:,} more"] if more else [])]
            raise VerificationError(
                f"{name} does not match its manifest: {'; '.join(shown)}. "
                "Restore it from a copy, or make it again with --overwrite."
            )
        if deep:
            model_name = None if model is None else os.fspath(model)
            compare_with_library(finished, model_name, workers or usable_cpus(), progress)
    except OSError as error:
        raise unreadable(error.filename or name, error) from error
    return VerifyResult(
        records=finished.manifest["records"],
        tokens=finished.manifest["tokens"],
        files=tuple(shard.path for shard in finished.shards),
        manifest=finished.manifest_path,
        deep=deep,
    )


def _problems(finished: FinishedOutput) -> Iterator[str]:
    manifest, folder = finished.manifest, finished.manifest_path.parent
    listed = listed_files(manifest, finished.manifest_path)
    damage = {path: problem for path, entry in listed if (problem := _damage(path, entry))}
    for shard, entry in zip(finished.shards, manifest["files"], strict=True):
        is_whole = shard.path not in damage and shard.index_path not in damage
        if is_whole and (problem := _miscount(finished.format.reader(shard), entry)):
            damage[shard.path] = problem
    for path, problem in damage.items():
        yield f"{path.relative_to(folder)} {problem}"
    if manifest["settings"]["shard_size"]:
        found = finished.format.shard_like_files(folder, finished.shards[0].path.stem)
        for path in sorted(set(found) - dict(listed).keys()):
            yield f"{path.name} is not part of it, and readers would take it for a shard"
    totals = {key: manifest[key] for key in ("records", "tokens", "unknown_tokens")}
    in_files = totals
    if packing := manifest["packing"]:
        tokens = totals["tokens"] + packing["padding_tokens"] - packing["dropped_tokens"]
        in_files = {"records": packing["rows"], "tokens": tokens}
    for part, expected in (("files", in_files), ("inputs", totals)):
        for key, count in expected.items():
            if (total := sum(entry[key] for entry in manifest[part])) != count:
                yield f"the {key} of its {part} add up to {total:,}, not {count:,}"


def _damage(path: Path, entry: FileEntry) -> str | None:
    if not path.is_file():
        return "is missing"
    if (size := path.stat().st_size) != entry["bytes"]:
        return f"has {size} bytes, not {entry['bytes']}"
    return "has another checksum" if checksum_of(path) != entry["checksum"] else None


def _miscount(reader: Reader, entry: FileEntry) -> str | None:
    records = tokens = 0
    for block in reader.blocks():
        records += len(block.rows)
        tokens += block.tokens
    for key, found in (("records", records), ("tokens", tokens)):
        if found != entry[key]:
            return f"holds {found:,} {key}, not {entry[key]:,}"
    return None
