"""`verify --deep`: the job of a manifest, done again by the library and compared row by row."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from itertools import groupby

from tokenize_corpus.chat.loading import with_chat
from tokenize_corpus.formats.finished import FinishedOutput, reading
from tokenize_corpus.formats.packing import Packer, packing_of
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.inputs.readers.base import total_size
from tokenize_corpus.rows import Rows, first_difference
from tokenize_corpus.run.control_tokens import with_template_tokens
from tokenize_corpus.run.pipeline.parts import parts_of, tokenizing
from tokenize_corpus.run.pipeline.tally import Part, Tally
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
    loaded = with_chat(loaded, manifest.settings)
    plan = replace(plan, options=with_template_tokens(plan.options, loaded.library))
    plain = FORMATS[finished.format.name] if finished.format.compression else finished.format
    tally, total_bytes = Tally(plan.inputs), total_size(plan.inputs)
    packing = packing_of(manifest.settings, manifest.tokenizer)
    packer = Packer(packing, plain.dtype) if packing and plain.dtype else None

    def right_rows(parts: Iterator[Part]) -> Iterator[Rows]:
        for _, shard in groupby(parts, lambda part: part.shard):
            for part in shard:
                tally.add(part)
                yield packer.add(part.rendered) if packer else plain.rows_of(part.rendered)
                if progress:
                    progress(tally.progress(total_bytes))
            if packer:
                yield packer.end()

    with parts_of(plan, tokenizing(loaded.engine, plain.render), tally, workers) as parts:
        if (row := first_difference(_stored_rows(finished), right_rows(parts))) is not None:
            name = plan.inputs[tally.cursor.input].name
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
