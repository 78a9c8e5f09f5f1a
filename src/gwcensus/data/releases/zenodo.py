"""Listing and fetching Zenodo files, patiently. This is the only module that uses the network."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import httpx

from gwcensus import __version__
from gwcensus.runtime.errors import GwcensusError, InputError
from gwcensus.runtime.files import writing_to

ZENODO = "https://zenodo.org"
_ATTEMPTS, _CHECKSUM_ATTEMPTS, _LONGEST_WAIT = 8, 2, 3700.0
_REFUSALS = (401, 403, 404, 410, 451)
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class RemoteFile:
    """A file outside Zenodo has its own `url`, and no record or checksum."""

    name: str
    record: int | None
    size: int
    md5: str | None
    url: str | None = None


def md5_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def connect(server: str) -> httpx.Client:
    """Zenodo has refused the names that HTTP libraries give themselves, so we give our own."""
    try:
        return httpx.Client(
            base_url=server, headers={"User-Agent": f"gwcensus/{__version__}"}, follow_redirects=True, timeout=60
        )
    except httpx.InvalidURL as error:
        raise InputError(f"{server!r} is not a server's address ({error}). Give one such as {ZENODO}.") from error


class Zenodo:
    """`say` is told of each wait."""

    def __init__(self, client: httpx.Client, say: Callable[[str], None]) -> None:
        self._client, self._say, self._not_before = client, say, 0.0

    def listing(self, record: int) -> dict[str, RemoteFile]:
        def get() -> bytes:
            response = self._client.get(f"/api/records/{record}")
            self._check(response)
            return response.content

        content = self._retrying(f"record {record}", get)
        try:
            files = json.loads(content)["files"]
            entries = files["entries"].values() if isinstance(files, dict) else files
            return {
                e["key"]: RemoteFile(e["key"], record, int(e["size"]), e["checksum"].removeprefix("md5:"))
                for e in entries
            }
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise GwcensusError(
                f"record {record}: the server did not answer with a list of files. Try again later, "
                "or get the files another way and pass their folder with --from DIR."
            ) from error

    def describe(self, url: str) -> RemoteFile:
        """A file on a plain web server."""

        def size() -> str:
            self._check(response := self._client.head(url, headers={"Accept-Encoding": "identity"}))
            return response.headers.get("Content-Length", "")

        if not (stated := self._retrying(url, size)).isdigit():
            raise GwcensusError(f"{url}: the server does not state its size. Fetch it by hand, and pass --from.")
        return RemoteFile(url.rpartition("/")[2], None, int(stated), None, url)

    def fetch(self, file: RemoteFile, path: Path, arrived: Callable[[int], None]) -> None:
        """Continue whatever `path` holds until it is the whole file. `arrived` is told its size as it grows."""
        for _ in range(_CHECKSUM_ATTEMPTS):
            self._retrying(file.name, lambda: self._continue(file, path, arrived), lambda: _size(path))
            if (found := file.md5 and md5_of(path)) == file.md5 and _size(path) == file.size:
                return
            path.unlink()
        raise InputError(
            f"{file.name}: wrong checksum, twice (MD5 {found}, expected {file.md5}). "
            "Files already fetched are kept; run the same command again later."
        )

    def _continue(self, file: RemoteFile, path: Path, arrived: Callable[[int], None]) -> None:
        if (held := _size(path)) >= file.size:
            return
        url = file.url or f"/api/records/{file.record}/files/{quote(file.name, safe='')}/content"
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
        with self._client.stream("GET", url, headers=headers) as response:
            resumed = response.status_code == 206 and response.headers.get("Content-Range", "").startswith(
                f"bytes {held}-"
            )
            if response.status_code in (206, 416) and not resumed:
                path.unlink(missing_ok=True)
                raise httpx.ReadError("the server would not continue the file")
            self._check(response)
            with writing_to(path), path.open("ab" if resumed else "wb") as stream:
                for block in response.iter_bytes():
                    stream.write(block)
                    arrived(stream.tell())
                    if stream.tell() > file.size:  # the checksum will refuse it
                        return
        if _size(path) < file.size:
            raise httpx.ReadError("the file ended early")

    def _check(self, response: httpx.Response) -> None:
        headers, now = response.headers, time.time()
        with suppress(ValueError):
            if asked := headers.get("Retry-After"):
                self._not_before = now + int(asked) if asked.isdigit() else parsedate_to_datetime(asked).timestamp()
            elif headers.get("X-RateLimit-Remaining") == "0":
                self._not_before = float(headers.get("X-RateLimit-Reset", now))
        # On a successful answer, these headers bind only once the allowance is used.
        if response.is_success and headers.get("X-RateLimit-Remaining") != "0":
            self._not_before = 0.0
        response.raise_for_status()

    def _retrying(self, what: str, attempt: Callable[[], Outcome], progress: Callable[[], int] = int) -> Outcome:
        """Only attempts that get no further than before count against the limit."""
        failures, furthest, reason = 0, progress(), "rate limit"
        while True:
            wait = min(max(self._not_before - time.time(), 2.0**failures - 1), _LONGEST_WAIT)
            if wait > 0:
                self._say(f"{what}: {reason}; waiting {wait:.0f} s")
                time.sleep(wait)
            try:
                return attempt()
            except httpx.HTTPError as error:
                status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
                reason = f"HTTP status {status}" if status else str(error) or type(error).__name__
                failures, furthest = (0, progress()) if progress() > furthest else (failures + 1, furthest)
                if failures == _ATTEMPTS or status not in (None, *_PASSING_STATUSES):
                    again = "" if status in _REFUSALS else "Run the same command again to resume, if the fault passes. "
                    raise GwcensusError(
                        f"{what}: could not be fetched from {self._client.base_url} ({reason}). Everything fetched so "
                        f"far is kept. {again}You can also get the files another way, such as in a browser, and "
                        "pass their folder with --from DIR."
                    ) from error


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
