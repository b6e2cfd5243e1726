"""`verify --deep` on a mix: it is made again in a temporary folder, and the two are compared."""

from tokenize_corpus.commands.mix.earlier import history_of, open_stages
from tokenize_corpus.commands.mix.sources.source import reopen_source
from tokenize_corpus.commands.mix.work import MixWork, Opened
from tokenize_corpus.formats.base import Format, StoredShard
from tokenize_corpus.formats.finished import FinishedOutput, reading
from tokenize_corpus.rows import first_difference
from tokenize_corpus.run.options import RunOptions
from tokenize_corpus.run.results import OnProgress, RunNotes
from tokenize_corpus.run.runner import Runner
from tokenize_corpus.storage.manifest import JobRecord, ShardEntry, recast
from tokenize_corpus.util.errors import VerificationError

_ADVICE = "Restore it, or leave out --deep."
_COUNTS = ("records", "tokens", "unknown_tokens", "packing", "inputs", "mix")


def compare_with_new_mix(
    finished: FinishedOutput, workers: int, progress: OnProgress | None
) -> None:
    manifest = finished.manifest
    assert manifest.mix
    sources = [reopen_source(entry, _ADVICE) for entry in manifest.inputs]
    benchmarks = [reopen_source(entry, _ADVICE) for entry in manifest.mix.benchmarks]
    after = manifest.mix.after
    stages = open_stages(after.name, after) if after else []
    history = history_of(stages, sources, manifest.mix.settings)
    record = recast(manifest, JobRecord)
    runner = Runner(RunOptions(workers=workers, progress=progress), RunNotes())
    with runner.in_temporary_folder(record) as staging:
        work = MixWork(staging, record, {}, Opened(sources, benchmarks, history))
        work.prepare(runner)
        (again,) = work.run_stages(runner, only=manifest.mix.split).values()
        if len(again.files) != len(manifest.files):
            raise _differs(f"they give {len(again.files):,} shards, not {len(manifest.files):,}")
        for found, right in zip(manifest.files, again.files, strict=True):
            # Equal checksums settle it. Another version of a compressor may give other bytes.
            if _checksums(found, "index", "mask") != _checksums(right, "index", "mask"):
                shards = StoredShard(finished.store, found), StoredShard(staging.store, right)
                _compare_contents(finished.format, *shards)
            if _checksums(found, "origins")[1] != _checksums(right, "origins")[1]:
                raise _differs(f"they give other origins for {found.name}")
    for key in _COUNTS:
        if getattr(again, key) != getattr(manifest, key):
            raise _differs(f"they give other {key} than the manifest says")


def _checksums(shard: ShardEntry, *side_files: str) -> list[str | None]:
    entries = [shard, *map(shard.side_files().get, side_files)]
    return [entry.checksum if entry else None for entry in entries]


def _compare_contents(output_format: Format, found: StoredShard, right: StoredShard) -> None:
    with reading(place := found.store.place_of(found.entry.name)):
        row = first_difference(*(output_format.reader(each).all_rows() for each in (found, right)))
    if row is not None:
        raise _differs(f"row {row + 1:,} of {place} is not what they give")


def _differs(how: str) -> VerificationError:
    return VerificationError(
        f"the sources, mixed again, disagree with the output: {how}. "
        "Make it again with --overwrite."
    )
