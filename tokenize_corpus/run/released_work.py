"""Converts the unfinished work of release 0.1.0, which had two layouts, into today's.

A run on one machine kept a journal beside its files. Shared work kept a folder with a receipt for
each unit. Every step here can be taken again, so a crash or a second share does no harm.
"""

import dataclasses
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from tokenize_corpus.formats.column_types import stored_fields_text
from tokenize_corpus.inputs.options import ReadOptions
from tokenize_corpus.inputs.plan import Plan
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.inputs.readers.table import format_of_file
from tokenize_corpus.inputs.stored_files import StoredFile
from tokenize_corpus.inputs.units import Unit, units_of
from tokenize_corpus.options.settings import recast
from tokenize_corpus.run.job import Job
from tokenize_corpus.run.resuming import UnitIdentity, digest_of, entries_of
from tokenize_corpus.storage import manifest as manifests
from tokenize_corpus.storage.commit import Decision
from tokenize_corpus.storage.manifest import DICTIONARY_NAME, FileEntry, JobRecord, parse_manifest
from tokenize_corpus.storage.receipts import Receipt, sealed
from tokenize_corpus.storage.staging import CHECKPOINTS, DONE, UNFINISHED, StagedJob, Staging
from tokenize_corpus.storage.stores import Store
from tokenize_corpus.util.errors import OutputError
from tokenize_corpus.util.records import Cursor

_SHARED = f"{UNFINISHED}shards"
_PART = re.compile(r"[0-9]+(\.index)?|dictionary|lengths|begun|draft|journal|manifest|superseded")
# This file in the staging folder keeps the path and the format of each input of converted work.
_INPUTS = "released-inputs"
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError)


def convert_released_work(staging: Staging) -> None:
    store, prefix, names = staging.store, staging.prefix, staging.store.names()
    parts = [n for n in names if n.startswith(prefix) and _PART.fullmatch(n.removeprefix(prefix))]
    is_shared = f"{prefix}shards" in names
    if not is_shared and not parts:
        return
    store.make_folder(staging.folder)
    if not store.stamp(staging.decision_name) and not _convert_commit(staging, is_shared):
        with suppress(*_DAMAGE):  # Work that cannot be read is done again.
            _convert_shared(staging) if is_shared else _convert_journal(staging)
    # The records go first. Without them, the rest means nothing to a later call.
    records = ("manifest", "journal", "shards/commit", "shards/job")
    for name in [*(prefix + record for record in records), *parts]:
        store.remove(name)
    store.remove_folder(f"{prefix}shards")


def as_released_work_read(job: Job, staging: Staging) -> Job | None:
    """Return the job with its inputs read as converted work read them, if there is such work.

    The release read a table as plain text, and the files that describe a dataset as data.
    """
    formats: dict[str, str] = {}
    with suppress(*_DAMAGE):
        formats = dict(json.loads(staging.store.read(f"{staging.folder}/{_INPUTS}") or b""))
    if not formats or job.run.overwrite:
        return None
    inputs, wanted = [], set(map(id, job.inputs))
    for source in job.listed or job.inputs:
        recorded = formats.get(source.file.path) if source.file else None
        if recorded == "text" and not job.reading.input_format:
            chosen, compression = format_of_file(source.name, recorded)
            inputs.append(dataclasses.replace(source, format=chosen, compression=compression))
        elif recorded or id(source) in wanted:
            inputs.append(source)
    return replace(job, inputs=inputs, reading=replace(job.reading, were_accepted=True))


def _note_inputs(staging: Staging, record: JobRecord) -> None:
    pairs = [(entry.path, entry.format) for entry in record.inputs]
    staging.put(f"{staging.folder}/{_INPUTS}", json.dumps(pairs).encode())


