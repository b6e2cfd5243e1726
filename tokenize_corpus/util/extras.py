"""Checks for the packages that only some options need."""

from importlib.util import find_spec

from tokenize_corpus.util.errors import UsageError


def require_extra(package: str, needed_by: str) -> None:
    if find_spec(package) is None:
        raise UsageError(f"{needed_by} needs a package that is missing. Run: pip install {package}")
