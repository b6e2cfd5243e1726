"""Tells the data in a folder from its other files, and refuses a folder that leaves a doubt."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import compress, filterfalse
from pathlib import Path, PurePath
from typing import Any

from tokenize_corpus.inputs.blocks import first_bytes, first_text
from tokenize_corpus.inputs.readers.base import Input, for_each
from tokenize_corpus.inputs.readers.formats import SOURCE_SUFFIXES
from tokenize_corpus.inputs.splits import quoted_glob, refuse_several_splits
from tokenize_corpus.options.inputs import InputOptions
from tokenize_corpus.util.compression import split_compression
from tokenize_corpus.util.errors import InputError

# `save_to_disk` lists a dataset's files in the first of these, and its splits in the second.
_STATE, _SPLITS = "state.json", "dataset_dict.json"
_LARGEST_LISTING = 64 << 20
# README_de.md and license.txt are side files, but license_plates.txt and README.jsonl are data.
_SIDE_FILE = re.compile(
    r"""(?x) (?!.*\.(?:jsonl|[ct]sv|parquet)(?:\.|$))
        (?:README|(?:UN)?LICEN[CS]E|COPYING|COPYRIGHT|NOTICE|CITATION|CHANGELOG)(?:[-_.].*)?
    | (?i: (?:readme|licen[cs]es?)(?:(?:[-_.]\w\w)?\.(?:txt|md|rst|html|pdf|json))?
        | (?:(?:md5|sha\d+)sums?|checksums?)(?:\.\w+)* | .*\.(?:md5|sha\d+)(?:sum)?(?:\.txt)?
        | thumbs\.db | desktop\.ini | .*:zone\.identifier | ~\$.* )
    | dataset_(?:infos?|dict)\.json | state\.json | dataset-metadata\.json | croissant\.json
    | cache-[0-9a-f]{16}.*\.arrow | .*(?:_builder|_info)\.lock | .*\.crc | .*_\$folder\$
    | requirements\.txt | _SUCCESS | _(?:common_)?metadata | _(?:committed|started)_.*"""
)
_SIDE_FOLDERS = {"_temporary", "_spark_metadata", "_delta_log", "_logs", "__pycache__", "LICENSES"}
# A dataset may come with a few such files, which describe it or made it.
_EXTRA = re.compile(r".*(?:/[A-Z_]+\.md|\.(?i:py|sh|ipynb|ya?ml|toml|bib|png|jpe?g|gif|svg|pdf))")
# A text corpus has such a suffix, which may be its language, as in news.de.
_TEXT_SUFFIX = re.compile(r"\.(?:te?xt|[a-z]{2})")
_LOADING_SCRIPT = re.compile(r"(?:load|download|prepare)\w*\.(?:py|sh)|\w+_utils\.py")
# These describe the data, unless they have the text's field. On the Hub, the data is in the folder
# data/, and any table about it lies beside the README.
_METADATA = re.compile(r"(?:.*/)?_?(?:meta(?:data)?|stats|statistics|index|config|schema)\.json")
_BESIDE_HUB_DATA = re.compile(rf"[^/]*\.(?:json|csv)|{_METADATA.pattern}")
_BINARY_WITHIN = 8192
_NAMES_SHOWN = 5


class Folder:
    """The files of a folder or a glob. `data` has those that are read, in their order."""

    def __init__(
        self, name: str, files: list[Input], options: InputOptions, *, is_glob: bool, per_file: bool
    ) -> None:
        self._name, self._options = name, options
        self.data, self.warnings = files, list[str]()
        if options.record == "file":
            self._keep([source for source in files if source.file or source.stream], "unreadable")
            self._keep(list(compress(self.data, for_each(self._is_text, self.data))), "not text")
            content = partial(first_bytes, size=options.max_record_size)
            copies = {id(b) for a, b in _twins(self.data) if content(a) == content(b)}
            self._keep([s for s in self.data if id(s) not in copies], "copies of others")
            return
        data = self._without_side_files(_saved_datasets_in_order(files))
        self._keep(files if is_glob and not data else data, "not part of the data")
        if not per_file and (twins := next(_twins(self.data), None)):
            raise InputError(
                f"{name} holds both {twins[0].name} and {twins[1].name}, so their text would be "
                "read twice. Remove one, or name the files to read."
            )
        if not (is_glob or per_file):
            listings = (source for source in files if source.inside.name == _SPLITS)
            declared = [str(split) for source in listings for split in _list_in(source, "splits")]
            refuse_several_splits(name, self.data, declared)
        if not (is_glob or options.input_format):
            self._refuse_stray_text()

    def _keep(self, data: list[Input], why_not: str) -> None:
        kept = set(map(id, data))
        names = [str(source.inside) for source in self.data if id(source) not in kept]
        self.data = data
        if names:
            shown = ", ".join(names[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN))
            message = (
                f"{self._name}: left out {len(names):,} file{'s' * (len(names) > 1)} as {why_not} "
                f"({shown}). To read such a file, name it as an INPUT."
            )
            if not data:
                raise InputError(f"there is no data in {message}")
            self.warnings.append(message)

    def _is_text(self, source: Input) -> bool:
        return "\0" not in first_text(source, self._options.encoding, _BINARY_WITHIN)

    def _without_side_files(self, files: list[Input]) -> list[Input]:
        data = list(filterfalse(_is_side_file, files))
        rest = [s for s in data if s.size and s.format.name != "source" and not _is_extra(s)]
        if rest and sum(map(_is_extra, data)) <= len(rest) + 2:
            has_fields = all(source.format.has_fields for source in rest)
            data = list(filterfalse(_is_extra if has_fields else _is_loading_script, data))
        is_from_hub = {"README.md", "data"} <= {source.inside.parts[0] for source in files}
        describing = _BESIDE_HUB_DATA if is_from_hub else _METADATA
        kept = [s for s in data if not describing.fullmatch(str(s.inside)) or self._has_field(s)]
        return kept or data

    def _has_field(self, source: Input) -> bool:
        """Tell whether the start of a table or a JSON file names a field that may be the text."""
        options = self._options
        fields = re.findall(r"(\w+)\??\}", options.template or f"{options.text_field}}}")
        names = "|".join([*fields, "messages", "conversations", "instruction", "prompt"])
        as_name = rf'(?im)"(?:{names})"\s*:|(?:^|[,;\t|])"?(?:{names})"?(?:[,;\t|\r]|$)'
        return bool(options.columns or re.search(as_name, first_text(source, options.encoding)))

    def _refuse_stray_text(self) -> None:
        with_fields = next((source for source in self.data if source.format.has_fields), None)
        for source in self.data:
            suffix = split_compression(source.name)[0].suffix.lower()
            is_corpus = _TEXT_SUFFIX.fullmatch(suffix) and suffix not in SOURCE_SUFFIXES
            if with_fields and source.size and not (source.format.has_fields or is_corpus):
                alike = "**/*" + PurePath(with_fields.name).suffix
                raise InputError(
                    f"{source.name} would be read as text, beside data such as {with_fields.name}. "
                    f"Choose the files with a glob, as in {quoted_glob(self._name, alike)}, or "
                    f"read all with {quoted_glob(self._name, '**')}. For a source tree, pass "
                    "--record file."
                )


def _is_side_file(source: Input) -> bool:
    *folders, name = source.inside.parts
    return bool(_SIDE_FILE.fullmatch(name) or _SIDE_FOLDERS.intersection(folders))


def _is_extra(source: Input) -> bool:
    return bool(_EXTRA.fullmatch(source.name))


def _is_loading_script(source: Input) -> bool:
    is_builder = source.name.endswith(".py") and b"BasedBuilder)" in first_bytes(source)
    return is_builder or bool(_LOADING_SCRIPT.fullmatch(str(source.inside)))


def _twins(files: list[Input]) -> Iterator[tuple[Input, Input]]:
    """Yield pairs of files whose names differ only in compression, or that links make one."""
    seen: dict[str, Input] = {}
    for source in files:
        bare = source.name.rpartition(".")[0] if source.compression else source.name
        # In a snapshot in the Hub's cache, files that are equal by chance link to one blob.
        is_blob = "snapshots" in source.root.parts[:-1] and Path(source.name).is_symlink()
        keys = [bare, source.file.path] if source.file and source.size and not is_blob else [bare]
        firsts = [seen.setdefault(key, source) for key in keys]
        if first := next((other for other in firsts if other is not source), None):
            yield first, source


def _saved_datasets_in_order(listed: list[Input]) -> list[Input]:
    """Put each saved dataset's own files, in its order, in place of all that lie in its folder."""
    folders = {_folder(source) for source in listed if source.format.name == "arrow"}
    by_name = {source.name: source for source in listed}
    datasets: dict[str, list[str]] = {}
    for source in listed:
        folder = _folder(source)
        if source.name == folder + _STATE and folder in folders:
            entries = _list_in(source, "_data_files")
            names = [f"{folder}{e.get('filename')}" for e in entries if isinstance(e, dict)]
            if missing := next((name for name in names if name not in by_name), None):
                raise InputError(
                    f"{source.name} lists {missing}, which is not among the inputs. "
                    "Get a whole copy of the folder, or name the .arrow files themselves."
                )
            datasets[folder] = names
    saved = {folder for folder, names in datasets.items() if names}
    in_order = (datasets.pop(_folder(s), []) if _folder(s) in saved else [s.name] for s in listed)
    return [by_name[name] for names in in_order for name in names]


def _folder(source: Input) -> str:
    """Return the input's name up to its last slash, which suits a URL too."""
    return source.name[: source.name.rfind("/") + 1]


def _list_in(source: Input, key: str) -> list[Any]:
    """Return the list under `key` in a JSON file, or an empty one if it is some other file."""
    try:
        return list(json.loads(first_bytes(source, _LARGEST_LISTING))[key])
    except (ValueError, LookupError, TypeError, RecursionError):
        return []
