"""`verify --deep`: the job of a manifest, done again by the library and compared row by row."""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from tokenize_corpus.core.errors import InputError, UsageError, VerificationError
from tokenize_corpus.job.pipeline.parts import parts_of, tokenizing
from tokenize_corpus.job.pipeline.tally import Tally
from tokenize_corpus.job.report import RunNotes, progress_of
from tokenize_corpus.job.results import Progress
from tokenize_corpus.outputs.packing import Packer, Packing
from tokenize_corpus.outputs.table import FORMATS
from tokenize_corpus.readback.finished import FinishedOutput
from tokenize_corpus.readback.recorded_job import recorded_reading, recorded_tokenizer
from tokenize_corpus.sources.finding.inputs import input_at
from tokenize_corpus.sources.plan import Plan
from tokenize_corpus.sources.readers.base import Input, total_size

_CHUNK_SIZE = 1 << 18


def compare_with_library(
    finished: FinishedOutput,
    model: str | None,
    workers: int,
    progress: Callable[[Progress], object] | None,
) -> None:
    manifest = finished.manifest
    inputs = [_recorded_input(entry) for entry in manifest["inputs"]]
    encoder = recorded_tokenizer(manifest, model)
    settings = manifest["settings"]
    reading = recorded_reading(manifest)
    plan = Plan(inputs, reading, _CHUNK_SIZE, settings["shard_size"], settings["per_file"], workers)
    plain = FORMATS[finished.format.name] if finished.format.compression else finished.format
    tally, total_bytes, notes = Tally(inputs), total_size(inputs), RunNotes(0, [])
    stored = _stored_rows(finished)

    def compare(rendered: object) -> None:
        name = inputs[tally.cursor.input].name
        for row in plain.rows(rendered).rows:
            path, number, found = next(stored, (None, 0, b""))
            if not path:
                raise _differs(f"the output ends before {name} does")
            if found != row:
                raise _differs(f"record {number:,} of {path} is not what it gives for {name}")

    packer = _packer(finished)
    with parts_of(plan, tokenizing(encoder.engine, plain.render), tally, workers) as parts:
        for _, shard in groupby(parts, lambda part: part.shard):
            for part in shard:
                tally.add(part)
                compare(packer.add(part.rendered) if packer else part.rendered)
                if progress:
                    progress(progress_of(tally, total_bytes, notes))
            if packer:
                compare(packer.end())
    for key, count in (asdict(tally.counts) | {"bad_records": tally.bad_records}).items():
        if count != manifest[key]:
            raise _differs(f"it gives {count:,} {key}, and the manifest says {manifest[key]:,}")


def _packer(finished: FinishedOutput) -> Packer | None:
    settings, dtype = finished.manifest["settings"], finished.format.dtype
    if not settings["pack"] or not dtype:
        return None
    pad_id = finished.manifest["tokenizer"]["added_tokens"].get(settings["pad_token"])
    return Packer(Packing(settings["pack"], settings["pack_tail"], pad_id), dtype)


def _stored_rows(finished: FinishedOutput) -> Iterator[tuple[Path | str, int, bytes]]:
    for shard in finished.shards:
        with finished.at_hand(shard.path, shard.index_path):
            rows = (row for block in finished.format.reader(shard).blocks() for row in block.rows)
            for number, row in enumerate(rows, 1):
                yield finished.place_of(shard.path), number, row


def _recorded_input(entry: dict[str, Any]) -> Input:
    if entry["path"] is None:
        raise UsageError(
            f"--deep reads the inputs again, and {entry['name']} was a stream. Leave it out."
        )
    # Moved along with the output, an input is still found under the name that it was given by.
    moved = not os.path.exists(entry["path"]) and os.path.exists(entry["name"])  # noqa: PTH110
    source = input_at(entry["name"], entry["format"], stored_at=None if moved else entry["path"])
    file = source.file
    # Not its time, which a copy changes.
    if not file or (file.size, file.fingerprint) != (entry["bytes"], entry["fingerprint"]):
        raise InputError(
            f"the input {source.name} has changed since the output was made. "
            "Restore it, or leave out --deep."
        )
    return source


def _differs(how: str) -> VerificationError:
    return VerificationError(
        f"the library disagrees with the output: {how}. Unless the input or the library has "
        "changed, make it again with --engine library --overwrite, and please report this."
    )
