"""Calls to a file system behind a URL. Passing failures are tried again, and no secret is told."""

import io
import os
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from tokenize_corpus.util.errors import TokenizeCorpusError, UsageError
from tokenize_corpus.util.extras import require_extra

Result = TypeVar("Result")

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+]+://")
_SIGN_IN = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(https?://[^\s?]*)\?[^\s'\"]*")
_SECRET_NAME = re.compile("AWS_.*(KEY|TOKEN)|HF_TOKEN")
_SHORTEST_SECRET = 8
_PACKAGES = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "http": "aiohttp", "https": "aiohttp"}
_PAUSES = (0.2, 1.0, 4.0)
_PASSING_STATUSES = (408, 429)
# What the stores call the value that changes with the content, the surest first.
_VERSION_KEYS = ("ETag", "etag", "blob_id", "generation", "Last-Modified", "mtime")
_QUOTED = re.compile(r"(?:[\w.~:/?\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*", re.ASCII)
# fsspec takes any `::` for a chain of file systems. We take only one that a URL follows.
_NO_CHAIN = re.compile(r"::(?![A-Za-z][A-Za-z0-9+]+://)")


def is_url(name: object) -> bool:
    return isinstance(name, str) and bool(_URL.match(name))


def without_secrets(text: str) -> str:
    """Remove the password, and the query that may hold a signature, from each URL in `text`."""
    return _QUERY.sub(r"\1", _SIGN_IN.sub("", text))


def remote_call(
    url: str, call: Callable[[Any, str], Result], verb: str, kind: type[TokenizeCorpusError]
) -> Result:
    """Run `call` on the file system and the path of `url`. Only FileNotFoundError is passed on."""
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
            cause = cause_of(error.__cause__ or error if passing else error)
            # Not chained: --debug would print the client's own message, secrets and all.
            raise kind(f"cannot {verb} {without_secrets(url)}: {cause}. {fix}.") from None


def read_url(
    url: str, call: Callable[[Any, str], Result], kind: type[TokenizeCorpusError]
) -> Result:
    """Run `call` as `remote_call` does, for a file that must be there."""
    try:
        return remote_call(url, call, "read", kind)
    except FileNotFoundError:
        raise kind(
            f"cannot read {without_secrets(url)}: it is not there. Check it and your credentials."
        ) from None


def version_in(details: dict[str, Any]) -> str:
    return str(next((details[key] for key in _VERSION_KEYS if details.get(key)), ""))


def changed_while_read(name: str, kind: type[TokenizeCorpusError]) -> TokenizeCorpusError:
    return kind(f"{name} changed while it was being read. Run again once it is complete.")


def _file_system(url: str) -> tuple[Any, str]:
    protocol = url.partition("://")[0]
    require_extra(_PACKAGES.get(protocol, "fsspec"), f"{protocol}://")
    import fsspec

    if protocol not in fsspec.available_protocols():
        raise UsageError(f"{protocol}:// is no kind of URL that fsspec knows. Check its spelling.")
    if protocol in ("http", "https"):
        # Quoting a signed URL again, or the one that it redirects to, would break its signature.
        options = {"client_kwargs": {"requote_redirect_url": False}}
        return fsspec.filesystem(protocol, encoded=bool(_QUOTED.fullmatch(url)), **options), url
    system, path = fsspec.core.url_to_fs(_NO_CHAIN.sub("\0", url))
    system.invalidate_cache()  # Other machines write there too.
    return system, path.replace("\0", "::")


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, FileNotFoundError):  # Over HTTP, fsspec calls any failure that.
        cause = error.__cause__
        is_http = cause and type(cause).__module__.startswith("aiohttp")
        return bool(cause and is_http and _may_pass(cause))
    if isinstance(status := getattr(error, "status", None), int):
        return status >= 500 or status in _PASSING_STATUSES
    lasting = isinstance(error, PermissionError | ValueError | ImportError | NotImplementedError)
    return not lasting and "Credentials" not in type(error).__name__


def cause_of(error: BaseException) -> str:
    text = without_secrets(str(error).strip().partition("\n")[0].rstrip(". "))
    for name, value in os.environ.items():
        if _SECRET_NAME.match(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, "...")
    return text or type(error).__name__


class RangeReader(io.RawIOBase):
    """A file behind a URL. Each request fetches at least `read_ahead` bytes."""

    def __init__(
        self, url: str, size: int, read_ahead: int, kind: type[TokenizeCorpusError]
    ) -> None:
        self._url = url
        self._size = size
        self._kind = kind
        self._read_ahead = read_ahead
        self._position = self._held_from = 0
        self._held = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start, total = self._position, self._size
        end = total if size is None or size < 0 else min(start + size, total)
        if start >= end:
            return b""
        if start < self._held_from or end > self._held_from + len(self._held):
            self._fetch(start, min(max(end, start + self._read_ahead), total))
        self._position = end
        return self._held[start - self._held_from : end - self._held_from]

    def _fetch(self, start: int, end: int) -> None:
        self._held = read_url(
            self._url, lambda system, path: system.cat_file(path, start=start, end=end), self._kind
        )
        if len(self._held) not in (end - start, self._size):
            raise changed_while_read(without_secrets(self._url), self._kind)
        # A server that knows no ranges sends all of it.
        self._held_from = start if len(self._held) == end - start else 0
