"""Reads the arguments that only `mix` has: labels, weights, splits and counts of tokens."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from numbers import Real
from pathlib import PurePath
from typing import Any, NamedTuple, get_args

from tokenize_corpus.formats.base import Format
from tokenize_corpus.formats.table import FORMATS, choose_format
from tokenize_corpus.storage.manifest import MANIFEST_SUFFIX
from tokenize_corpus.storage.mix_record import TRAIN, MixSettings, Overflow, PackMode
from tokenize_corpus.util.compression import split_compression
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import StrPath
from tokenize_corpus.util.remote import is_url, without_secrets

Sources = StrPath | Sequence[StrPath] | Mapping[str, StrPath | Sequence[StrPath]]
# A mapping, or what the command line gives: NAME=NUMBER, once or several times.
Pairs = Mapping[str, float] | str | Iterable[str]

CHOICES = {"--overflow": get_args(Overflow), "--pack-mode": get_args(PackMode)}

_LABELLED = re.compile(r"([\w.-]+)=(.+)", re.DOTALL)
_SPLIT_NAME = re.compile(r"\w[\w-]{0,63}", re.ASCII)
_COUNT = re.compile(r"([0-9][0-9_]{0,24}(?:\.[0-9]{1,18})?(?:e[0-9]{1,2})?)([kmbt]?)")
_DATA_SUFFIXES = (".bin", ".idx", ".ds", ".parquet", ".txt")
_LARGEST_COUNT = 10**18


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


def checked_count(option: str, given: object, least: int = 1) -> int | None:
    """Read a whole number, which may end in k, M, B or T."""
    if given is None:
        return None
    with suppress(ValueError):
        if match := _COUNT.fullmatch(str(given).strip().lower().replace("e+", "e")):
            count = Fraction(match[1]) * 1000 ** " kmbt".index(match[2] or " ")
            if count.denominator == 1 and least <= count <= _LARGEST_COUNT:
                return int(count)
    raise UsageError(
        f"{option} {given}: not a number of tokens. Give a whole number, {least} or more, as in "
        "2048, 250M or 1.5T."
    )


def checked_weights(given: Pairs, sources: Sequence[Named]) -> dict[str, float] | None:
    """Return the weight of each label. A source may also be named as it was given."""
    labels = list(dict.fromkeys(source.label for source in sources))
    aliases = {
        n: s.label for s in sources for n in (s.name, s.name.rstrip("/"), PurePath(s.name).name)
    }
    weights: dict[str, float] = {}
    for name, weight in _pairs("--weight", given, "LABEL=W, as in web=0.8"):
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
    if weights and not any(weights.values()):
        raise UsageError("every --weight is 0. Give at least one source more.")
    return {label: weights[label] for label in labels} if weights else None


def checked_splits(given: Pairs) -> tuple[tuple[str, float], ...]:
    splits = _pairs("--split", given, "NAME=FRACTION, as in valid=0.001")
    # Some file systems do not tell letter case apart.
    taken = {TRAIN}
    for name, fraction in splits:
        if not _SPLIT_NAME.fullmatch(name):
            raise UsageError(
                f"--split {name}: the name becomes a folder's. Use letters, digits, _ and -."
            )
        if name.lower() in taken:
            raise UsageError(f"--split {name}: the mix has a split of that name. Choose another.")
        if not fraction:
            raise UsageError(f"--split {name}: the split would be empty. Give a fraction above 0.")
        taken.add(name.lower())
    if sum(Fraction(str(fraction)) for _, fraction in splits) >= 1:
        raise UsageError(
            "--split would leave the training split empty. Give fractions that add up to less "
            "than 1, as in valid=0.001."
        )
    return tuple(splits)


def _pairs(option: str, given: Pairs | None, form: str) -> list[tuple[str, float]]:
    if isinstance(given, Mapping):
        texts = [f"{name}={value}" for name, value in given.items()]
    else:
        texts = [str(given)] if isinstance(given, str | Real) else list(map(str, given or ()))
    pairs = []
    for text in texts:
        (name, _, value), number = text.rpartition("="), math.nan
        with suppress(ValueError):
            number = float(value)
        if not name or not 0 <= number < math.inf:
            raise UsageError(f"{option} {text}: give {form}. The number cannot be negative.")
        pairs.append((name, number))
    return pairs


def check_settings(settings: MixSettings, pack: int | None, pack_tail: str) -> None:
    """Refuse options that do not go together."""
    for option, value in (("--overflow", settings.overflow), ("--pack-mode", settings.pack_mode)):
        if value not in (None, *CHOICES[option]):
            raise UsageError(
                f"{option} {value}: no such choice. Use one of: {', '.join(CHOICES[option])}."
            )
    shortest, longest = settings.min_length or 0, settings.max_length
    if settings.weights and settings.alpha is not None:
        raise UsageError("--weight and --alpha both set the shares. Leave out one of them.")
    if settings.overflow and not longest:
        raise UsageError("--overflow is for long documents. Pass --max-length N, or leave it out.")
    if longest and shortest > longest:
        raise UsageError(
            f"--min-length {shortest:,} is above --max-length {longest:,}. Change one of them."
        )
    if settings.pack_mode and not pack:
        raise UsageError("--pack-mode is for packed rows. Pass --pack N, or leave it out.")
    if settings.pack_mode == "best-fit" and pack_tail != "keep":
        raise UsageError("--pack-mode best-fit pads every row. Leave out --pack-tail.")


def chosen_format(name: str | None, output: str, first_source: str) -> Format:
    """By default it is the one that OUTPUT's suffix stands for, or else the first source's."""
    shown = without_secrets(output)
    if name == "pieces":
        raise UsageError(
            "ids do not tell the text of unknown pieces, so a mix cannot be written as pieces. "
            "Pass --format ids, and read it with: tokenize-corpus decode"
        )
    if name is None:
        suffix = "" if shown.endswith("/") else PurePath(shown).suffix.lower()
        fitting = [each.name for each in FORMATS.values() if each.shard_suffix == suffix]
        name = first_source if first_source in fitting or not fitting else fitting[0]
        if name != first_source and fitting[1:]:
            raise UsageError(
                f"{shown} could be in several formats. "
                f"Say which with --format: {', '.join(fitting)}."
            )
    return choose_format(name, shown, per_file=False)
