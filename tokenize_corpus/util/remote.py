"""Calls to a file system behind a URL. Passing failures are tried again, and no secret is told."""

import io
import os
import re
from collections.abc import Callable
from contextlib import suppress
from time import sleep, time
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from tokenize_corpus.util.errors import (
    SIGN_IN,
    InputError,
    TokenizeCorpusError,
    UsageError,
    require_extra,
    without_secrets,
)

Result = TypeVar("Result")

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+]+://")
_SECRET_NAME = re.compile("AWS_.*(KEY|TOKEN)|HF_TOKEN")
_SHORTEST_SECRET = 8
_PACKAGES = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "http": "aiohttp", "https": "aiohttp"}
_PAUSES = (0.2, 1.0, 4.0)
_PASSING_STATUSES = (408, 429)
# A server that says how long to wait is obeyed this often, for at most this many seconds each time.
_MOST_WAITS, _LONGEST_WAIT = 10, 900
# What the stores call the value that changes with the content, the surest first.
_VERSION_KEYS = ("ETag", "etag", "blob_id", "generation", "Last-Modified", "mtime", "modify")
_HUB_COMMIT = re.compile(r"hf://([^@]+)@([0-9a-f]{40})/(.+)", re.DOTALL)
_HUB_TIMEOUT = 60
_QUOTED = re.compile(r"(?:[\w.~:/?\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*", re.ASCII)
# fsspec takes any `::` for a chain of file systems. We take only one that a URL follows.
_NO_CHAIN = re.compile(r"::(?![A-Za-z][A-Za-z0-9+]+://)")


def is_url(name: object) -> bool:
    return isinstance(name, str) and bool(_URL.match(name))


def remote_call(
    url: str, call: Callable[[Any, str], Result], verb: str, kind: type[TokenizeCorpusError]
) -> Result:
    """Run `call` on the file system and the path of `url`. Only FileNotFoundError is passed on."""
    pauses, waits = iter(_PAUSES), 0
    while True:
        try:
            return call(*_file_system(url))
        except (TokenizeCorpusError, MemoryError):
            raise
        except Exception as error:  # Each client has errors of its own.
            passing = _may_pass(error)
            if isinstance(error, FileNotFoundError) and not passing:
                raise FileNotFoundError(without_secrets(url)) from None
            if passing and waits < _MOST_WAITS and (wait := _wait_asked_by(error)) is not None:
                waits += 1
                sleep(min(wait, _LONGEST_WAIT))
                continue
            if passing and (pause := next(pauses, None)) is not None:
                sleep(pause)
                continue
            fix = "Check the network, and run again" if passing else "Check it and your credentials"
            cause = cause_of(error.__cause__ or error if passing else error, url)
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


def at_one_commit(urls: list[str]) -> list[str]:
    """Pin the files of one Hub repository to its latest commit, so that none can change."""
    if not urls or not urls[0].startswith("hf://"):
        return urls

    def pinned(system: Any, path: str) -> list[str]:
        from huggingface_hub import HfApi

        if not hasattr(place := system.resolve_path(path), "repo_id"):  # It is a bucket.
            return urls
        kind, repository = place.repo_type, place.repo_id
        only: Any = ["sha"]  # Otherwise the answer lists every file.
        commit = (
            HfApi().repo_info(repository, repo_type=kind, revision=place.revision, expand=only).sha
        )
        top = f"hf://{f'{kind}s/' * (kind != 'model')}{repository}@{commit}/"
        return [top + url[len(urls[0]) - len(place.path_in_repo) :] for url in urls]

    return read_url(urls[0], pinned, InputError)


def cannot_change(url: str) -> bool:
    return bool(_HUB_COMMIT.fullmatch(url))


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
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(status := getattr(error, "status", status), int):
        return status >= 500 or status in _PASSING_STATUSES
    lasting = isinstance(error, PermissionError | ValueError | ImportError | NotImplementedError)
    return not lasting and "Credentials" not in type(error).__name__


def _wait_asked_by(error: BaseException) -> float | None:
    """Return the seconds that a server's answer says to wait, in Retry-After or RateLimit."""
    from email.utils import parsedate_to_datetime

    answer = error.__cause__ if isinstance(error, FileNotFoundError) else error
    headers = getattr(getattr(answer, "response", answer), "headers", None) or {}
    if (after := headers.get("Retry-After", "")).isdecimal():
        return int(after)
    with suppress(ValueError):
        return max(parsedate_to_datetime(after).timestamp() - time(), 0)
    used_up = re.search(r"\br=0; ?t=(\d+)", headers.get("RateLimit", ""))
    return int(used_up[1]) + 1 if used_up else None


def cause_of(error: BaseException, url: str = "") -> str:
    """Return the first line of a library's error, without the secrets of `url` and of ours."""
    text = without_secrets(str(error).strip().partition("\n")[0].rstrip(". "))
    secrets = [
        value
        for name, value in os.environ.items()
        if _SECRET_NAME.match(name) and len(value) >= _SHORTEST_SECRET
    ]
    # A client that cannot parse the URL may show any part of the password by itself.
    for sign_in in SIGN_IN.findall(url):
        secrets += re.findall(r"[^/?#@:]+", f"{sign_in}{unquote(sign_in)}")
    for secret in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "...", text)
    return text or type(error).__name__


def _fetch_from_hub(pinned: re.Match[str], start: int, end: int) -> bytes:
    """Download a range. The Hub's file system would also call its API, and read 5 MB further."""
    import huggingface_hub

    hub: Any = huggingface_hub
    url = f"{hub.constants.ENDPOINT}/{pinned[1]}/resolve/{pinned[2]}/{quote(pinned[3])}"
    headers = hub.utils.build_hf_headers() | {"Range": f"bytes={start}-{end - 1}"}
    answer = hub.utils.get_session().get(url, headers=headers, timeout=_HUB_TIMEOUT)
    hub.utils.hf_raise_for_status(answer)
    return bytes(answer.content)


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
        def fetch(system: Any, path: str) -> bytes:
            if pinned := _HUB_COMMIT.fullmatch(self._url):
                return _fetch_from_hub(pinned, start, end)
            return bytes(system.cat_file(path, start=start, end=end))

        self._held = read_url(self._url, fetch, self._kind)
        if len(self._held) not in (end - start, self._size):
            raise changed_while_read(without_secrets(self._url), self._kind)
        # A server that knows no ranges sends all of it.
        self._held_from = start if len(self._held) == end - start else 0
