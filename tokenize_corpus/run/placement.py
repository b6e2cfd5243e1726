"""Where a job writes: to a stream, one file, a folder of shards, or a file for each input."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.table import format_of
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.inputs.readers.formats import FORMAT_BY_SUFFIX
from tokenize_corpus.options.output import DICTIONARY_NAME, MANIFEST_SUFFIX, OutputOptions
from tokenize_corpus.run.options import RunOptions
from tokenize_corpus.storage.files import refuse_to_destroy, writing
from tokenize_corpus.storage.staging import Staging
from tokenize_corpus.storage.stores import store_at
from tokenize_corpus.storage.unstaged import StreamOutput, is_stream
from tokenize_corpus.util.compression import split_compression
from tokenize_corpus.util.errors import OutputError, UsageError, without_secrets
from tokenize_corpus.util.paths import Statuses
from tokenize_corpus.util.remote import is_url

_READ_ONLY = ("http://", "https://", "hf://")


@dataclass(frozen=True)
class Placement:
    """The names of an output's files in its store."""

    staging: Staging
    format: Format
    # The data files' names. None for a folder of shards, whose number is known only at the end.
    fixed_names: list[str] | None
    dictionary_name: str = DICTIONARY_NAME

    @property
    def is_folder(self) -> bool:
        return not self.staging.file_name

    def data_names(self, count: int) -> list[str]:
        return self.fixed_names or self.format.shard_names(self._folder_name, count)

    def side_names(self, data_name: str) -> dict[str, str]:
        return self.format.side_names(data_name, in_folder=self.is_folder)

    def with_side_names(self, data_names: Sequence[str]) -> list[str]:
        return [name for data in data_names for name in (data, *self.side_names(data).values())]

    def names_in_the_way(self) -> list[str]:
        """Return the names that the output would replace or be mixed up with, taken or not."""
        data, orphans = self.fixed_names, []
        if data is None:
            present = self.staging.store.names()
            data = [name for name in present if self.format.is_shard_like(name, self._folder_name)]
            paired = {f"{name.removesuffix('.bin')}.idx" for name in present}
            orphans = [
                n for n in present if self.format.index and n.endswith(".idx") and n not in paired
            ]
        return [*self.with_side_names(data), *orphans]

    def protect(self, sources: Statuses) -> None:
        """Refuse to write over any of the `sources` that the job reads."""
        store, manifest_name = self.staging.store, self.staging.manifest_name
        if not store.is_disk:
            return
        earlier = store.manifest(manifest_name) if self.is_folder else None
        names = [
            manifest_name,
            *self.names_in_the_way(),
            *[self.dictionary_name] * self.format.has_dictionary,
        ]
        names += [entry.name for entry in earlier.entries()] if earlier else []
        refuse_to_destroy(store.label, [Path(store.place_of(name)) for name in names], sources)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs away. The folders that this makes are removed if they stay empty."""
        made = self.make_folder()
        try:
            with self.staging.locking() as is_alone:
                if not is_alone:
                    raise OutputError(
                        f"another run is writing {self.staging.store.label}. "
                        "Wait for it to end, or choose another OUTPUT."
                    )
                yield
        finally:
            with suppress(OSError):
                for folder in made:
                    folder.rmdir()

    def make_folder(self) -> list[Path]:
        """Make the output's folder, and return those that were missing, innermost first."""
        store = self.staging.store
        if not isinstance(root := store.place_of(""), Path):
            return []
        with writing(store.label):
            missing = [path for path in (root, *root.parents) if not path.exists()]
            root.mkdir(parents=True, exist_ok=True)
        return missing

    @cached_property
    def _folder_name(self) -> str:
        return PurePath(self.staging.store.place_of("")).name


