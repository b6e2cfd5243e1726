"""Turns what the user named into a list of checked inputs."""

import itertools
import os
import stat
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path

from tokenize_corpus.inputs.blocks import piped_bytes
from tokenize_corpus.inputs.folders import data_among, left_out_warning
from tokenize_corpus.inputs.listing import (
    Lister,
    OwnFiles,
    OwnNames,
    files_at,
    fixed_folder,
    is_glob,
)
from tokenize_corpus.inputs.readers.arrow import DATASET_PREFIX
from tokenize_corpus.inputs.readers.base import Input, RemoteFile, Stream, local_file, unreadable
from tokenize_corpus.inputs.readers.table import (
    INPUT_FORMATS,
    format_of_file,
    may_be_array,
    with_array_recognised,
)
from tokenize_corpus.options.inputs import RecordKind
from tokenize_corpus.util.errors import InputError, UsageError
from tokenize_corpus.util.extras import require_extra
from tokenize_corpus.util.paths import STANDARD_STREAM, StrPath, names_descriptor
from tokenize_corpus.util.remote import is_url, without_secrets

Inputs = StrPath | Iterable[StrPath] | Sequence[StrPath | Iterable[str]]

_REQUESTS_AT_ONCE = 16


@dataclass
class FoundInputs:
    inputs: list[Input] = field(default_factory=list)
    # The inputs, and between them the files of their folders that were left out as no data.
    listed: list[Input] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, source: Input) -> None:
        self.inputs.append(source)
        self.listed.append(source)


def find_inputs(
    named: Inputs,
    input_format: str | None,
    record: RecordKind,
    own_files: OwnFiles,
    own_names: OwnNames,
) -> FoundInputs:
    """Find the inputs. A list or tuple names several; any other iterable holds the texts of one."""
    finder = _Finder(input_format, record, Lister(own_files), own_names)
    finder.add_all(named if isinstance(named, list | tuple) else [named])
    return finder.found


def input_at(
    name: str,
    input_format: str | None,
    root: Path | None = None,
    *,
    stored_at: str | None = None,
) -> Input:
    """Return the file or stream `name`, which lies at `stored_at` if that is given."""
    if is_url(stored_at or name):
        return _remote_input(RemoteFile.at(stored_at or name), input_format, Path(name).parent)
    path = Path(stored_at or name)
    form, compression = format_of_file(name, input_format)
    try:
        stream: str | int = 0 if name == STANDARD_STREAM else stored_at or name
        status = os.stat(stream)  # noqa: PTH116 (Path takes no descriptor)
        is_file = stream and stat.S_ISREG(status.st_mode) and not names_descriptor(path)
        file = local_file(path, status) if is_file else None
    except (OSError, ValueError) as error:
        failure = unreadable(stored_at or name, error)
        # Only Python callers see a note.
        failure.add_note("A list holds paths. To tokenize the strings in it, pass iter(texts).")
        raise failure from error
    name = name if stream else "standard input"
    if root and not stat.S_ISREG(status.st_mode):
        raise InputError(
            f"{name} is not a regular file. Move it, or name it as an INPUT by itself."
        )
    if not form.is_text and not file:
        raise InputError(
            f"{name}: {form.name.title()} cannot be read from a pipe. Name the file itself."
        )
    piped = () if file else Stream(piped_bytes(stream))
    return Input(name, form, compression, file, status, piped, root=root or Path(name).parent)


def _with_arrays_recognised(inputs: list[Input]) -> list[Input]:
    if not any(isinstance(source.file, RemoteFile) and may_be_array(source) for source in inputs):
        return list(map(with_array_recognised, inputs))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(with_array_recognised, inputs))


def _remote_input(file: RemoteFile, input_format: str | None, root: Path) -> Input:
    return Input(file.path, *format_of_file(file.path, input_format), file, root=root)


class _Finder:
    def __init__(
        self, input_format: str | None, record: RecordKind, lister: Lister, own_names: OwnNames
    ) -> None:
        self._own_names = own_names
        self._format = input_format
        self._record = record
        self._lister = lister
        self.found = FoundInputs()

    def add_all(self, items: Sequence[object]) -> None:
        if not items:
            raise UsageError("no input was given. Name at least one file.")
        for item in items:
            if isinstance(item, str | os.PathLike):
                self._add_name(os.fspath(item))
            else:
                self._add_iterable(item)

    def _add_iterable(self, item: object) -> None:
        # Iterating over a mapping or a data frame would give its keys, not its texts.
        has_keys = isinstance(item, Mapping) or hasattr(item, "columns")
        if has_keys or isinstance(item, Set | bytes) or not isinstance(item, Iterable):
            raise UsageError(
                f"an input cannot be of type {type(item).__name__}. "
                "Pass a path, a list of paths, or an ordered iterable of strings."
            )
        rest = iter(item)
        first = list(itertools.islice(rest, 1))
        if first and isinstance(first[0], os.PathLike):
            self.add_all([*first, *rest])
        else:
            strings = Stream(itertools.chain(first, rest))
            self.found.add(Input("the given texts", INPUT_FORMATS["strings"], strings=strings))

    def _add_name(self, name: str) -> None:
        if name.startswith(DATASET_PREFIX) and not os.path.lexists(name):
            require_extra("datasets", name)
            self.found.add(Input(name, INPUT_FORMATS["dataset"]))
            return
        if is_url(name):
            top, files = files_at(name, self._own_names)
            root = Path(without_secrets(top))
            self._add_listed(
                without_secrets(name),
                [_remote_input(f, self._format_of(f.path), root) for f in files],
            )
            return
        try:
            if name != STANDARD_STREAM and os.path.isdir(name):  # noqa: PTH112 (it never raises)
                root, paths = Path(name), self._lister.files_in(Path(name))
            elif is_glob(name) and not os.path.lexists(name):
                root, paths = fixed_folder(name), self._lister.files_matching(name)
            else:
                self.found.add(with_array_recognised(input_at(name, self._format_of(name))))
                return
        except (OSError, ValueError) as error:
            raise unreadable(getattr(error, "filename", name), error) from error
        names = ("./-" if str(path) == STANDARD_STREAM else str(path) for path in paths)
        self._add_listed(name, [input_at(found, self._format_of(found), root) for found in names])

    def _format_of(self, name: str) -> str:
        return format_of_file(name, self._format, self._record)[0].name

    def _add_listed(self, name: str, listed: list[Input]) -> None:
        if not listed:
            raise InputError(
                f"{name} names no file, apart from hidden ones and this tool's outputs. "
                "Check the path."
            )
        listed = _with_arrays_recognised(listed)
        inputs = data_among(listed)
        self.found.inputs += inputs
        self.found.listed += listed
        if warning := left_out_warning(name, listed, inputs):
            self.found.warnings.append(warning)
        texts = [s.name for s in inputs if s.format.name == "text" and s.file and s.file.size]
        if texts and any(source.format.name != "text" for source in inputs):
            self.found.warnings.append(
                f"{name} holds several formats, and {texts[0]} was read as text. "
                "To choose among the files, use a glob."
            )
