"""Refuses a folder that holds several splits of a dataset, such as train and test."""

import glob
import re
import shlex
from collections.abc import Iterable, Sequence

from tokenize_corpus.inputs.listing import matcher
from tokenize_corpus.inputs.readers.base import Input
from tokenize_corpus.util.errors import InputError

_SPLIT = re.compile(r"(?<![^\W\d_])(train|test|validation|valid|val|dev)(?![^\W\d_])", re.I)
# These are all that tell one shard's name from another's.
_NUMBERING = re.compile(r"-of-|[\W\d_]")
_NUMBER = re.compile(r"(?<![^\W_])\d+|\d{2,}")
_TRAIN = ("train", "training")
_GLOBS_SHOWN = 4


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
        split = spellings.get("train", splits[0])
        wanted = [
            p for p, own in split_of.items() if (own or p.split("/")[0]).lower() == split.lower()
        ]
        usual = [f"{split}/**", f"**/*{split}*", f"**/{split}/**", f"**/{split}*"]
    elif pair := _unnamed_split(files, split_of):
        found, usual = f"{pair[0]} beside {pair[1]}", []
        wanted = [path for path, own in split_of.items() if own.lower() in ("", *_TRAIN)]
    else:
        return
    is_code = any(source.format.name == "source" for source in named)
    globs = " ".join(quoted_glob(folder, each) for each in _globs_for(wanted, split_of, usual))
    raise InputError(
        f"{folder} holds several splits ({found}), which would run together. "
        f"{'For a source tree, pass --record file. Else name' if is_code else 'Name'} the one to "
        f"read, {f'as in {globs}, ' * bool(globs)}or all with {quoted_glob(folder, '**')}."
    )


def quoted_glob(folder: str, pattern: str) -> str:
    return shlex.quote(f"{glob.escape(folder.rstrip('/'))}/{pattern}")


def _split_of(source: Input) -> str:
    """Return the split that a file's path names, or else an empty string."""
    words = _SPLIT.findall(str(source.inside)) if source.format.name != "source" else []
    last = "".join(words[-1:])
    return last if last and _is_only_a_split(source) else _split_folder(source) or last


def _split_folder(source: Input) -> str:
    words = (part.rpartition("=")[2] for part in reversed(source.inside.parts[:-1]))
    return next((word for word in words if _SPLIT.fullmatch(word) or word in _TRAIN), "")


def _is_only_a_split(source: Input) -> bool:
    """Tell whether a split is all of the file's name, but for numbers."""
    return bool(_SPLIT.fullmatch(_NUMBERING.sub("", source.inside.name.partition(".")[0])))


def _is_named_for_its_split(source: Input) -> bool:
    return bool(_split_folder(source)) or _is_only_a_split(source)


def _unnamed_split(files: Sequence[Input], split_of: dict[str, str]) -> tuple[str, str] | None:
    """Return a held-out file, and one that names no split and seems to be for training.

    Multilingual C4 has c4-de-validation.tfrecord-00000 beside c4-de.tfrecord-00000, and many a
    corpus has val.jsonl beside shard_000.jsonl.
    """
    unnamed = {_NUMBERING.sub("", p): p for p in reversed(split_of) if not split_of[p]}
    are_shards = len(unnamed) == 1
    for source in files:
        split = split_of[path := str(source.inside)]
        if split.lower() not in ("", *_TRAIN) and (source.format.has_fields or are_shards):
            before, _, after = path.rpartition(split)
            if other := unnamed.get(_NUMBERING.sub("", before + after)):
                return path, other
            if unnamed and _is_named_for_its_split(source):
                return path, min(unnamed.values())
    return None


def _globs_for(wanted: Sequence[str], paths: Iterable[str], usual: Sequence[str]) -> list[str]:
    """Return a few globs that together find just the `wanted` among the `paths`, or else none."""
    numbered = dict.fromkeys(_NUMBER.sub("[0-9]*", glob.escape(path)) for path in wanted)
    by_name = dict.fromkeys(f"**/{pattern.rpartition('/')[2]}" for pattern in numbered)
    by_folder = dict.fromkeys(f"{glob.escape(path.rpartition('/')[0])}/*" for path in wanted)
    each = [*([one] for one in usual), by_name, by_folder, numbered, [*map(glob.escape, wanted)]]
    for globs in (list(globs) for globs in each if len(globs) <= _GLOBS_SHOWN):
        tests = list(map(matcher, globs))
        if [path for path in paths if any(test(path) for test in tests)] == list(wanted):
            return globs
    return []
