"""The `verify` command: is an output what its manifest says?"""

from dataclasses import dataclass
from pathlib import Path

from tokenize_corpus.commands.verify.checks import check_files
from tokenize_corpus.commands.verify.deep_check import compare_with_library
from tokenize_corpus.formats.finished import open_finished
from tokenize_corpus.options.base import Flag, option, takes
from tokenize_corpus.options.checks import switch
from tokenize_corpus.options.tokenizer import FinishedOutputOptions
from tokenize_corpus.run.options import ProgressOptions
from tokenize_corpus.run.recorded_job import recorded_tokenizer
from tokenize_corpus.util.errors import UsageError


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


class VerifyOptions(FinishedOutputOptions, ProgressOptions):
    deep: Flag = option(
        switch, help="Also make the output again from its inputs, and compare.", default=False
    )


@takes(VerifyOptions)
def verify(options: VerifyOptions) -> VerifyResult:
    """Check the files, checksums and counts of `output` against its manifest.

    With `deep`, also tokenize the inputs again with the library engine, and compare every
    record; a mix is made again from its sources. Raises `VerificationError` if anything differs.
    """
    deep, moved, count, progress = options.deep, options.model, options.workers, options.progress
    if moved is not None and not deep:
        raise UsageError("--model is used only by --deep. Pass that too, or leave it out.")
    finished = open_finished(options.output)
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
