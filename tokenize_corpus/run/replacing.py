"""Tells this tool's files from others, and has the one rule for what an output may replace."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from tokenize_corpus.options.output import MANIFEST_SUFFIX
from tokenize_corpus.run.placement import Placement
from tokenize_corpus.storage.commit import parse_decision, refusal
from tokenize_corpus.storage.differences import difference
from tokenize_corpus.storage.files import writing
from tokenize_corpus.storage.manifest import FileEntry, JobRecord, Manifest, parse_manifest
from tokenize_corpus.storage.staging import DECISION
from tokenize_corpus.storage.stores import Stamp, store_at
from tokenize_corpus.storage.trained import earlier_files
from tokenize_corpus.tokenizer.model_files import TRAINING_REPORT
from tokenize_corpus.util.errors import InputError, UsageError
from tokenize_corpus.util.paths import nearest_existing


class ExistingFiles:
    """The files that lie where an output goes. They are checked before the work, and after."""

    def __init__(self, placement: Placement, *, overwrite: bool) -> None:
        self.placement = placement
        self._store = store = placement.staging.store
        self._manifest_name = placement.staging.manifest_name
        self.overwrite = overwrite
        # A file whose stamp is the same at the commit need not be read again.
        self._holds = cache(lambda entry, _stamp: store.holds(entry))

    def manifest(self) -> Manifest | None:
        return self._store.manifest(self._manifest_name)

    def finished(self, record: JobRecord) -> Manifest | None:
        """Return the manifest of a folder that holds this very job. Refuse any other result."""
        label, earlier = self._store.label, self.manifest()
        if not earlier or self.overwrite or not self.placement.is_folder:
            return None
        if reason := difference(earlier, record):
            raise refusal(f"{label} holds the result of another job: {reason}")
        entries = earlier.entries()
        for entry, is_held in zip(entries, self._store.each(self._is_held, entries), strict=True):
            if not is_held:
                raise refusal(f"{entry.name} in {label} is missing or has changed")
        return earlier

    def outgoing(self, new_names: Sequence[str] = ()) -> dict[str, Stamp]:
        """Return the files that a commit of `new_names` replaces or removes.

        Without `--overwrite`, refuse if any file in the way is not as this tool wrote it.
        """
        store, manifest_name, earlier = self._store, self._manifest_name, self.manifest()
        is_folder, shards = self.placement.is_folder, earlier.files if earlier else []
        # Shared files are not among these, since other outputs in the folder may need them.
        listed = {entry.name: entry for shard in shards for entry in shard.all_files()}
        in_the_way = [*self.placement.names_in_the_way(), *new_names, manifest_name]
        names = list(dict.fromkeys([*in_the_way, *listed]))
        found = zip(names, store.each(store.stamp, names), strict=True)
        stamps = {name: stamp for name, stamp in found if stamp}
        self._refuse_folders([*(self.placement.fixed_names or []), *new_names, manifest_name])
        for name in () if self.overwrite else filter(stamps.__contains__, in_the_way):
            shown = (
                store.label if name == self.placement.staging.file_name else store.place_of(name)
            )
            if name == manifest_name:
                if not earlier and stamps[name].size:
                    raise refusal(f"{shown} is not a manifest of this tool")
            elif is_folder and name not in listed:
                raise refusal(f"{store.label} holds {name}, which no manifest lists")
            elif not is_folder and stamps[name].size and name not in listed:
                raise refusal(f"{shown} exists, and no manifest says that this tool wrote it")
            elif not is_folder and stamps[name].size and not self._is_held(listed[name]):
                raise refusal(f"{shown} has changed since this tool wrote it")
        # A shard or an index that is left over would be read along with the new files.
        going = {*new_names, manifest_name}
        going |= {
            n
            for n in listed.keys() - going
            if is_folder or (new_names and self._is_held(listed[n]))
        }
        self._refuse_strays([n for n in in_the_way if n in stamps and n not in going], new_names)
        return {name: stamp for name, stamp in stamps.items() if name in going}

    def outgoing_shared(self, contents: Mapping[str, bytes]) -> dict[str, Stamp]:
        """Return the files that these shared ones replace. Refuse any that differs."""
        stamps = {name: stamp for name in contents if (stamp := self._store.stamp(name))}
        for name in () if self.overwrite else stamps:
            if self._store.read(name) not in (b"", contents[name]):
                what = "differs from this job's, and other data there may need it"
                if name == self.placement.dictionary_name:
                    what = (
                        "is another dictionary, which other data there may need "
                        "(--dictionary-name gives this one a name of its own)"
                    )
                raise refusal(f"{self._store.place_of(name)} {what}")
        return stamps

    def _refuse_strays(self, staying: Sequence[str], new_names: Sequence[str]) -> None:
        """Refuse files of others that readers would take for part of the output.

        Before the work, the number of shards is not known, so any numbered one may yet be replaced.
        """
        ours = [] if new_names else self.placement.with_side_names(self.placement.data_names(1))
        shapes = {re.sub("[0-9]", "", name) for name in ours}
        if stray := next((n for n in staying if re.sub("[0-9]", "", n) not in shapes), None):
            raise UsageError(
                f"{self._store.place_of(stray)} is no part of this output, but its readers would "
                "take it for one. Move it, or choose another OUTPUT."
            )

    def _is_held(self, entry: FileEntry) -> bool:
        return self._holds(entry, self._store.stamp(entry.name))

    def _refuse_folders(self, names: Sequence[str]) -> None:
        """Refuse a folder where a file belongs, or a file where a folder belongs."""
        for path in map(self._store.place_of, names):
            if isinstance(path, Path):
                with writing(self._store.label):
                    nearest = nearest_existing(path)
                if nearest.is_dir() == (nearest == path):
                    raise UsageError(f"{nearest} is in the way of {path}. Choose another OUTPUT.")


def own_files(folder: Path, names: list[str]) -> set[Path]:
    """Return the files that the manifests and unfinished commits among `names` claim."""
    store, claimed = store_at(str(folder.absolute()), str(folder), InputError), set[str]()
    for name in names:
        if DECISION in name:
            claimed |= own_names(name, lambda: store.read(name))  # noqa: B023
        elif name.endswith(MANIFEST_SUFFIX) and (manifest := store.manifest(name)):
            # A file of another size is one that someone has put there since.
            stamps = ((entry, store.stamp(entry.name)) for entry in manifest.entries())
            claimed |= {name, *(e.name for e, stamp in stamps if stamp and stamp.size == e.bytes)}
    trained = earlier_files(folder) if TRAINING_REPORT in names else set()
    return trained | {folder / name for name in claimed}


def own_names(name: str, read: Callable[[], bytes | None]) -> set[str]:
    """Return the names that one file behind a URL claims, if it is a manifest or a decision."""
    if DECISION in name and (decision := parse_decision(read(), name)):
        return {*decision.moves, *decision.outgoing}
    if name.endswith(MANIFEST_SUFFIX) and (manifest := parse_manifest(read(), name, name)):
        return {name, *(entry.name for entry in manifest.entries())}
    return set()
