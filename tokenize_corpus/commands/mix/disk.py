"""Estimates the disk that a mix needs, and compares that with the room there is."""

import shutil
from pathlib import Path

from tokenize_corpus.commands.mix.documents import HEADER, id_type
from tokenize_corpus.commands.mix.planning.plan import MixPlan
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.rows import ID_WIDTHS
from tokenize_corpus.storage.manifest import JobRecord
from tokenize_corpus.storage.staging import Staging
from tokenize_corpus.util.sizes import format_size

# Megatron's index is the largest, and the lengths that it is made from are staged too.
_INDEX_BYTES_PER_ROW = 24


def disk_needed(record: JobRecord, plan: MixPlan) -> tuple[int, int]:
    """Return about how many bytes the output takes, and the scratch files until it is committed."""
    assert record.mix
    writing, chosen = record.settings, format_of(record.settings)
    tokens = sum(split.tokens for split in plan.splits)
    documents = sum(split.documents for split in plan.splits)
    id_bytes = tokens * id_type(record.mix.id_bound).itemsize
    if chosen.index and chosen.dtype:
        rows = tokens // writing.pack if writing.pack else documents
        output = tokens * ID_WIDTHS[chosen.dtype] + rows * _INDEX_BYTES_PER_ROW
    elif chosen.dtype or chosen.compression:
        output = id_bytes
    else:
        output = tokens * len(f"{record.mix.id_bound} ")
    return output, id_bytes + documents * HEADER.itemsize if record.mix.settings.shuffle else 0


def lack_of_disk(record: JobRecord, plan: MixPlan, staging: Staging) -> str | None:
    """Return a message if the disk has too little room. A URL is taken to have enough."""
    if not isinstance(folder := staging.store.place_of(""), Path):
        return None
    output, scratch = disk_needed(record, plan)
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    room = shutil.disk_usage(nearest).free + sum(staging.store.sizes(staging.folder).values())
    if output + scratch <= room:
        return None
    of_which = f", {format_size(scratch)} of it for scratch files" if scratch else ""
    return (
        f"{staging.store.label} needs about {format_size(output + scratch)} of disk{of_which}, "
        f"and has {format_size(room)}. Make room, write somewhere else, or lower --max-tokens."
    )
