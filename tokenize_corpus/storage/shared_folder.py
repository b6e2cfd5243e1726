"""The output of shared work: what it may replace, and how its units' files become its shards."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from tokenize_corpus.core.tokens import LENGTH_BYTES
from tokenize_corpus.outputs.base import Format
from tokenize_corpus.storage.destinations import refusal
from tokenize_corpus.storage.differences import difference
from tokenize_corpus.storage.manifest import (
    DICTIONARY,
    DICTIONARY_NAME,
    MANIFEST_SUFFIX,
    FileEntry,
    Manifest,
    entries_of,
    parse_manifest,
)
from tokenize_corpus.storage.shared_work import Attempt, Receipt, SharedWork

_LENGTHS_AT_ONCE = 1 << 18


class SharedFolder:
    def __init__(
        self, work: SharedWork, output_format: Format, per_file_names: list[str] | None
    ) -> None:
        self._work = work
        self._store = work.store
        self._format = output_format
        self._per_file_names = per_file_names
        self._stem = PurePosixPath(self._store.place_of("")).name

    def earlier(self) -> Manifest | None:
        return parse_manifest(self._store.read(MANIFEST_SUFFIX) or b"", self._store.label)

    def finished_earlier(self, job: Manifest, dictionary: bytes | None) -> Manifest | None:
        """Refuses what only `--overwrite` may replace. It goes by sizes, and reads no shard."""
        earlier, sizes, label = self.earlier(), self._store.sizes(), self._store.label
        listed = {entry["name"]: entry["bytes"] for entry in entries_of(earlier).values()}
        if stranger := next((n for n in self._in_the_way(sizes) if n not in listed), None):
            raise refusal(f"{label} holds {stranger}, which no manifest lists")
        if not earlier:
            if sizes.get(MANIFEST_SUFFIX):
                raise refusal(
                    f"{self._store.place_of(MANIFEST_SUFFIX)} is not a manifest of this tool"
                )
            if dictionary is not None and self._store.read(DICTIONARY_NAME) not in (
                None,
                b"",
                dictionary,
            ):
                raise refusal(f"{label} holds another dictionary, which other data there may need")
            return None
        if reason := difference(earlier, job):
            raise refusal(f"{label} holds the result of another job: {reason}")
        if damaged := next(
            (name for name, size in listed.items() if sizes.get(name) != size), None
        ):
            raise refusal(f"{damaged} in {label} is missing or has changed")
        return earlier

    def shards_of(self, receipts: Sequence[Receipt]) -> list[FileEntry]:
        """Records with no token join the next shard, or the last, as they do in a single run."""
        shards: list[FileEntry] = []
        waiting = 0
        for receipt in receipts:
            for entry in receipt["files"]:
                shards.append(self._with_empty_rows(entry, waiting, 0))
                waiting = 0
            waiting += receipt["empty_waiting"]
        shards[-1] = self._with_empty_rows(shards[-1], 0, waiting)
        return shards

    def commit(self, manifest: Manifest, dictionary: bytes | None) -> list[str]:
        """Adds the files' names to `manifest`, and returns warnings."""
        names = self._per_file_names or self._format.shard_names(self._stem, len(manifest["files"]))
        manifest["files"] = self._format.named(manifest["files"], names, in_folder=True)
        if dictionary is not None:
            with Attempt(self._store, DICTIONARY) as attempt:
                written = attempt.write_whole("0", [dictionary]) | {"staged": f"{attempt.prefix}0"}
            manifest[DICTIONARY] = {"name": DICTIONARY_NAME} | written
        moves = {entry.pop("staged"): entry["name"] for entry in entries_of(manifest).values()}
        kept = {*moves.values(), DICTIONARY_NAME}
        earlier = (entry["name"] for entry in entries_of(self.earlier()).values())
        self._work.commit(manifest, moves, [name for name in earlier if name not in kept])
        strangers = [name for name in self._in_the_way(self._store.sizes()) if name not in kept]
        return [
            f"{self._store.label} also holds {name}, which is not part of this output. "
            "Move it, or readers of the folder will take it for a shard."
            for name in strangers[:1]
        ]

    def _in_the_way(self, sizes: dict[str, int]) -> list[str]:
        names = self._per_file_names or [
            n for n in sizes if self._format.is_shard_like(n, self._stem)
        ]
        index = self._format.index
        indexes = [index.name_beside(name, in_folder=True) for name in names] if index else []
        return sorted(sizes.keys() & {*names, *indexes})

    def _with_empty_rows(self, entry: FileEntry, before: int, after: int) -> FileEntry:
        if not before and not after:
            return entry
        index, dtype, rows = self._format.index, self._format.dtype, entry["records"]
        assert index and dtype
        with tempfile.TemporaryDirectory() as scratch, Attempt(self._store, "index") as attempt:
            self._store.download(entry["index"]["staged"], old := Path(scratch, "index"))

            def lengths() -> Iterator[bytes]:
                yield from _zeros(before)
                for wanted in _stretches(rows):
                    bounds = index.bounds(old, rows, wanted, dtype)
                    yield (bounds[1:] - bounds[:-1]).astype("<i4").tobytes()
                yield from _zeros(after)

            total = before + rows + after
            written = attempt.write_whole("0", index.content(lengths, total, dtype))
        return entry | {"records": total, "index": written | {"staged": f"{attempt.prefix}0"}}


def _stretches(count: int) -> Iterator[range]:
    return (range(count)[i : i + _LENGTHS_AT_ONCE] for i in range(0, count, _LENGTHS_AT_ONCE))


def _zeros(count: int) -> Iterator[bytes]:
    return (bytes(len(stretch) * LENGTH_BYTES) for stretch in _stretches(count))
