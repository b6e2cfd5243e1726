"""The one rule for what an output may replace. It is applied before the work, and at the commit."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tokenize_corpus.run.destination.placement import Placement
from tokenize_corpus.storage.commit import refusal
from tokenize_corpus.storage.differences import difference
from tokenize_corpus.storage.files import writing
from tokenize_corpus.storage.manifest import FileEntry, JobRecord, Manifest
from tokenize_corpus.storage.stores import Stamp
from tokenize_corpus.util.errors import UsageError


class Replacing:
    def __init__(self, placement: Placement, *, overwrite: bool) -> None:
        self.placement = placement
        self._store = store = placement.staging.store
        self._manifest_name = placement.staging.manifest_name
        self.overwrite = overwrite
        # A file whose stamp is the same at the commit need not be read again.
        self._holds = cache(lambda entry, _stamp: store.holds(entry))

    def finished(self, record: JobRecord) -> Manifest | None:
        """Return the manifest of a folder that holds this very job. Refuse any other result."""
        label, earlier = self._store.label, self._store.manifest(self._manifest_name)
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
        store, manifest_name, is_folder = (
            self._store,
            self._manifest_name,
            self.placement.is_folder,
        )
        earlier = store.manifest(manifest_name)
        # Other outputs in the folder may need the dictionary, so it is never removed.
        listed = (
            {e.name: e for e in earlier.entries() if e != earlier.dictionary} if earlier else {}
        )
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
        replaced = {*new_names, manifest_name}
        # A shard or an index that is left over would be read along with the new files.
        left_over = {
            n
            for n in listed.keys() - replaced
            if is_folder or (new_names and self._is_held(listed[n]))
        }
        return {
            name: stamp for name, stamp in stamps.items() if name in replaced or name in left_over
        }

    def outgoing_dictionary(self, content: bytes | None) -> dict[str, Stamp]:
        """Return the dictionary that `content` replaces. Refuse a different one."""
        name = self.placement.dictionary_name
        if content is None or not (stamp := self._store.stamp(name)):
            return {}
        if not self.overwrite and self._store.read(name) not in (b"", content):
            place = self._store.place_of(name)
            raise refusal(
                f"{place} is another dictionary, which other data there may need "
                "(--dictionary-name gives this one a name of its own)"
            )
        return {name: stamp}

    def _is_held(self, entry: FileEntry) -> bool:
        return self._holds(entry, self._store.stamp(entry.name))

    def _refuse_folders(self, names: Sequence[str]) -> None:
        """Refuse a folder where a file belongs, or a file where a folder belongs."""
        for path in map(self._store.place_of, names):
            if isinstance(path, Path):
                with writing(self._store.label):
                    nearest = next(place for place in (path, *path.parents) if place.exists())
                if nearest.is_dir() == (nearest == path):
                    raise UsageError(f"{nearest} is in the way of {path}. Choose another OUTPUT.")
