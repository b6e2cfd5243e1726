"""Tells the data in a downloaded or saved folder from the files that describe it."""

import json
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.util.errors import InputError

# `save_to_disk` lists a dataset's files in the first of these, and its splits in the second.
_STATE, _SPLITS = "state.json", "dataset_dict.json"
_DESCRIPTIONS = ("dataset_info.json", "dataset_infos.json", _STATE, _SPLITS)
_NOTICES = ("README", "LICENSE")
_LARGEST_LISTING = 64 << 20
_NAMES_SHOWN = 5


def data_among(listed: list[Input]) -> list[Input]:
    """Return those files of a folder or a glob that are data, in the order to read them in."""
    files = _saved_datasets_in_order(listed)
    others = [source for source in files if not _is_side_file(source)]
    # An empty file, such as a marker named `done`, does not make the folder one of plain text.
    deciding = [source for source in others if source.file and source.file.size] or others
    return others if deciding and all(s.format.name != "text" for s in deciding) else files


def left_out_warning(name: str, listed: Sequence[Input], data: Sequence[Input]) -> str | None:
    kept = {source.name for source in data}
    names = [str(_inside(source)) for source in listed if source.name not in kept]
    if not names:
        return None
    more = f" and {count:,} more" if (count := len(names[_NAMES_SHOWN:])) else ""
    return (
        f"{name}: left out {', '.join(names[:_NAMES_SHOWN])}{more}, as not part of the data. "
        "To read such a file, name it as an INPUT."
    )


def _inside(source: Input) -> PurePath:
    return PurePath(*PurePath(source.name).parts[len(source.root.parts) :])


def _is_side_file(source: Input) -> bool:
    path = _inside(source)
    # A readme.md is a notice in any letter case, but license_plates.csv is data.
    name = path.name.upper() if path.suffix.lower() in ("", ".md", ".rst", ".txt") else path.name
    is_private = any(part.startswith("_") for part in path.parts)
    return is_private or name.startswith(_NOTICES) or path.name in _DESCRIPTIONS


def _saved_datasets_in_order(listed: list[Input]) -> list[Input]:
    """Put each saved dataset's own files, in its order, in place of all that lie in its folder."""
    folders = {_folder(source) for source in listed if source.format.name == "arrow"}
    if not folders:
        return listed
    by_name = {source.name: source for source in listed}
    datasets: dict[str, list[Input]] = {}
    for source in listed:
        folder = _folder(source)
        if source.name == folder + _SPLITS:
            _refuse_several_splits(folder, _list_in(source, "splits"))
        elif source.name == folder + _STATE and folder in folders:
            entries = _list_in(source, "_data_files")
            names = [f"{folder}{e.get('filename')}" for e in entries if isinstance(e, dict)]
            if missing := next((name for name in names if name not in by_name), None):
                raise InputError(
                    f"{source.name} lists {missing}, which is not among the inputs. "
                    "Get a whole copy of the folder, or name the .arrow files themselves."
                )
            if names:
                datasets[folder] = [by_name[name] for name in names]
    files: list[Input] = []
    for source in listed:
        files += datasets.get(folder := _folder(source), [source])
        if folder in datasets:
            datasets[folder] = []
    return files


def _folder(source: Input) -> str:
    """Return the input's name up to its last slash, which suits a URL too."""
    return source.name[: source.name.rfind("/") + 1]


def _list_in(source: Input, key: str) -> list[Any]:
    """Return the list under `key` in a JSON file, or an empty one if it is some other file."""
    if not source.file:
        return []
    try:
        with source.file.open() as file:
            return list(json.loads(file.read(min(source.file.size, _LARGEST_LISTING)))[key])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return []


def _refuse_several_splits(folder: str, splits: list[Any]) -> None:
    if len(splits) > 1:
        raise InputError(
            f"{folder or './'} holds several splits ({', '.join(map(str, splits))}), which would "
            f"run together. Name the one to read, as in {folder}{splits[0]}."
        )
