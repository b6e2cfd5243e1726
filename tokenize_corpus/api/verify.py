"""The `verify` command: is an output what its manifest says?"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tokenize_corpus.api import arguments
from tokenize_corpus.core.errors import UsageError, VerificationError
from tokenize_corpus.core.paths import StrPath
from tokenize_corpus.executors.cpus import usable_cpus
from tokenize_corpus.job.results import Progress, VerifyResult
from tokenize_corpus.outputs.base import Reader
from tokenize_corpus.readback.deep_check import compare_with_library
from tokenize_corpus.readback.finished import FinishedOutput, opened_anywhere, unreadable
from tokenize_corpus.storage.files import checksum_of
from tokenize_corpus.storage.manifest import FileEntry, listed_files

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
    with opened_anywhere(os.fspath(output)) as finished:
        name = finished.remote.label if finished.remote else os.fspath(output)
        _check(finished, name, deep, model, workers, progress)
    return VerifyResult(
        records=finished.manifest["records"],
        tokens=finished.manifest["tokens"],
        files=tuple(finished.place_of(shard.path) for shard in finished.shards),
        manifest=finished.place_of(finished.manifest_path),
        deep=deep,
    )


def _check(
    finished: FinishedOutput,
    name: str,
    deep: bool,
    model: StrPath | None,
    workers: int | None,
    progress: Callable[[Progress], object] | None,
) -> None:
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


def _problems(finished: FinishedOutput) -> Iterator[str]:
    manifest, folder = finished.manifest, finished.manifest_path.parent
    listed = dict(listed_files(manifest, finished.manifest_path))
    shards = {shard.path: shard for shard in finished.shards}
    indexes = {shard.index_path for shard in finished.shards}
    for path in (path for path in listed if path not in indexes):
        shard = shards.get(path)
        own = [path, *([shard.index_path] if shard and shard.index_path else [])]
        with finished.at_hand(*own):
            found = {file: problem for file in own if (problem := _damage(file, listed[file]))}
            if (
                shard
                and not found
                and (problem := _miscount(finished.format.reader(shard), listed[path]))
            ):
                found[path] = problem
        yield from (f"{file.relative_to(folder)} {problem}" for file, problem in found.items())
    for name in finished.names_beside() if manifest["settings"]["shard_size"] else []:
        is_shard_like = finished.format.is_shard_like(name, finished.shards[0].path.stem)
        if is_shard_like and folder / name not in listed:
            yield f"{name} is not part of it, and readers would take it for a shard"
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
