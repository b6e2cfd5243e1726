"""Checks on arguments, shared by the command line and Python callers."""

import os
from collections.abc import Collection, Iterable, Mapping, Set

from tokenize_corpus.core.errors import UsageError
from tokenize_corpus.core.paths import StrPath


def check_choice(option: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise UsageError(f"{option} {value}: no such choice. Use one of: {', '.join(choices)}.")


def check_names(paths: Mapping[str, StrPath]) -> None:
    for name, path in paths.items():
        if not os.fspath(path):
            raise UsageError(f"{name} is empty. Give a name.")


def check_workers(workers: int | None) -> None:
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise UsageError(f"--workers {workers}: give a whole number, 1 or more.")


def check_token(option: str, token: str | None) -> None:
    if token is None:
        return
    # Bytes of the command line that are not UTF-8 arrive as surrogates.
    if not isinstance(token, str) or not token or any("\ud800" <= c <= "\udfff" for c in token):
        raise UsageError(f"{option} {token!r}: a token must be UTF-8 text, and not empty.")


def checked_special_tokens(tokens: str | Iterable[str]) -> tuple[str, ...]:
    if isinstance(tokens, Set):
        raise UsageError("special_token: new ids follow the order given. Pass a list, not a set.")
    unique = (tokens,) if isinstance(tokens, str) else tuple(dict.fromkeys(tokens))
    for token in unique:
        check_token("--special-token", token)
    return unique
