"""Pinned, checksummed downloads from one base URL."""

import errno
import hashlib
import math
import os
import shutil
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from pathlib import Path

from softgaz.storage.atomic import lock_output
from softgaz.storage.manifest import hash_file
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger
from softgaz.utils.progress import show_progress

DEFAULT_DATA_URL = "https://raw.githubusercontent.com"
GIT_BLOB_PREFIX = "git-blob:"
MAX_RETRIES, MAX_CONNECT_RETRIES = 5, 2
BACKOFF_SECONDS = 0.5  # doubles with each retry
TIMEOUT_SECONDS = 60
MAX_RATE_LIMIT_WAIT_SECONDS = 30
RETRIED_STATUSES = (500, 502, 503, 504)
MIRROR_ADVICE = (
    "To use a local copy, lay its files out as OWNER/REPO/COMMIT/PATH and set "
    "DATA_URL=file:///path/to/copy."
)


@dataclass(frozen=True)
class RemoteFile:
    """A public file: `OWNER/REPO/COMMIT/PATH`, and its SHA-256 or `git-blob:` and its blob id."""

    path: str
    checksum: str

    def verify(self, path: Path) -> bool:
        """Return whether the local file at `path` exists and has the checksum."""
        if not self.checksum.startswith(GIT_BLOB_PREFIX) or not path.is_file():
            return path.is_file() and hash_file(path) == self.checksum
        content = path.read_bytes()
        blob_id = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        return GIT_BLOB_PREFIX + blob_id == self.checksum


class _Progress:
    """One message and one progress bar for a group of downloads, from the first that is needed."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack

    @cached_property
    def advance(self) -> Callable[[int], object]:
        logger.info(f"downloading from {_get_base_url()}")
        return self.stack.enter_context(show_progress(None, "downloading", "B"))


_PROGRESS: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def group_downloads() -> Iterator[_Progress]:
    """Share one progress bar among the downloads inside the block."""
    with ExitStack() as stack, _PROGRESS.set(progress := _PROGRESS.get() or _Progress(stack)):
        yield progress


def _get_base_url() -> str:
    return (os.environ.get("DATA_URL") or DEFAULT_DATA_URL).rstrip("/")


def _wait_for_rate_limit(retry_after: str | None, *, is_last_attempt: bool) -> None:
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    seconds = None
    with suppress(InvalidHeader):
        seconds = Retry().parse_retry_after(retry_after or "")
    if is_last_attempt or (seconds or 0) > MAX_RATE_LIMIT_WAIT_SECONDS:
        delay = f"{math.ceil(seconds / 60)} minute(s)" if seconds else "an hour"
        raise OSError(f"too many requests (429). Try again in {delay}; finished files are kept")
    time.sleep(seconds or 0)


def _download_url(url: str, target: Path, advance: Callable[[int], object]) -> None:
    """Append to `target` what it lacks. urllib3 retries requests, and broken bodies resume here."""
    if url.startswith("file:"):
        shutil.copyfile(urllib.request.url2pathname(urllib.parse.urlsplit(url).path), target)
        return
    import requests  # slow to import
    from requests.adapters import HTTPAdapter, Retry

    retry = Retry(
        MAX_RETRIES,
        MAX_CONNECT_RETRIES,
        status_forcelist=RETRIED_STATUSES,
        backoff_factor=BACKOFF_SECONDS,
        respect_retry_after_header=False,
    )
    with requests.Session() as session:
        session.mount(url, HTTPAdapter(max_retries=retry))
        for attempt in range(MAX_RETRIES + 1):
            time.sleep(BACKOFF_SECONDS * 2 ** (attempt - 1) if attempt else 0)
            offset = target.stat().st_size if target.exists() else 0
            headers = {"Range": f"bytes={offset}-", "Accept-Encoding": "identity"} if offset else {}
            with session.get(
                url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS
            ) as response:
                if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
                    _wait_for_rate_limit(
                        response.headers.get("Retry-After"), is_last_attempt=attempt == MAX_RETRIES
                    )
                    continue
                if response.status_code == HTTPStatus.RANGE_NOT_SATISFIABLE:
                    return  # `target` is already complete
                response.raise_for_status()
                mode = "ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb"
                with target.open(mode) as stream, suppress(requests.RequestException):
                    for chunk in response.iter_content(1 << 16):
                        advance(stream.write(chunk))
                    return
    raise requests.ConnectionError("the connection was interrupted repeatedly")


def fetch_file(remote: RemoteFile, cache_directory: Path) -> Path:
    """Return the path of `remote` in `cache_directory`, downloading it from `DATA_URL` first."""
    if remote.verify(target := cache_directory / remote.path):
        return target
    url = f"{_get_base_url()}/{remote.path}"
    partial_path = target.with_name(f"{target.name}.download")
    with lock_output(target, wait=True), group_downloads() as progress:
        if remote.verify(target):  # another process has just fetched it
            return target
        try:
            _download_url(url, partial_path, progress.advance)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise
            raise InputError(f"could not download {url}: {error}\n{MIRROR_ADVICE}") from None
        if not remote.verify(partial_path):
            partial_path.unlink(missing_ok=True)
            raise InputError(
                f"{url} does not have the checksum {remote.checksum}.\n{MIRROR_ADVICE}"
            )
        partial_path.replace(target)
    return target
