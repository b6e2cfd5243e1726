"""`verify --deep`: the job of a manifest, done again by the library and compared row by row."""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tokenize_corpus.commands.encode_report import RunNotes, progress_of
from tokenize_corpus.commands.pipeline import parts_of
from tokenize_corpus.commands.recorded_job import recorded_encoder, recorded_reading
from tokenize_corpus.commands.results import Progress
from tokenize_corpus.commands.tally import Tally
from tokenize_corpus.core.errors import InputError, UsageError, VerificationError
from tokenize_corpus.sinks.finished import FinishedOutput
from tokenize_corpus.sinks.formats import FORMATS
from tokenize_corpus.sources.inputs import Input, input_at, total_size
from tokenize_corpus.sources.plan import Plan

_CHUNK_SIZE = 1 << 18


def compare_with_library(
    finished: FinishedOutput,
    model: str | None,
    workers: int,
    progress: Callable[[Progress], object] | None,
) -> None:
    manifest = finished.manifest
    inputs = [_recorded_input(entry) for entry in manifest["inputs"]]
    encoder = recorded_encoder(manifest, model)
    plan = Plan(inputs, recorded_reading(manifest), _CHUNK_SIZE, threads=workers)
    plain = FORMATS[finished.format.name]
    tally, total_bytes, notes = Tally(inputs), total_size(inputs), RunNotes(0, [])
    stored = _stored_rows(finished)
    with parts_of(plan, encoder.engine, plain.render, tally, workers) as parts:
        for part in parts:
            name = inputs[part.end.input].name
            for row in plain.rows(part.rendered).rows:
                path, number, found = next(stored, (None, 0, b""))
                if not path:
                    raise _differs(f"the output ends before {name} does")
                if found != row:
                    raise _differs(f"record {number:,} of {path} is not what it gives for {name}")
            tally.add(part)
            if progress:
                progress(progress_of(tally, total_bytes, notes))
    for key, count in (asdict(tally.counts) | {"bad_records": tally.bad_records}).items():
        if count != manifest[key]:
            raise _differs(f"it gives {count:,} {key}, and the manifest says {manifest[key]:,}")


def _stored_rows(finished: FinishedOutput) -> Iterator[tuple[Path, int, bytes]]:
    for path in finished.paths:
        rows = (row for block in finished.rows(path) for row in block.rows)
        for number, row in enumerate(rows, 1):
            yield path, number, row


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
