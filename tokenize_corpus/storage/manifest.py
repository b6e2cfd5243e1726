"""The manifest: what an output holds and how it was made. Its keys are in docs/outputs.md."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Annotated, Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tokenize_corpus.options.base import from_builtins, to_builtins
from tokenize_corpus.options.output import MANIFEST_SUFFIX
from tokenize_corpus.options.settings import Settings
from tokenize_corpus.storage.mix_record import MixRecord
from tokenize_corpus.tokenizer.library import Library
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.version import VERSION

# Version 2 is written only for outputs with a mask, which a reader of version 1 would ignore.
FORMAT_VERSION, _MASKED_VERSION = 1, 2
_TOOL = "tokenize-corpus"

Count = Annotated[int, msgspec.Meta(ge=0)]


class FileEntry(Struct, frozen=True, omit_defaults=True):
    name: str
    bytes: Count
    checksum: str


class ShardEntry(FileEntry, frozen=True):
    # The number of rows, which differs from that of records only if they are packed.
    records: Count
    tokens: Count
    unknown_tokens: Count
    index: FileEntry | None = None
    # The few lines that describe the shard to its trainer. They are made at the commit.
    metadata: FileEntry | None = None
    # Which tokens are trained, in a format that keeps that beside the ids.
    mask: FileEntry | None = None
    # Where each document of a mix came from.
    origins: FileEntry | None = None

    def side_files(self) -> dict[str, FileEntry]:
        """Return the files that go with the data file, by their field."""
        fields = ("index", "metadata", "mask", "origins")
        return {field: entry for field in fields if (entry := getattr(self, field))}

    def all_files(self) -> list[FileEntry]:
        return [self, *self.side_files().values()]


class TokenizerEntry(Struct):
    model: str
    path: str | None
    sha256: str
    unknown_id: int | None
    added_tokens: dict[str, int]

    @classmethod
    def of(cls, model: str, library: Library, added: Iterable[str | None] = ()) -> Self:
        path = str(Path(model).absolute()) if os.path.exists(model) else None  # noqa: PTH110
        ids = {t: n for t in filter(None, added) if (n := library.token_id(t)) is not None}
        return cls(model, path, library.sha256, library.unknown_id, ids)


class InputEntry(Struct):
    """The path, the time and the fingerprint are None for a stream."""

    name: str
    path: str | None
    format: str
    bytes: Count
    mtime_ns: int | None
    fingerprint: str | None


class CountedInput(InputEntry, omit_defaults=True):
    records: Count
    tokens: Count
    unknown_tokens: Count
    skipped_records: Count
    bad_records: Count
    trained_tokens: Count = 0


class BadRecord(Struct):
    input: Count
    name: str
    line: int
    problem: str


class PackingCounts(Struct):
    rows: Count = 0
    short_rows: Count = 0
    padding_tokens: Count = 0
    dropped_tokens: Count = 0


class JobRecord(Struct, kw_only=True):
    """The part of a manifest that is known before any work."""

    engine: str
    engine_reason: str | None
    tokenizer: TokenizerEntry
    libraries: dict[str, str]
    settings: Settings
    inputs: Sequence[InputEntry]
    # Only a mix has it. Its inputs are then outputs, and its engine is the one that made those.
    mix: MixRecord | None = None

    @property
    def is_sharded(self) -> bool:
        return bool(self.mix.settings.shard_tokens if self.mix else self.settings.shard_size)


class Manifest(JobRecord, kw_only=True, omit_defaults=True):
    inputs: Sequence[CountedInput]
    records: Count
    tokens: Count
    unknown_tokens: Count
    skipped_records: Count
    bad_records: Count
    first_bad_records: list[BadRecord]
    packing: PackingCounts | None
    resumed_bytes: Count
    files: list[ShardEntry]
    # Only an output with a mask has it.
    trained_tokens: Count = 0
    dictionary: FileEntry | None = None
    # A copy of the tokenizer, for a trainer that loads it from the output's folder.
    tokenizer_files: list[FileEntry] = []

    def shared_files(self) -> list[FileEntry]:
        """Return the files that other outputs in the folder may need too."""
        return [*filter(None, [self.dictionary]), *self.tokenizer_files]

    def entries(self) -> list[FileEntry]:
        return [*(e for shard in self.files for e in shard.all_files()), *self.shared_files()]


Target = TypeVar("Target", bound=Struct)


def with_header(content: Mapping[str, object]) -> dict[str, object]:
    return {"format_version": FORMAT_VERSION, "tool": _TOOL, "tool_version": VERSION, **content}


def is_ours(content: object, place: object) -> bool:
    """Say whether decoded JSON has this tool's header. Refuse that of a newer format."""
    if not isinstance(content, dict) or content.get("tool") != _TOOL:
        return False
    if content["format_version"] > _MASKED_VERSION:
        raise UsageError(f"{place} was written by a newer {_TOOL}. Upgrade to go on with it.")
    return True


def serialize(content: Mapping[str, object]) -> bytes:
    # Unlike msgspec, json can write and read the surrogates in a name that is not UTF-8.
    return json.dumps(with_header(content), indent=2).encode() + b"\n"


def recast(source: Struct, kind: type[Target], **changes: object) -> Target:
    """Build a `kind` from `changes` and from the fields that it shares with `source`."""
    shared = set(source.__struct_fields__) & set(kind.__struct_fields__)
    return kind(**{name: getattr(source, name) for name in shared} | changes)


def manifest_bytes(manifest: Manifest) -> bytes:
    content = to_builtins(manifest)
    for key in (*JobRecord.__struct_fields__, "files", "dictionary", "tokenizer_files"):
        if key in content:  # The totals come first, for a person who opens the file.
            content[key] = content.pop(key)
    is_masked = content["settings"].get("has_mask")
    return serialize(content | {"format_version": _MASKED_VERSION} if is_masked else content)


def parse_manifest(content: bytes | None, name: str, place: object) -> Manifest | None:
    """Decode the manifest file `name`. Return None if it is absent, damaged or not ours."""
    try:
        decoded = json.loads(content or b"")
        if not is_ours(decoded, place):
            return None
        manifest = from_builtins(decoded, Manifest)
        manifest.files[0] = _renamed(manifest.files[0], name.removesuffix(MANIFEST_SUFFIX))
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return manifest if all(stays_inside(entry.name) for entry in manifest.entries()) else None


def stays_inside(name: str) -> bool:
    """Listed files may get deleted, so a name must not lead out of the folder."""
    path = PurePath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def _renamed(shard: ShardEntry, name: str) -> ShardEntry:
    """A single file and those beside it go by their manifest's name, so they can be renamed."""

    if not name:
        return shard
    old, new = PurePath(shard.name).stem, PurePath(name).stem

    def renamed(side_name: str) -> str:
        dot = "" if side_name.startswith(old) else "."  # A hidden file has a dot in front.
        return dot + new + side_name.removeprefix(dot + old)

    beside = {f: replace(e, name=renamed(e.name)) for f, e in shard.side_files().items()}
    return replace(shard, name=name, **beside)
