"""Checks on arguments, shared by the command line and Python callers."""

import os
import re
from collections.abc import Iterable, Set
from numbers import Real
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import asdict

from tokenize_corpus.commands.train.recipe import NORMALIZATION_RULES, SPLITTERS, UNICODE_FORMS
from tokenize_corpus.formats.table import FORMATS
from tokenize_corpus.inputs.readers.table import INPUT_FORMATS
from tokenize_corpus.options.settings import (
    Backend,
    IdLayout,
    OnError,
    PackTail,
    Quoting,
    RecordKind,
)
from tokenize_corpus.rows import ID_WIDTHS
from tokenize_corpus.run.executors.cpus import usable_cpus
from tokenize_corpus.tokenizer.options import EngineChoice
from tokenize_corpus.util.errors import UsageError
from tokenize_corpus.util.paths import StrPath
from tokenize_corpus.util.remote import is_url

ExportTarget = Literal["fairseq-dict", "hf", "spm"]

CHOICES: dict[str, tuple[str, ...]] = {
    "--backend": get_args(Backend),
    "--against-backend": get_args(Backend),
    "--id-layout": get_args(IdLayout),
    "--input-format": tuple(name for name, entry in INPUT_FORMATS.items() if entry.suffixes),
    "--quoting": get_args(Quoting),
    "--record": get_args(RecordKind),
    "--on-error": get_args(OnError),
    "--format": tuple(FORMATS),
    "--dtype": tuple(ID_WIDTHS),
    "--pack-tail": get_args(PackTail),
    "--engine": get_args(EngineChoice),
    "--to": get_args(ExportTarget),
    "--normalization-rule-name": NORMALIZATION_RULES,
    "--unicode-normalizer": UNICODE_FORMS,
    "--pre-tokenizer": SPLITTERS,
}
_TOKENS = [f"--{role}-token" for role in ("bos", "eos", "pad", "unk", "mask")]


def option_of(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def check_options(*groups: Struct, **keywords: Any) -> None:
    """Check the keywords, and the groups' fields, that have choices or name a token."""
    for keyword, value in [
        *keywords.items(),
        *(pair for g in groups for pair in asdict(g).items()),
    ]:
        option = option_of(keyword)
        if value is None:
            continue
        if option in _TOKENS:
            check_text(option, value)
        elif choices := CHOICES.get(option):
            for one in value if option == "--pre-tokenizer" else [value]:
                if one not in choices:
                    raise UsageError(
                        f"{option} {one}: no such choice. Use one of: {', '.join(choices)}."
                    )


def checked_number(option: str, value: Any, least: float, most: float | None = None) -> Any:
    """Return None or a plain number, also for one of numpy's. It must be whole if `least` is."""
    if value is None:
        return None
    whole, number = (
        isinstance(least, int),
        value.item() if isinstance(value, Real) and hasattr(value, "item") else value,
    )
    if isinstance(number, int if whole else int | float) and least <= number <= (most or number):
        return number
    span = f", {least:g} or more" if most is None else f" from {least:g} to {most:,}"
    raise UsageError(f"{option} {value}: give a {'whole ' * whole}number{span}.")


def checked_workers(workers: int | None) -> int:
    return int(checked_number("--workers", workers, 1) or usable_cpus())


def checked_task(task: str | tuple[int, int] | None, *, overwrite: bool) -> tuple[int, int] | None:
    if task is None:
        return None
    text = "/".join(map(str, task)) if isinstance(task, tuple | list) else str(task)
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not found or int(found[1]) >= int(found[2]):
        raise UsageError(f"--task {text}: give I/N, with I from 0 to N - 1, as in 0/16.")
    if overwrite:
        raise UsageError(
            "--overwrite does not go with --task, since each share would undo the others. "
            "Empty OUTPUT first."
        )
    return int(found[1]), int(found[2])


def checked_name(argument: str, path: StrPath) -> str:
    """Return the path as a string. Refuse a URL for any argument but OUTPUT."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"{argument} cannot be of type {type(path).__name__}. Give a name.")
    if not os.fspath(path):
        raise UsageError(f"{argument} is empty. Give a name.")
    if argument != "OUTPUT" and is_url(path):
        raise UsageError(f"{argument} cannot be a URL. Give a path on this machine.")
    return os.fspath(path)


def comma_separated(given: str | Iterable[str]) -> tuple[str, ...]:
    texts = [given] if isinstance(given, str) else given
    return tuple(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))


def checked_special_tokens(tokens: str | Iterable[str]) -> tuple[str, ...]:
    if isinstance(tokens, Set):
        raise UsageError("special_token: new ids follow the order given. Pass a list, not a set.")
    unique = (tokens,) if isinstance(tokens, str) else tuple(dict.fromkeys(tokens))
    for token in unique:
        check_text("--special-token", token)
    return unique


def check_text(option: str, text: object) -> None:
    # Bytes of the command line that are not UTF-8 arrive as surrogates.
    if not isinstance(text, str) or not text or any("\ud800" <= c <= "\udfff" for c in text):
        raise UsageError(f"{option} {text!r}: it must be UTF-8 text, and not empty.")