def place(
    named: str,
    settings: OutputOptions,
    run: RunOptions,
    inputs: Sequence[Input] = (),
    chosen: Format | None = None,
) -> Placement | StreamOutput:
    """Decide from OUTPUT, as it was `named`, what kind of output this is, or refuse it."""
    output, chosen = (
        without_secrets(named) if is_url(named) else named,
        chosen or format_of(settings),
    )
    path, suffix = Path(output), chosen.shard_suffix
    is_file, is_folder, streams = False, output.endswith("/"), False
    if not is_url(output):
        with writing(output):
            is_file, is_folder, streams = (
                path.is_file(),
                is_folder or path.is_dir(),
                is_stream(output),
            )
    needs_index = chosen.index and chosen.index.is_required
    # A trainer that is given a prefix adds the suffix itself, in lower case.
    has_suffix = (path.suffix if needs_index else path.suffix.lower()) == suffix
    names = _per_file_names(inputs, suffix) if settings.per_file else None
    is_sharded = bool(suffix and not streams and (is_folder or not has_suffix))
    if is_url(output) or run.task or run.scheduler is not None:
        _check_shareable(inputs, output, is_one_file=not names and not is_sharded)
    if names and (streams or is_file):
        raise UsageError(f"{output} is not a folder, and --per-file needs one. Name a folder.")
    if streams and not chosen.is_streamable:
        how = "two files" if needs_index else "its header last"
        raise UsageError(
            f"--format {chosen.name} writes {how}, and {output} takes one stream. "
            f"Name a {suffix} file or a folder."
        )
    if streams:
        return StreamOutput(output)
    if is_sharded and is_file:
        raise UsageError(
            f"{output} is a file, but shards need a folder. "
            f"Choose another OUTPUT, or end it in {suffix} to get one file."
        )
    dictionary_name = settings.dictionary_name
    if names or is_sharded:
        return Placement(Staging(store_at(named, output)), chosen, names, dictionary_name)
    if is_folder:
        raise UsageError(
            f"{output} is a folder, but --format {chosen.name} writes one file. "
            "Name a file, or pass --per-file."
        )
    path = Path(os.path.realpath(output))  # A link survives the rename this way.
    staging = Staging(store_at(str(path.parent), output), path.name)
    return Placement(staging, chosen, [path.name], dictionary_name)


def _check_shareable(inputs: Sequence[Input], output: str, *, is_one_file: bool) -> None:
    if output.startswith(_READ_ONLY):
        raise UsageError(f"{output} can be an INPUT only. Write to a folder, or to s3://.")
    if stream := next((source for source in inputs if not source.file), None):
        raise UsageError(
            f"{stream.name} can be read only once, and from its start, so its shards cannot be "
            "shared out or written to a URL. Save it as files first."
        )
    if is_one_file:
        raise UsageError(
            f"{output} would be one file, but a cluster, a job array or a URL needs a folder "
            "of shards. Name a folder, with --format parquet or a binary format; "
            "for text, pass --per-file."
        )


def _per_file_names(inputs: Sequence[Input], suffix: str | None) -> list[str]:
    """Name each result by its input's path below the folder that all inputs share."""
    if stream := next((source for source in inputs if not source.file), None):
        raise UsageError(f"--per-file names its results after files, and {stream.name} is none.")
    top = os.path.commonpath([_absolute(source.root) for source in inputs])
    sources: dict[str, str] = {MANIFEST_SUFFIX: "the manifest"}
    for source in inputs:
        path, _ = split_compression(str(_absolute(source.name).relative_to(top)))
        if suffix or source.format.has_fields:
            told = FORMAT_BY_SUFFIX.get(path.suffix.lower())
            # A .csv that is read as plain text keeps its suffix, as a .md does.
            drops_suffix = told in ("text", "jsonl", "parquet", source.format.name)
            stem = path.with_suffix("") if drops_suffix else path
            path = stem.with_name(stem.name + (suffix or ".txt"))
        if other := sources.get(str(path)):
            raise UsageError(
                f"--per-file would write both {other} and {source.name} to {path}. "
                "Rename one, or leave it out."
            )
        sources[str(path)] = source.name
    return list(sources)[1:]


def _absolute(path: Path | str) -> Path:
    """Resolve `..`, but leave links as they are named."""
    return Path(os.path.abspath(path))  # noqa: PTH100
