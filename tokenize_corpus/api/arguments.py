"""Checks on arguments, shared by the command line and Python callers."""

import os
from collections.abc import Iterable, Mapping, Set
from typing import Any, Literal, get_args

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.paths import StrPath
from tokenize_corpus.core.remote import is_url
from tokenize_corpus.core.settings import Backend, IdLayout, OnError, PackTail, RecordKind
from tokenize_corpus.core.tokens import ID_WIDTHS
from tokenize_corpus.outputs.table import FORMATS
from tokenize_corpus.sources.readers.table import INPUT_FORMATS
from tokenize_corpus.tokenizer.options import EngineChoice
from tokenize_corpus.training.recipe import NORMALIZATION_RULES, SPLITTERS, UNICODE_FORMS

ExportTarget = Literal["fairseq-dict", "hf", "spm"]

CHOICES: dict[str, tuple[str, ...]] = {
    "--backend": get_args(Backend),
    "--against-backend": get_args(Backend),
    "--id-layout": get_args(IdLayout),
    "--input-format": tuple(name for name, entry in INPUT_FORMATS.items() if entry.suffixes),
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


def check_options(given: Mapping[str, Any]) -> None:
    """Those of a function's keywords that several commands share, or that have choices."""
    for keyword, value in given.items():
        option = option_of(keyword)
        if value is None:
            continue
        if option in _TOKENS:
            _check_token(option, value)
        elif option == "--workers":
            check_number(option, value, 1)
        elif choices := CHOICES.get(option):
            for one in value if option == "--pre-tokenizer" else [value]:
                if one not in choices:
                    raise UsageError(
                        f"{option} {one}: no such choice. Use one of: {', '.join(choices)}."
                    )


def check_number(option: str, value: object, least: float, most: float | None = None) -> None:
    """It must be whole if `least` is."""
    if value is None:
        return
    whole = isinstance(least, int)
    if isinstance(value, int | float) and (isinstance(value, int) or not whole):  # noqa: SIM102
        if least <= value and (most is None or value <= most):
            return
    span = f", {least:g} or more" if most is None else f" from {least:g} to {most:,}"
    raise UsageError(f"{option} {value}: give a {'whole ' * whole}number{span}.")


def check_names(paths: Mapping[str, StrPath]) -> None:
    for name, path in paths.items():
        if not os.fspath(path):
            raise UsageError(f"{name} is empty. Give a name.")
        if name != "OUTPUT" and is_url(path):
            raise UsageError(f"{name} cannot be a URL. Give a path on this machine.")


def comma_separated(given: str | Iterable[str]) -> tuple[str, ...]:
    texts = [given] if isinstance(given, str) else given
    return tuple(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))


def checked_special_tokens(tokens: str | Iterable[str]) -> tuple[str, ...]:
    if isinstance(tokens, Set):
        raise UsageError("special_token: new ids follow the order given. Pass a list, not a set.")
    unique = (tokens,) if isinstance(tokens, str) else tuple(dict.fromkeys(tokens))
    for token in unique:
        _check_token("--special-token", token)
    return unique


def _check_token(option: str, token: object) -> None:
    # Bytes of the command line that are not UTF-8 arrive as surrogates.
    if not isinstance(token, str) or not token or any("\ud800" <= c <= "\udfff" for c in token):
        raise UsageError(f"{option} {token!r}: a token must be UTF-8 text, and not empty.")
