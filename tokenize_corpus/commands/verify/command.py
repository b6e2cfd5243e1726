"""The `verify` command: is an output what its manifest says?"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tokenize_corpus.commands import arguments
from tokenize_corpus.commands.verify.checks import check_files
from tokenize_corpus.commands.verify.deep_check import compare_with_library
from tokenize_corpus.formats.finished import open_finished
from tokenize_corpus.run.recorded_job import recorded_tokenizer
from tokenize_corpus.run.results import Progress
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import StrPath


@dataclass(frozen=True, kw_only=True)
class VerifyResult:
    """What was found in an output that passed."""

    records: int
    tokens: int
    files: tuple[Path | str, ...]
    manifest: Path | str
    deep: bool
    # With `deep`: what the output was made again with, such as "the library".
    compared_with: str | None = None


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
    record; a mix is made again from its sources. Raises `VerificationError` if anything differs.
    """
    count = arguments.checked_workers(workers)
    if model is not None and not deep:
        raise UsageError("--model is used only by --deep. Pass that too, or leave it out.")
    moved = None if model is None else arguments.checked_name("--model", model)
    finished = open_finished(arguments.checked_name("OUTPUT", output))
    check_files(finished)
    compared_with = None
    if deep and finished.manifest.mix:
        from tokenize_corpus.commands.mix.deep_check import compare_with_new_mix

        if moved:  # A mix is made again without it, but a wrong one should not pass.
            recorded_tokenizer(finished.manifest, moved)
        compare_with_new_mix(finished, count, progress)
        compared_with = "its sources"
    elif deep:
        compare_with_library(finished, moved, count, progress)
        compared_with = "the library"
    return VerifyResult(
        records=finished.manifest.records,
        tokens=finished.manifest.tokens,
        files=tuple(finished.store.place_of(shard.name) for shard in finished.manifest.files),
        manifest=finished.store.place_of(finished.manifest_name),
        deep=deep,
        compared_with=compared_with,
    )
