"""Refuses a folder that holds several splits of a dataset, such as train and test."""

import glob
import re
import shlex
from collections.abc import Sequence

from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.util.errors import InputError

_SPLIT = re.compile(r"(?<![^\W\d_])(train|test|validation|valid|val|dev)(?![^\W\d_])", re.I)
# These are all that tell one shard's name from another's.
_NUMBERING = re.compile(r"-of-|[\W\d_]")
_TRAIN = ("train", "training")


def refuse_several_splits(folder: str, files: Sequence[Input], declared: Sequence[str]) -> None:
    """`declared` has the splits that the folder's metadata lists."""
    split_of = {str(source.inside): _split_of(source) for source in files}
    named = [source for source in files if split_of[str(source.inside)]]
    splits = list(declared)
    # Among many documents, a few titles may happen to hold such words.
    if 20 * len(named) >= len(files) or any(map(_is_named_for_its_split, named)):
        splits += filter(None, split_of.values())
    spellings = {split.lower().replace("training", "train"): split for split in splits}
    if len(spellings) > 1:
        found = ", ".join(spellings.values())
        pattern = _glob_for(spellings.get("train", splits[0]), split_of)
    elif pair := _unnamed_split([s for s in files if s.format.has_fields], split_of):
        found = f"{pair[0]} beside {pair[1]}"
        pattern = re.sub(r"\b\d+|\d{2,}", "[0-9]*", glob.escape(pair[1]))
    else:
        return
    is_code = any(source.format.name == "source" for source in named)
    raise InputError(
        f"{folder} holds several splits ({found}), which would run together. "
        f"{'For a source tree, pass --record file. Else name' if is_code else 'Name'} the one to "
        f"read, as in {quoted_glob(folder, pattern)}, or all with {quoted_glob(folder, '**')}."
    )


def quoted_glob(folder: str, pattern: str) -> str:
    return shlex.quote(f"{glob.escape(folder.rstrip('/'))}/{pattern}")


def _split_of(source: Input) -> str:
    """Return the split that a file's path names, or else an empty string."""
    words = _SPLIT.findall(str(source.inside)) if source.format.name != "source" else []
    return _split_folder(source) or "".join(words[-1:])


def _split_folder(source: Input) -> str:
    words = (part.rpartition("=")[2] for part in reversed(source.inside.parts[:-1]))
    return next((word for word in words if _SPLIT.fullmatch(word) or word in _TRAIN), "")


def _is_named_for_its_split(source: Input) -> bool:
    """Tell whether the split is a folder's name, or all of the file's name but for numbers."""
    stem = source.inside.name.partition(".")[0]
    return bool(_split_folder(source) or _SPLIT.fullmatch(_NUMBERING.sub("", stem)))


def _unnamed_split(files: Sequence[Input], split_of: dict[str, str]) -> tuple[str, str] | None:
    """Return a held-out file, and one whose path differs only in naming no split.

    Multilingual C4 has c4-de-validation.tfrecord-00000 beside c4-de.tfrecord-00000.
    """
    paths = [str(source.inside) for source in files]
    unnamed = {_NUMBERING.sub("", path): path for path in reversed(paths) if not split_of[path]}
    for path in paths:
        if split_of[path].lower() not in ("", *_TRAIN):
            before, _, after = path.rpartition(split_of[path])
            if other := unnamed.get(_NUMBERING.sub("", before + after)):
                return path, other
    return None


def _glob_for(split: str, split_of: dict[str, str]) -> str:
    """Return a glob for the split. If another's path holds the word too, add its neighbours."""
    own = [path for path in split_of if split_of[path] == split]
    if own and all(path.startswith(f"{split}/") for path in own):
        return f"{split}/**"
    if own and any(split in path for path in split_of if split_of[path] != split):
        before, _, after = own[0].rpartition(split)
        start, end = before[-1:].strip("/"), after[:1].strip("/")
        return f"**/{'*' * bool(start)}{start}{split}{end}{'*' * bool(end)}"
    return f"**/*{split}*"
