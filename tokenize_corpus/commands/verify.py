"""The `verify` command: is an output what its manifest says, and what its inputs give?"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby
from pathlib import Path, PurePath

from tokenize_corpus.chat.loading import with_chat
from tokenize_corpus.formats.finished import FinishedOutput, open_splits, reading
from tokenize_corpus.formats.packing import Packer, packing_of
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.options.base import Switch, switch, takes
from tokenize_corpus.options.tokenizer import FinishedOutputOptions
from tokenize_corpus.rows import Rows, first_difference
from tokenize_corpus.run.control_tokens import with_template_tokens
from tokenize_corpus.run.options import ProgressOptions
from tokenize_corpus.run.pipeline.parts import tallied_parts, tokenizing
from tokenize_corpus.run.pipeline.tally import Part, Tally
from tokenize_corpus.run.recorded_job import recorded_plan, recorded_tokenizer
from tokenize_corpus.storage.manifest import FileEntry, ShardEntry
from tokenize_corpus.storage.stores import Store
from tokenize_corpus.util.errors import UsageError, VerificationError

_PROBLEMS_SHOWN = 5
_CHUNK_SIZE = 1 << 18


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
    # Only for a whole mix. The counts and files are then those of all its splits together, and
    # the manifest is that of the training split.
    splits: dict[str, "VerifyResult"] = field(default_factory=dict)


class VerifyOptions(FinishedOutputOptions, ProgressOptions):
    deep: Switch = switch("Also make the output again from its inputs, and compare.")


@takes(VerifyOptions)
def verify(options: VerifyOptions) -> VerifyResult:
    """Check the files, checksums and counts of `output` against its manifest.

    With `deep`, also tokenize the inputs again with the library engine, and compare every
    record; a mix is made again from its sources. The folder of a whole mix stands for all its
    splits. Raises `VerificationError` if anything differs.
    """
    if options.model is not None and not options.deep:
        raise UsageError("--model is used only by --deep. Pass that too, or leave it out.")
    splits = {name: _verified(each, options) for name, each in open_splits(options.output).items()}
    return splits.get("") or replace(
        next(iter(splits.values())),
        records=sum(split.records for split in splits.values()),
        tokens=sum(split.tokens for split in splits.values()),
        files=tuple(file for split in splits.values() for file in split.files),
        splits=splits,
    )


def _verified(finished: FinishedOutput, options: VerifyOptions) -> VerifyResult:
    if problems := list(_problems(finished)):
        more = len(problems[_PROBLEMS_SHOWN:])
        shown = [*problems[:_PROBLEMS_SHOWN], *([f"and {more:,} more"] if more else [])]
        raise VerificationError(
            f"{finished.store.label} does not match its manifest: {'; '.join(shown)}. "
            "Restore it from a copy, or make it again with --overwrite."
        )
    manifest, compared_with = finished.manifest, None
    if options.deep and manifest.mix:
        from tokenize_corpus.commands.mix.deep_check import compare_with_new_mix

        if options.model:  # A mix is made again without it, but a wrong one should not pass.
            recorded_tokenizer(manifest, options.model)
        compare_with_new_mix(finished, options.workers, options.progress)
        compared_with = "its sources"
    elif options.deep:
        _compare_with_library(finished, options)
        compared_with = "the library"
    return VerifyResult(
        records=manifest.records,
        tokens=manifest.tokens,
        files=tuple(finished.store.place_of(shard.name) for shard in manifest.files),
        manifest=finished.store.place_of(finished.manifest_name),
        deep=options.deep,
        compared_with=compared_with,
    )


def _problems(finished: FinishedOutput) -> Iterator[str]:
    manifest, store = finished.manifest, finished.store
    for shard in manifest.files:
        damage = [problem for entry in shard.all_files() for problem in _damage(store, entry)]
        yield from damage or _miscount(finished, shard)
    for entry in manifest.shared_files():
        yield from _damage(store, entry)
    listed, stem = {shard.name for shard in manifest.files}, PurePath(manifest.files[0].name).stem
    for name in store.names() if manifest.is_sharded else []:
        if finished.format.is_shard_like(name, stem) and name not in listed:
            yield f"{name} is not part of it, and readers would take it for a shard"
    yield from finished.miscounts()


def _damage(store: Store, entry: FileEntry) -> Iterator[str]:
    if not (stamp := store.stamp(entry.name)):
        yield f"{entry.name} is missing"
    elif stamp.size != entry.bytes:
        yield f"{entry.name} has {stamp.size} bytes, not {entry.bytes}"
    elif not store.checksum_of(entry):
        yield f"{entry.name} has another checksum"


def _miscount(finished: FinishedOutput, shard: ShardEntry) -> Iterator[str]:
    reader = finished.reader(shard)
    with reading(finished.store.place_of(shard.name)):
        records, tokens = reader.row_count(), 0
        if records == shard.records:
            tokens = sum(int(lengths.sum()) for lengths in reader.lengths(range(records)))
    if records != shard.records:
        yield f"{shard.name} holds {records:,} records, not {shard.records:,}"
    elif tokens != shard.tokens:
        yield f"{shard.name} holds {tokens:,} tokens, not {shard.tokens:,}"


def _compare_with_library(finished: FinishedOutput, options: VerifyOptions) -> None:
    manifest, model = finished.manifest, options.model
    plan, loaded = recorded_plan(manifest, _CHUNK_SIZE), recorded_tokenizer(manifest, model)
    loaded = with_chat(loaded, manifest.settings)
    plan = replace(plan, options=with_template_tokens(plan.options, loaded.library))
    plain = FORMATS[finished.format.name] if finished.format.compression else finished.format
    tally, process, name = Tally(plan.inputs), tokenizing(loaded.engine, plain.render), ""
    packing = packing_of(manifest.settings, manifest.tokenizer)
    packer = Packer(packing, plain.dtype) if packing and plain.dtype else None

    def right_rows(parts: Iterator[Part]) -> Iterator[Rows]:
        nonlocal name
        for _, shard in groupby(parts, lambda part: part.shard):
            for part in shard:
                name = plan.inputs[part.end.input].name
                yield packer.add(part.rendered) if packer else plain.rows_of(part.rendered)
            if packer:
                yield packer.end()

    with tallied_parts(plan, process, tally, options.workers, options.progress) as parts:
        if (row := first_difference(_stored_rows(finished), right_rows(parts))) is not None:
            for shard in manifest.files:
                if row < shard.records:
                    place = finished.store.place_of(shard.name)
                    raise _differs(f"record {row + 1:,} of {place} is not what it gives for {name}")
                row -= shard.records
            raise _differs(f"the output ends before {name} does")
    for key, count in (asdict(tally.counts) | {"bad_records": tally.bad_records}).items():
        if count != (said := getattr(manifest, key)):
            raise _differs(f"it gives {count:,} {key}, and the manifest says {said:,}")


def _stored_rows(finished: FinishedOutput) -> Iterator[Rows]:
    for shard in finished.manifest.files:
        with reading(finished.store.place_of(shard.name)):
            yield from finished.reader(shard).all_rows()


def _differs(how: str) -> VerificationError:
    return VerificationError(
        f"the library disagrees with the output: {how}. Unless the input or the library has "
        "changed, make it again with --engine library --overwrite, and please report this."
    )
