"""All that one job puts in place: one output or several, with one staging folder and commit."""

from collections.abc import Mapping

from msgspec.structs import replace

from tokenize_corpus.formats.table import format_of
from tokenize_corpus.run.placement import Placement
from tokenize_corpus.run.replacing import ExistingFiles
from tokenize_corpus.storage.commit import Decision, commit
from tokenize_corpus.storage.differences import difference
from tokenize_corpus.storage.manifest import FileEntry, JobRecord, Manifest, manifest_bytes, recast
from tokenize_corpus.storage.stores import Stamp
from tokenize_corpus.util.paths import Statuses

# The manifest of each of a job's outputs, by its folder below OUTPUT. That of a lone output is "".
Manifests = dict[str, Manifest]


class Destination:
    """A job's outputs. There is one, unless a subclass puts others in `outputs`."""

    def __init__(self, placement: Placement, *, overwrite: bool) -> None:
        self.placement, self.staging, self.overwrite = placement, placement.staging, overwrite
        # By their folders below OUTPUT.
        self.outputs = {"": ExistingFiles(placement, overwrite=overwrite)}

    def superseded(self) -> dict[str, Stamp]:
        """Return the files of earlier outputs that go although no new one takes their folder."""
        return {}

    def protect(self, sources: Statuses) -> None:
        for output in self.outputs.values():
            output.placement.protect(sources)

    def check(self) -> None:
        """Refuse, before the work, whatever the commit would refuse to replace."""
        earlier = list(self.superseded())
        for folder, output in self.outputs.items():
            placement = output.placement
            placement.format.check_folder(placement.staging.store, placement.fixed_names or [])
            names = [*output.outgoing(), *placement.names_in_the_way()]
            earlier += [name_below(folder, name) for name in names]
        self.staging.file_mode = self.staging.store.strictest_mode(earlier) | 0o600

    def finished(self, record: JobRecord) -> Manifests | None:
        """Return the manifests if every output holds this very job. Refuse any other result."""
        found = {folder: output.finished(record) for folder, output in self.outputs.items()}
        manifests = {folder: manifest for folder, manifest in found.items() if manifest}
        return manifests if len(manifests) == len(found) else None

    def committed(self, record: JobRecord) -> Manifests | None:
        """Return the manifests of a commit that has just been finished, if it was this job's."""
        found = {folder: output.manifest() for folder, output in self.outputs.items()}
        manifests = {folder: m for folder, m in found.items() if m and not difference(m, record)}
        return manifests if len(manifests) == len(found) else None

    def commit(self, manifests: Manifests, shared_files: Mapping[str, bytes]) -> None:
        """Give the staged files their names, in the manifests and in the store."""
        staging, decision = self.staging, Decision({}, self.superseded())
        for folder, output in self.outputs.items():
            manifest, store = manifests[folder], output.placement.staging.store
            moves = {name: staging.stage(content) for name, content in shared_files.items()}
            shared = {name: replace(entry, name=name) for name, entry in moves.items()}
            decision.shared += [name_below(folder, name) for name in shared]
            manifest.dictionary = shared.pop(manifest.settings.dictionary_name, None)
            manifest.tokenizer_files = list(shared.values())
            shard_moves, stale = self._name_shards(output.placement, manifest)
            outgoing = output.outgoing(list(shard_moves)) | output.outgoing_shared(shared_files)
            outgoing |= {name: stamp for name in stale if (stamp := store.stamp(name))}
            moves |= shard_moves | {staging.manifest_name: staging.stage(manifest_bytes(manifest))}
            decision.moves |= {name_below(folder, name): e for name, e in moves.items()}
            decision.outgoing |= {name_below(folder, name): s for name, s in outgoing.items()}
        commit(staging, decision, overwrite=self.overwrite)

    def _name_shards(
        self, placement: Placement, manifest: Manifest
    ) -> tuple[dict[str, FileEntry], list[str]]:
        """Put the shards' own names in `manifest`, and add their metadata.

        Return the staged file that gets each name, and the trainer's files that are now stale.
        """
        moves: dict[str, FileEntry] = {}
        shards, store = manifest.files, placement.staging.store

        def name_side_files(number: int, files: Mapping[str, FileEntry]) -> None:
            names = placement.side_names(shards[number].name)
            moves.update({names[field]: entry for field, entry in files.items()})
            named = {field: replace(entry, name=names[field]) for field, entry in files.items()}
            shards[number] = replace(shards[number], **named)

        for number, name in enumerate(placement.data_names(len(shards))):
            moves[name] = recast(shards[number], FileEntry)
            shards[number] = replace(shards[number], name=name)
            name_side_files(number, shards[number].side_files())
        metadata, stale = format_of(manifest.settings).at_commit(manifest, store)
        for number, entry in enumerate(store.each(self.staging.stage, metadata)):
            name_side_files(number, {"metadata": entry})
        return moves, list(stale)


def name_below(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name
