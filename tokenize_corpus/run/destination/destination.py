"""All that one job puts in place. It has one staging folder, and one commit."""

from tokenize_corpus.run.destination.placement import Placement, Sources
from tokenize_corpus.run.destination.replacing import Replacing
from tokenize_corpus.storage.differences import difference
from tokenize_corpus.storage.manifest import JobRecord, Manifest
from tokenize_corpus.storage.stores import Stamp

# The manifest of each of a job's outputs, by its folder below OUTPUT. That of a lone output is "".
Manifests = dict[str, Manifest]


class Destination:
    """It is one output, unless a subclass puts others in `outputs`."""

    def __init__(self, placement: Placement, *, overwrite: bool) -> None:
        self.placement = placement
        self.staging = placement.staging
        self.overwrite = overwrite
        # By their folders below OUTPUT.
        self.outputs = {"": Replacing(placement, overwrite=overwrite)}

    def superseded(self) -> dict[str, Stamp]:
        """Return the files of earlier outputs that go although no new one takes their folder."""
        return {}

    def protect(self, sources: Sources) -> None:
        for replacing in self.outputs.values():
            replacing.placement.protect(sources)

    def check(self, dictionary: bytes | None = None) -> None:
        """Refuse, before the work, whatever the commit would refuse to replace."""
        self.superseded()
        for replacing in self.outputs.values():
            replacing.outgoing()
            replacing.outgoing_dictionary(dictionary)

    def finished(self, record: JobRecord) -> Manifests | None:
        """Return the manifests if every output holds this very job. Refuse any other result."""
        found = {folder: replacing.finished(record) for folder, replacing in self.outputs.items()}
        manifests = {folder: manifest for folder, manifest in found.items() if manifest}
        return manifests if len(manifests) == len(found) else None

    def committed(self, record: JobRecord) -> Manifests | None:
        """Return the manifests of a commit that has just been finished, if it was this job's."""
        manifests = {}
        for folder, replacing in self.outputs.items():
            staging = replacing.placement.staging
            manifest = staging.store.manifest(staging.manifest_name)
            if not manifest or difference(manifest, record):
                return None
            manifests[folder] = manifest
        return manifests


def name_below(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name
