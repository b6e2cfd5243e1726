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
from tokenize_corpus.sinks.manifest import FileEntry
from tokenize_corpus.sinks.placement import shard_like_files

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
    arguments.check_workers(workers)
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
        files=tuple(finished.paths),
        manifest=finished.manifest_path,
        deep=deep,
    )


def _problems(finished: FinishedOutput) -> Iterator[str]:
    manifest, folder = finished.manifest, finished.manifest_path.parent
    for path, entry in zip(finished.paths, manifest["files"], strict=True):
        if problem := _problem_of(finished, path, entry):
            yield f"{path.relative_to(folder)} {problem}"
    if manifest["settings"]["shard_size"] and (suffix := finished.format.shard_suffix):
        for path in sorted(set(shard_like_files(folder, suffix)) - set(finished.paths)):
            yield f"{path.name} is not part of it, and readers would take it for a shard"
    for part in ("files", "inputs"):
        for key in ("records", "tokens", "unknown_tokens"):
            if (total := sum(entry[key] for entry in manifest[part])) != manifest[key]:
                yield f"the {key} of its {part} add up to {total:,}, not {manifest[key]:,}"


def _problem_of(finished: FinishedOutput, path: Path, entry: FileEntry) -> str | None:
    if not path.is_file():
        return "is missing"
    if (size := path.stat().st_size) != entry["bytes"]:
        return f"has {size} bytes, not {entry['bytes']}"
    if checksum_of(path) != entry["checksum"]:
        return "has another checksum"
    records = tokens = 0
    for block in finished.rows(path):
        records += len(block.rows)
        tokens += block.tokens
    for key, found in (("records", records), ("tokens", tokens)):
        if found != entry[key]:
            return f"holds {found:,} {key}, not {entry[key]:,}"
    return None
