"""Puts a job's staged files and their manifest in place, all or nothing.

The steps are recorded, as the decision, before the first is taken. If a crash cuts them short, the
next run finishes them. Manifests come last, so only a whole output has one.
"""

from contextlib import nullcontext, suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from tokenize_corpus.storage.manifest import FileEntry, stays_inside
from tokenize_corpus.storage.receipts import sealed, unsealed
from tokenize_corpus.storage.staging import Staging
from tokenize_corpus.storage.stores import Stamp
from tokenize_corpus.util.errors import OutputError, UsageError
from tokenize_corpus.util.signals import stop_signals_held


class Decision(Struct):
    # The staged file that gets each name. Among them is the manifest of each output.
    moves: dict[str, FileEntry]
    # The files that may be replaced or removed, as they were when that was decided.
    outgoing: dict[str, Stamp]
    # Other outputs in the folder may need these files, so undoing the commit leaves them.
    shared: list[str] = []


def parse_decision(content: bytes | None, place: object) -> Decision | None:
    if decision := next(unsealed(content, Decision, place), None):
        names = [*decision.moves, *decision.outgoing, *(e.name for e in decision.moves.values())]
        return decision if all(map(stays_inside, names)) else None
    return None


def refusal(reason: str) -> UsageError:
    return UsageError(f"{reason}. Choose another OUTPUT, or pass --overwrite.")


def commit(staging: Staging, decision: Decision, *, overwrite: bool) -> None:
    _keep_modes(staging, decision)
    # Renames take no time, so Ctrl-C waits for them. Copies within an object store do.
    with stop_signals_held() if staging.store.is_disk else nullcontext():
        staging.put(staging.decision_name, sealed(decision))
        if not _carry_out(staging, decision, overwrite=overwrite, rereads=False):
            raise OutputError(
                f"a file went missing on its way into {staging.store.label}. "
                "Check that nothing else writes there, and run again."
            )


def _keep_modes(staging: Staging, decision: Decision) -> None:
    """Give each file the mode of the one it replaces. A further one gets that of the old data."""
    store = staging.store
    data = [name for name in decision.outgoing if not name.endswith(staging.manifest_name)]
    usual = store.strictest_mode(data) if data else None
    for name, entry in decision.moves.items():
        if (mode := store.mode_of(name) or usual) is not None:
            store.set_mode(entry.name, mode | 0o400)  # It is read again if the commit is cut short.


def finish_commit(staging: Staging, *, overwrite: bool) -> bool:
    """Finish an interrupted commit. Return False if there was none, or it had to be undone."""
    store = staging.store
    if (content := store.read(staging.decision_name)) is None:
        return False
    if decision := parse_decision(content, store.label):
        return _carry_out(staging, decision, overwrite=overwrite, rereads=True)
    store.remove(staging.decision_name)
    return False


def _carry_out(staging: Staging, decision: Decision, *, overwrite: bool, rereads: bool) -> bool:
    """Take the steps that are left. If a staged file is damaged, undo them and return False."""
    store, moves, names = staging.store, decision.moves, list(decision.moves | decision.outgoing)
    manifests = {name for name in names if PurePosixPath(name).name == staging.manifest_name}
    stamps = dict(zip(names, store.each(store.stamp, names), strict=True))
    outgoing = {name for name, stamp in decision.outgoing.items() if stamps[name] == stamp}
    taken = [name for name in moves if stamps[name] and name not in outgoing]
    held = store.each(lambda name: store.holds(replace(moves[name], name=name)), taken)
    arrived = {name for name, is_held in zip(taken, held, strict=True) if is_held}
    for name in taken:
        if name not in arrived and not overwrite:
            raise refusal(f"{store.place_of(name)} has appeared or changed since the job began")
    waiting = [name for name in moves if name not in arrived]

    def is_sound(entry: FileEntry) -> bool:
        stamp = store.stamp(entry.name)
        return store.holds(entry) if rereads else bool(stamp and stamp.size == entry.bytes)

    if not all(store.each(is_sound, [moves[name] for name in waiting])):
        for name in sorted(arrived - {*decision.shared}, key=lambda name: name not in manifests):
            store.move(name, moves[name].name)
            store.remove(name)
        if manifests & (decision.outgoing.keys() - outgoing):  # An earlier output is in pieces.
            store.each(store.remove, sorted(outgoing & manifests))
            store.each(store.remove, sorted(outgoing - manifests - {*decision.shared}))
        _remove_emptied_folders(staging, decision)
        store.remove(staging.decision_name)
        return False
    store.remove(staging.job_name)
    for name in sorted(manifests & {*waiting, *outgoing}):
        store.remove(name)  # First, so that nothing looks finished in between.
        store.sync_folder(name.rpartition("/")[0])
    store.each(store.remove, sorted(outgoing - moves.keys() - manifests))
    for is_last in (False, True):
        step = [name for name in waiting if (name in manifests) == is_last]
        store.each(lambda name: store.move(moves[name].name, name), step)
        for folder in {str(parent) for name in step for parent in PurePosixPath(name).parents}:
            store.sync_folder(folder)
    _remove_emptied_folders(staging, decision)
    store.remove(staging.decision_name)
    store.remove_folder(staging.folder)
    return True


def _remove_emptied_folders(staging: Staging, decision: Decision) -> None:
    names = map(PurePosixPath, decision.moves | decision.outgoing)
    for folder in sorted({str(f) for name in names for f in name.parents[:-1]}, reverse=True):
        if isinstance(place := staging.store.place_of(folder), Path):
            with suppress(OSError):
                place.rmdir()
