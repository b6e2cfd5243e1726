"""Unfinished work that several processes share, and its commit.

Each attempt at a unit writes files under names of its own, and then a receipt that lists them.
So one that runs twice, or dies, harms nothing. The commit is a list of steps, recorded before the
first is taken, each of which can be taken again. The manifest comes last.
"""

import json
import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import groupby
from pathlib import Path
from typing import Any

from tokenize_corpus.core.errors import OutputError
from tokenize_corpus.storage.destinations import Destination
from tokenize_corpus.storage.files import OutputFile, writing
from tokenize_corpus.storage.manifest import (
    MANIFEST_SUFFIX,
    Manifest,
    entries_of,
    serialize,
    with_header,
)
from tokenize_corpus.storage.stores import Store
from tokenize_corpus.storage.workspace import Workspace

Receipt = dict[str, Any]

STAGING = ".unfinished.shards"
_JOB = f"{STAGING}/job"
_DECISION = f"{STAGING}/commit"
_RECEIPT = re.compile(rf"{re.escape(STAGING)}/([0-9]+)\.done")
_RANGES_SHOWN = 20
_SINGLE_RUN = Workspace(Path(MANIFEST_SUFFIX))


class Attempt(Destination):
    keeps_indexes = True

    def __init__(self, store: Store, unit: int | str) -> None:
        self.name = store.label
        self._store = store
        self.prefix = f"{STAGING}/{unit}.{secrets.token_hex(6)}."
        self._files: dict[str, OutputFile] = {}

    def __exit__(self, *_: object) -> None:
        for file in self._files.values():
            file.abandon()

    def existing(self) -> list[Any]:
        return []

    def open(self, part: str) -> OutputFile:
        if part == "lengths":
            label = f"a temporary file in {tempfile.gettempdir()}"
            with writing(label), tempfile.TemporaryFile() as scratch:
                self._files[part] = OutputFile(label, os.dup(scratch.fileno()), durable=False)
        else:
            self._files[part] = self._store.create(self.prefix + part)
        return self._files[part]


class SharedWork:
    def __init__(self, store: Store) -> None:
        self.store = store

    def job(self) -> Manifest | None:
        return self._json(_JOB)

    def begin(self, job: Manifest, units: int) -> None:
        self.store.write(_JOB, json.dumps(with_header(job | {"units": units})).encode())

    def has_begun(self) -> bool:
        return self.store.has(_JOB)

    def has_single_run(self) -> bool:
        """The unfinished work of a run on one machine is not kept by units."""
        return any(
            self.store.has(path.name) for path in (_SINGLE_RUN.journal, _SINGLE_RUN.decision)
        )

    def discard_single_run(self) -> None:
        names = (name for name in self.store.sizes() if "/" not in name)
        self.store.remove([name for name in names if _SINGLE_RUN.is_work(name)])

    def locked(self) -> AbstractContextManager[None]:
        return self.store.locked(_SINGLE_RUN.lock.name, self.store.label)

    def locked_unit(self, unit: int) -> AbstractContextManager[None]:
        return self.store.locked(f"{STAGING}/{unit}.lock", f"shard {unit} of {self.store.label}")

    def add_receipt(self, unit: int, receipt: Receipt) -> None:
        self.store.write(f"{STAGING}/{unit}.done", json.dumps(receipt).encode())

    def receipted(self) -> set[int]:
        return _receipted(self.store.sizes(STAGING))

    def receipts(self, units: Iterable[int]) -> dict[int, Receipt]:
        """Those whose files are all there."""
        sizes = self.store.sizes(STAGING)
        wanted = sorted(_receipted(sizes).intersection(units))
        found = self.store.each(lambda unit: self._json(f"{STAGING}/{unit}.done"), wanted)
        return {
            unit: receipt
            for unit, receipt in zip(wanted, found, strict=True)
            if receipt
            and all(
                sizes.get(own["staged"]) == own["bytes"]
                for entry in receipt["files"]
                for own in (entry, entry.get("index", entry))
            )
        }

    def commit(self, manifest: Manifest, moves: dict[str, str], superseded: Sequence[str]) -> None:
        decision = {"manifest": manifest, "moves": moves, "superseded": superseded}
        self.store.write(_DECISION, json.dumps(decision).encode())
        self.finish_commit()

    def is_committing(self) -> bool:
        return self.store.has(_DECISION)

    def finish_commit(self) -> bool:
        """Whether there was one."""
        if not (decision := self._json(_DECISION)):
            return False
        self.store.remove([MANIFEST_SUFFIX])  # First, so that nothing looks finished in between.
        self.store.remove(decision["superseded"])
        self.store.each(lambda move: self.store.publish(*move), list(decision["moves"].items()))
        self._check_published(decision["manifest"])
        self.store.write(MANIFEST_SUFFIX, serialize(decision["manifest"]))
        self.store.remove([name for name in self.store.sizes(STAGING) if name != _DECISION])
        self.discard()
        return True

    def _check_published(self, manifest: Manifest) -> None:
        """A step that finds its file gone takes itself for done, which it need not be."""
        sizes = self.store.sizes()
        for entry in entries_of(manifest).values():
            if sizes.get(entry["name"]) != entry["bytes"]:
                self.store.remove([_DECISION])
                raise OutputError(
                    f"{entry['name']} went missing on its way into {self.store.label}. Check that "
                    "nothing else writes there, and run again with --overwrite."
                )

    def discard(self) -> None:
        self.store.remove_folder(STAGING)

    def what_is_missing(self) -> str | None:
        if not (job := self.job()) and not self.is_committing():
            return None
        count = job["units"] if job else 0
        missing = sorted(set(range(count)) - self.receipted())
        if not missing or self.is_committing():
            return "all its shards are done, and only the manifest is missing"
        runs = [
            [n for _, n in run] for _, run in groupby(enumerate(missing), lambda p: p[1] - p[0])
        ]
        shown = [f"{r[0]} to {r[-1]}" if len(r) > 2 else ", ".join(map(str, r)) for r in runs]
        more = ", ..." if shown[_RANGES_SHOWN:] else ""
        return (
            f"{len(missing):,} of its {count:,} planned shards are missing "
            f"({', '.join(shown[:_RANGES_SHOWN])}{more})"
        )

    def _json(self, name: str) -> dict[str, Any] | None:
        try:
            content: dict[str, Any] = json.loads(self.store.read(name) or b"")
        except ValueError:
            return None
        return content


def _receipted(names: Iterable[str]) -> set[int]:
    return {int(found[1]) for name in names if (found := _RECEIPT.fullmatch(name))}
