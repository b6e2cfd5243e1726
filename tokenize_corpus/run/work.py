"""What the driver needs from a kind of job, such as `encode` or `mix`."""

from abc import ABC, abstractmethod
from contextlib import ExitStack

from tokenize_corpus.storage.manifest import JobRecord, Manifest
from tokenize_corpus.storage.staging import StagedJob, Staging

# The manifest of each of a job's outputs, by its folder below OUTPUT. That of a lone output is "".
Manifests = dict[str, Manifest]


class Work(ExitStack, ABC):
    """Its `with` block holds the connection to a cluster, if the job has one."""

    record: JobRecord
    # The content of fairseq's dictionary, if the format has one.
    dictionary: bytes | None
    why_no_resuming: str | None = None

    @abstractmethod
    def prepare(self, staging: Staging, earlier: StagedJob | None) -> StagedJob:
        """Get ready to run the units, or refuse to, before anything is written."""

    @abstractmethod
    def do_all(self) -> Manifests:
        """Have all units done. The manifests list the files under their staged names."""

    @abstractmethod
    def do_share(self, share: int, shares: int) -> Manifests:
        """Have one share of a job array done. Any manifest counts that share alone."""