def names_being_committed(store: Store, name: str) -> set[str]:
    """Return the files that the hidden file or folder `name` was putting in place, if any."""
    is_decision = name == _SHARED or name.endswith(f"{UNFINISHED}manifest")
    manifest = parse_manifest(_decision(store, name)[0], "", name) if is_decision else None
    return {entry.name for entry in manifest.entries()} if manifest else set()


def _decision(store: Store, name: str) -> tuple[bytes | None, Any]:
    """Return the manifest that was decided on, and for shared work, the whole decision."""
    with suppress(*_DAMAGE):
        decision = json.loads(store.read(f"{name}/commit") or b"")
        return manifests.serialize(decision["manifest"]), decision
    return store.read(name), None


def _convert_commit(staging: Staging, is_shared: bool) -> bool:
    store, prefix, last = staging.store, staging.prefix, staging.manifest_name
    content, shared = _decision(store, _SHARED if is_shared else f"{prefix}manifest")
    if not content or not (manifest := parse_manifest(content, last, store.label)):
        return False
    _note_inputs(staging, manifest)
    staged = {DICTIONARY_NAME: f"{prefix}dictionary"}
    for number, shard in enumerate(manifest.files):
        for entry, ending in zip(shard.with_index(), ("", ".index"), strict=False):
            staged[entry.name] = f"{prefix}{number}{ending}"
    staged |= {name: old for old, name in shared["moves"].items()} if shared else {}
    moves = {
        entry.name: recast(entry, FileEntry, name=_take_over(staging, "last", staged[entry.name]))
        for entry in manifest.entries()
    }
    moves[last] = staging.stage(content)
    outgoing = [last, *(shared["superseded"] if shared else [])]
    earlier = parse_manifest(store.read(last) or store.read(f"{prefix}superseded"), last, last)
    for entry in earlier.entries() if earlier else []:
        is_replaced_already = not store.stamp(moves.get(entry.name, entry).name)
        if entry.name != DICTIONARY_NAME and not is_replaced_already and store.holds(entry):
            outgoing.append(entry.name)
    stamps = {name: stamp for name in outgoing if (stamp := store.stamp(name))}
    staging.put(staging.decision_name, sealed(Decision(moves, stamps)))
    return True


def _convert_shared(staging: Staging) -> None:
    store = staging.store
    record = manifests.record_from(json.loads(store.read(f"{_SHARED}/job") or b""), JobRecord)
    units, types, output = _units_of(record), None, record.settings.output
    if output.keep_fields or output.provenance:
        # That layout did not record the further columns' types, but each shard has them.
        shards = (n for f in (_SHARED, staging.folder) for n in store.sizes(f) if n.endswith(".0"))
        types = next(filter(None, (stored_fields_text(store, name) for name in shards)), None)

    def convert(unit: Unit) -> None:
        with suppress(*_DAMAGE):
            old = json.loads(store.read(f"{_SHARED}/{unit.number}.done") or b"")
            if old["digest"] != _shared_digest(record, unit, types):
                return
            for entry in (e for shard in old["files"] for e in (shard, shard.get("index")) if e):
                entry["name"] = _take_over(staging, unit.number, entry["staged"])
            old["engine"], old["engine_reason"] = old["engine"]
            old |= {"column_types": types, "cursor": Cursor(), "closed": old["files"]}
            old["inputs"] = dict(enumerate(old["inputs"]))
            _put_receipts(staging, UnitIdentity(record, unit, types), unit, [old], is_done=True)

    store.each(convert, units)
    _note_inputs(staging, record)
    staging.begin(StagedJob(record, len(units)))
    staging.blame(0)  # That layout did not note which input had stopped it.


def _shared_digest(record: JobRecord, unit: Unit, types: str | None) -> str:
    settings = manifests.flat_settings(record.settings) | {"on_error": None}
    tokenizer = [record.tokenizer.sha256, record.tokenizer.added_tokens]
    inputs = msgspec.to_builtins(entries_of(record, unit))
    names = [entry.pop("name") for entry in inputs]
    place = [unit.plan.origin, unit.plan.windows.start] if unit.plan.windows else [0, None]
    job = digest_of([settings, tokenizer, record.libraries, types])
    return digest_of([job, *place, inputs, types and names])


