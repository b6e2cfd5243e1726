"""`verify --deep`: the job of a manifest, done again by the library and compared row by row."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

from tokenize_corpus.formats.finished import FinishedOutput, reading
from tokenize_corpus.formats.packing import Packer, packing_of
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.inputs.readers.base import total_size
from tokenize_corpus.run.pipeline.parts import parts_of, tokenizing
from tokenize_corpus.run.pipeline.tally import Tally
from tokenize_corpus.run.recorded_job import recorded_plan, recorded_tokenizer
from tokenize_corpus.run.results import Progress
from tokenize_corpus.util.errors import VerificationError

_CHUNK_SIZE = 1 << 18


def compare_with_library(
    finished: FinishedOutput,
    model: str | None,
    workers: int,
    progress: Callable[[Progress], object] | None,
) -> None:
    manifest = finished.manifest
    plan, loaded = recorded_plan(manifest, _CHUNK_SIZE), recorded_tokenizer(manifest, model)
    plain = FORMATS[finished.format.name] if finished.format.compression else finished.format
    tally, total_bytes = Tally(plan.inputs), total_size(plan.inputs)
    stored = _stored_rows(finished)

    def compare(rendered: object) -> None:
        name = plan.inputs[tally.cursor.input].name
        for row in plain.rows(rendered).rows:
            path, number, found = next(stored, (None, 0, b""))
            if not path:
                raise _differs(f"the output ends before {name} does")
            if found != row:
                raise _differs(f"record {number:,} of {path} is not what it gives for {name}")

    packing = packing_of(manifest.settings, manifest.tokenizer)
    packer = Packer(packing, plain.dtype) if packing and plain.dtype else None
    with parts_of(plan, tokenizing(loaded.engine, plain.render), tally, workers) as parts:
        for _, shard in groupby(parts, lambda part: part.shard):
            for part in shard:
                tally.add(part)
                compare(packer.add(part.rendered) if packer else part.rendered)
                if progress:
                    progress(tally.progress(total_bytes))
            if packer:
                compare(packer.end())
    for key, count in (asdict(tally.counts) | {"bad_records": tally.bad_records}).items():
        if count != (said := getattr(manifest, key)):
            raise _differs(f"it gives {count:,} {key}, and the manifest says {said:,}")


def _stored_rows(finished: FinishedOutput) -> Iterator[tuple[Path | str, int, bytes]]:
    for shard in finished.manifest.files:
        with reading(place := finished.store.place_of(shard.name)):
            rows = (row for block in finished.reader(shard).blocks() for row in block.rows)
            for number, row in enumerate(rows, 1):
                yield place, number, row


def _differs(how: str) -> VerificationError:
    return VerificationError(
        f"the library disagrees with the output: {how}. Unless the input or the library has "
        "changed, make it again with --engine library --overwrite, and please report this."
    )
