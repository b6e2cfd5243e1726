"""Calls to a file system behind a URL: tried again if they may pass, and told without secrets."""

import os
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from tokenize_corpus.core.errors import TokenizeCorpusError, UsageError
from tokenize_corpus.core.extras import require_extra

Result = TypeVar("Result")

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+]+://")
_SIGN_IN = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(https?://[^\s?]*)\?[^\s'\"]*")
_SECRET_NAME = re.compile("AWS_.*(KEY|TOKEN)|HF_TOKEN")
_SHORTEST_SECRET = 8
_PACKAGES = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "http": "aiohttp", "https": "aiohttp"}
_PAUSES = (0.2, 1.0, 4.0)
_PASSING_STATUSES = (408, 429)


def is_url(name: object) -> bool:
    return isinstance(name, str) and bool(_URL.match(name))


def without_secrets(text: str) -> str:
    """A URL may carry a password, or a signature in its query."""
    return _QUERY.sub(r"\1", _SIGN_IN.sub("", text))


def remote_call(
    url: str, call: Callable[[Any, str], Result], verb: str, kind: type[TokenizeCorpusError]
) -> Result:
    """`call` gets the file system and the path. FileNotFoundError is left to the caller."""
    pauses = iter(_PAUSES)
    while True:
        try:
            return call(*_file_system(url))
        except (TokenizeCorpusError, MemoryError):
            raise
        except Exception as error:  # Each client has errors of its own.
            passing = _may_pass(error)
            if isinstance(error, FileNotFoundError) and not passing:
                raise FileNotFoundError(without_secrets(url)) from None
            if passing and (pause := next(pauses, None)) is not None:
                time.sleep(pause)
                continue
            fix = "Check the network, and run again" if passing else "Check it and your credentials"
            cause = _cause_of(error.__cause__ or error if passing else error)
            # Not chained: --debug would print the client's own message, secrets and all.
            raise kind(f"cannot {verb} {without_secrets(url)}: {cause}. {fix}.") from None


def _file_system(url: str) -> tuple[Any, str]:
    protocol = url.partition("://")[0]
    require_extra(_PACKAGES.get(protocol, "fsspec"), f"{protocol}://")
    import fsspec

    if protocol not in fsspec.available_protocols():
        raise UsageError(f"{protocol}:// is no kind of URL that fsspec knows. Check its spelling.")
    system, path = fsspec.core.url_to_fs(url)
    system.invalidate_cache()  # Other machines write there too.
    return system, path


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, FileNotFoundError):  # Over HTTP, fsspec calls any failure that.
        cause = error.__cause__
        is_http = cause and type(cause).__module__.startswith("aiohttp")
        return bool(cause and is_http and _may_pass(cause))
    if isinstance(status := getattr(error, "status", None), int):
        return status >= 500 or status in _PASSING_STATUSES
    lasting = isinstance(error, PermissionError | ValueError | ImportError | NotImplementedError)
    return not lasting and "Credentials" not in type(error).__name__


def _cause_of(error: BaseException) -> str:
    text = without_secrets(str(error).strip().partition("\n")[0].rstrip(". "))
    for name, value in os.environ.items():
        if _SECRET_NAME.match(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, "...")
    return text or type(error).__name__