def _convert_journal(staging: Staging) -> None:
    """One journal covered all the units that it had reached, so those are joined into one."""
    lines = []
    with suppress(ValueError):  # A crash may have torn the last line.
        for line in (staging.store.read(f"{staging.prefix}journal") or b"").splitlines():
            lines.append(json.loads(line))
    record = manifests.record_from(lines[0], JobRecord)
    checkpoints = list(_checkpoints(staging, record, [line for line in lines if "cursor" in line]))
    last = checkpoints[-1]["cursor"]
    starts = [(unit.first_input, unit.plan.start.window) for unit in _units_of(record)]
    joined = sum(start <= (last.input, last.window) for start in starts)
    units = _units_of(record, joined)
    identity = UnitIdentity(record, units[0], None)
    _put_receipts(staging, identity, units[0], checkpoints, is_done=False)
    _note_inputs(staging, record)
    staging.begin(StagedJob(record, len(units), joined))
    if "blamed" in lines[-1]:
        staging.blame(lines[-1]["blamed"])


def _checkpoints(staging: Staging, record: JobRecord, lines: list[Any]) -> Iterator[Any]:
    files: dict[str, Any] = {}
    closed = 0
    for old in lines:
        for part, size, checksum in old["files"]:
            name = _take_over(staging, 0, staging.prefix + part)
            files[part] = {"name": name, "bytes": size, "checksum": checksum}
        for shard in old["closed"]:
            shard |= files[str(closed)] | {"index": files.get(f"{closed}.index")}
            closed += 1
        if shard := old["open"]:
            shard |= files[str(closed)]
            old |= {"key": shard["key"], "lengths": files.get("lengths")}
        if "packed" in old:
            old["packer_key"], old["begun_bytes"], old["packing"] = old["packed"]
            old["begun"] = files["begun"] if old["begun_bytes"] else None
        old |= {"engine": record.engine, "engine_reason": record.engine_reason}
        old |= {"cursor": Cursor(**old["cursor"]), "inputs": dict(old["inputs"])}
        yield old | {"on_error": record.settings.reading.on_error}


def _put_receipts(
    staging: Staging, identity: UnitIdentity, unit: Unit, states: list[Any], *, is_done: bool
) -> None:
    """Each state has the keys of a receipt and of what it has written, side by side."""
    lines = []
    for state in states:
        digest = identity.digest(state["cursor"].input, is_done=is_done)
        added = {"is_done": is_done, "digest": digest, "written": state}
        lines.append(sealed(msgspec.convert(state | added, Receipt)))
    name = f"{staging.folder}/{unit.number}/released.{DONE if is_done else CHECKPOINTS}"
    staging.put(name, b"".join(lines))


def _take_over(staging: Staging, unit: int | str, name: str) -> str:
    """Move a staged file into a unit's folder, unless that has happened. Return its new name."""
    part = name.rpartition(UNFINISHED)[2].rpartition("/")[2]
    new_name = f"{staging.folder}/{unit}/released.{part}"
    if manifests.stays_inside(name) and staging.store.stamp(name):
        with suppress(OutputError):  # Another share was quicker.
            staging.store.move(name, new_name)
    return new_name


def _units_of(record: JobRecord, joined: int = 1) -> list[Unit]:
    """Return the units that the recorded job had, whatever has become of its inputs since."""
    inputs = [
        Input(e.name, *format_of_file(e.name, e.format), StoredFile("", e.bytes, 0, ""))
        for e in record.inputs
    ]
    reading = recast(record.settings.reading, ReadOptions, max_record_size=0)
    output = record.settings.output
    return units_of(Plan(inputs, reading, 1, output.shard_size, output.per_file), joined)
