"""Gives the sources of a mix their labels and weights, and chooses its format."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.table import FORMATS, choose_format
from tokenize_corpus.options.output import MANIFEST_SUFFIX
from tokenize_corpus.util.compression import split_compression
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import StrPath
from tokenize_corpus.util.remote import is_url, without_secrets

Sources = StrPath | Sequence[StrPath] | Mapping[str, StrPath | Sequence[StrPath]]

_LABELLED = re.compile(r"([\w.-]+)=(.+)", re.DOTALL)
_DATA_SUFFIXES = (".bin", ".idx", ".ds", ".parquet", ".txt")


class Named(NamedTuple):
    label: str
    name: str


def labelled(sources: Sources) -> list[Named]:
    if isinstance(sources, Mapping):
        named = [Named(str(label), n) for label, each in sources.items() for n in _names(each)]
    else:
        named = list(map(_with_label, _names(sources)))
    if not named:
        raise UsageError("no source was given. Name at least one.")
    return named


def _names(given: Any) -> list[str]:
    is_many = isinstance(given, Iterable) and not isinstance(given, str | set | frozenset)
    names = list(given) if is_many else [given]
    for name in names:
        if not isinstance(name, str | os.PathLike) or not os.fspath(name):
            raise UsageError(f"{name!r} cannot be a SOURCE. Give a name, or a list of names.")
    return list(map(os.fspath, names))


def _with_label(name: str) -> Named:
    if not os.path.lexists(name) and (match := _LABELLED.fullmatch(name)):
        return Named(match[1], match[2])
    place = without_secrets(name) if is_url(name) else os.path.abspath(name)  # noqa: PTH100
    path, _ = split_compression(place.removesuffix(MANIFEST_SUFFIX))
    return Named(path.stem if path.suffix in _DATA_SUFFIXES else path.name, name)


def weights_by_label(
    given: Mapping[str, float] | None, sources: Sequence[Named]
) -> dict[str, float] | None:
    """Return the weight of each label. A source may also be named as it was given."""
    labels = list(dict.fromkeys(source.label for source in sources))
    aliases = {
        n: s.label for s in sources for n in (s.name, s.name.rstrip("/"), PurePath(s.name).name)
    }
    weights: dict[str, float] = {}
    for name, weight in (given or {}).items():
        if (label := name if name in labels else aliases.get(name)) is None:
            raise UsageError(
                f"--weight {name}: no source has that label. Use one of: {', '.join(labels)}."
            )
        if label in weights:
            raise UsageError(f"--weight {name} is given twice. Leave out one.")
        weights[label] = weight
    if weights and (missing := [label for label in labels if label not in weights]):
        raise UsageError(
            f"--weight is given for only some sources, and not for {', '.join(missing)}. "
            "Give every source a weight, or none."
        )
    return {label: weights[label] for label in labels} if weights else None


def chosen_format(name: str | None, output: str, first_source: str) -> Format:
    """By default it is the one that OUTPUT's suffix stands for, or else the first source's."""
    shown = without_secrets(output)
    if name == "pieces":
        raise UsageError(
            "ids do not tell the text of unknown pieces, so a mix cannot be written as pieces. "
            "Pass --format ids, and read it with: tokenize-corpus decode"
        )
    if not name:
        suffix = "" if shown.endswith("/") else PurePath(shown).suffix.lower()
        fitting = [each.name for each in FORMATS.values() if each.shard_suffix == suffix]
        name = first_source if first_source in fitting or not fitting else fitting[0]
        if name != first_source and fitting[1:]:
            raise UsageError(
                f"{shown} could be in several formats. "
                f"Say which with --format: {', '.join(fitting)}."
            )
    return choose_format(name, shown, per_file=False)
