"""Turns what the user named into a list of checked inputs."""

import itertools
import os
import stat
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path

from tokenize_corpus.inputs.blocks import piped_bytes
from tokenize_corpus.inputs.folders import Folder
from tokenize_corpus.inputs.listing import Lister, fixed_folder, is_glob
from tokenize_corpus.inputs.readers.base import Input, Stream, for_each
from tokenize_corpus.inputs.readers.formats import (
    INPUT_FORMATS,
    format_of_file,
    with_format_settled,
)
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.util.errors import (
    InputError,
    UsageError,
    require_extra,
    unreadable,
    without_secrets,
)
from tokenize_corpus.util.paths import STANDARD_STREAM, StrPath, names_descriptor
from tokenize_corpus.util.remote import is_url
from tokenize_corpus.util.stored_files import RemoteFile, local_file

Inputs = StrPath | Iterable[StrPath] | Sequence[StrPath | Iterable[str]]


@dataclass
class FoundInputs:
    inputs: list[Input] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def input_at(
    name: str, input_format: str | None, root: Path | None = None, *, stored_at: str | None = None
) -> Input:
    """Return the file or stream `name`, which lies at `stored_at` if that is given."""
    form, compression = format_of_file(name, input_format)
    place, folder = stored_at or name, root or Path(name).parent
    if is_url(place):
        return Input(name, form, compression, RemoteFile.at(place), root=folder)
    try:
        target: str | int = 0 if name == STANDARD_STREAM else place
        status = os.stat(target)  # noqa: PTH116 (Path takes no descriptor)
        is_file = target and stat.S_ISREG(status.st_mode) and not names_descriptor(Path(place))
        file = local_file(Path(place), status) if is_file else None
    except (OSError, ValueError) as error:
        failure = unreadable(place, error)
        # Only Python callers see a note.
        failure.add_note("A list holds paths. To tokenize the strings in it, pass iter(texts).")
        raise failure from error
    name = name if target else "standard input"
    if root and not stat.S_ISREG(status.st_mode):
        raise InputError(
            f"{name} is not a regular file. Move it, or name it as an INPUT by itself."
        )
    if not form.is_text and not file:
        raise InputError(
            f"{name}: {form.name.title()} cannot be read from a pipe. Name the file itself."
        )
    stream = () if file else Stream(piped_bytes(target))
    return Input(name, form, compression, file, status, stream, root=folder)


class Finder:
    """Collects inputs in `found`. With `per_file`, each of them gets an output of its own."""

    def __init__(self, options: InputOptions, lister: Lister, *, per_file: bool) -> None:
        self._options = options
        self._lister = lister
        self._per_file = per_file
        self.found = FoundInputs()

    def add(self, named: Inputs) -> None:
        """A list or tuple names several inputs. Any other iterable holds the texts of one."""
        if not (items := named if isinstance(named, list | tuple) else [named]):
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
            self.add([*first, *rest])
        else:
            texts = Stream(itertools.chain(first, rest))
            self.found.inputs.append(
                Input("the given texts", INPUT_FORMATS["strings"], stream=texts)
            )

    def _add_name(self, name: str) -> None:
        if name.startswith("dataset:") and not os.path.lexists(name):
            require_extra("datasets", name)
            self.found.inputs.append(Input(name, INPUT_FORMATS["dataset"]))
            return
        options, shown = self._options, without_secrets(name) if is_url(name) else name
        top, listed = self._files_of(name)
        if not listed:
            raise InputError(
                f"{shown} names no file, apart from hidden ones and this tool's outputs. Check the "
                "path. To read an output, name its files, and pass --input-format."
            )
        listed = for_each(lambda source: with_format_settled(source, options), listed)
        if top is not None:
            is_folder = shown.rstrip("/") == top.rstrip("/")
            folder = Folder(shown, listed, options, is_glob=not is_folder, per_file=self._per_file)
            listed = folder.data
            self.found.warnings += folder.warnings
        for source in listed if not options.input_format else ():
            if source.file and self._lister.is_ours(source.name, is_listed=top is not None):
                raise InputError(
                    f"{source.name} is an output of this tool. To get its text back, run "
                    "tokenize-corpus decode. To tokenize it as it is, pass --input-format."
                )
        self.found.inputs += listed

    def _files_of(self, name: str) -> tuple[str | None, list[Input]]:
        """Return the folder that `name` is or searches, None for one file, and its files."""
        given = self._options.input_format
        if is_url(name):
            top, files = self._lister.files_at(name)
            root = Path(top) if top else Path(files[0].path).parent
            return top, [Input(f.path, *format_of_file(f.path, given), f, root=root) for f in files]
        try:
            if name != STANDARD_STREAM and os.path.isdir(name):  # noqa: PTH112 (it never raises)
                top, paths = name, self._lister.files_in(Path(name))
            elif is_glob(name) and not os.path.lexists(name):
                top, paths = str(fixed_folder(name)), self._lister.files_matching(name)
            else:
                return None, [input_at(name, given)]
        except (OSError, ValueError) as error:
            raise unreadable(getattr(error, "filename", name), error) from error
        names = ("./-" if str(path) == STANDARD_STREAM else str(path) for path in paths)
        return top, [self._listed_input(found, Path(top)) for found in names]

    def _listed_input(self, name: str, top: Path) -> Input:
        """A source tree may hold sockets and dead links. They become inputs with no content."""
        options = self._options
        try:
            return input_at(name, options.input_format, top)
        except InputError as error:
            if options.record != "file":
                raise
            is_special = os.path.exists(name) and not os.path.isfile(name)  # noqa: PTH110, PTH113
            if options.on_error == "stop" and not is_special:
                raise InputError(f"{error} To leave it out, pass --on-error skip.") from error
            return Input(name, INPUT_FORMATS["text"], root=top)
