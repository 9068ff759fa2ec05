"""A table from an HTTP address, page by page."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any

import httpx

from siftcast.core.data.intake.pull import Cursor
from siftcast.core.errors import DataRejected, PassingFault, SiftcastError, UsageError
from siftcast.core.spec.source import FileFormat, Source
from siftcast.sources.formats import format_of, read_json, read_table, unpack
from siftcast.sources.records import at, table_of_records
from siftcast.sources.secrets import safe_url
from siftcast.sources.table import Table, stack

TIMEOUT = 300.0
MAX_BYTES = 1_000_000_000  # all pages together
MAX_PAGES = 10_000
_MAX_REDIRECTS = 10
_LONGEST_SILENCE = 60.0

_PASSING = (408, 425, 429, 500, 502, 503, 504)
_CONDITIONS = {"etag": "if-none-match", "last-modified": "if-modified-since"}
_MEDIA: dict[str, FileFormat] = {"json": "json", "parquet": "parquet", "spreadsheetml": "xlsx", "csv": "csv"}
_USUAL_NEXT = (
    *("next", "next_url", "next_page_url", "nextLink", "@odata.nextLink"),
    *("links.next", "_links.next", "paging.next", "pagination.next", "meta.next"),
)


def read_url(source: Source, position: Cursor) -> tuple[Table | None, Cursor]:
    """The table, or None if the server says that it is as it was at ``position``; and the next position."""
    assert source.url
    address = source.url.get_secret_value()
    try:
        first = httpx.URL(address)
        headers = httpx.Headers({name: value.get_secret_value().strip() for name, value in source.headers.items()})
        with _unlogged(), httpx.Client(headers={"user-agent": "siftcast"}) as client:
            timeout = source.timeout or TIMEOUT
            return _read_pages(_Visit(client, first, headers, time.monotonic() + timeout), source, position)
    # The library's own messages quote addresses and headers.
    except httpx.InvalidURL, httpx.UnsupportedProtocol:
        raise UsageError("source.url, or a link that it gave, is not an http:// or https:// address") from None
    except httpx.LocalProtocolError, UnicodeError:
        raise UsageError("source.headers holds a character that no header may; check its variables") from None
    except httpx.TimeoutException:
        raise PassingFault(f"{safe_url(address)} did not answer in time; source.timeout sets the limit") from None
    except httpx.RequestError as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            cure = "name your authority's certificate in SSL_CERT_FILE"
            raise SiftcastError(f"the certificate of {safe_url(address)} is not trusted; {cure}") from None
        raise PassingFault(f"the connection to {safe_url(address)} failed ({type(error).__name__})") from None
    except (DataRejected, UsageError) as error:
        raise type(error)(f"{safe_url(address)}: {error}") from None


@dataclass
class _Visit:
    """One read of a source: its credentials, and what is left of its limits."""

    client: httpx.Client
    first: httpx.URL
    headers: httpx.Headers
    deadline: float
    size: int = 0

    def get(self, url: httpx.URL, conditions: dict[str, str]) -> tuple[httpx.Response, bytes]:
        # Redirects are followed here because the library would pass a header such as X-Api-Key to any other host.
        for _ in range(_MAX_REDIRECTS):
            trusted = _same_origin(self.first, url)
            login = (self.first.username, self.first.password) if trusted and self.first.userinfo else None
            headers = {**conditions, **(self.headers if trusted else {})}
            with self.client.stream("GET", url, headers=headers, auth=login, timeout=self._patience()) as response:
                if not response.has_redirect_location:
                    _check_status(response)
                    return response, self._body(response)
                url = url.join(response.headers["location"])
        raise SiftcastError(f"{safe_url(str(self.first))} redirects without end; check source.url")

    def _patience(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise httpx.ReadTimeout("")
        return min(left, _LONGEST_SILENCE)

    def _body(self, response: httpx.Response) -> bytes:
        declared = response.headers.get("content-length", "")
        self._check_size(int(declared) if declared.isdecimal() else 0)
        blocks = []
        for block in response.iter_bytes():
            self.size += len(block)
            self._check_size(0)
            self._patience()
            blocks.append(block)
        return b"".join(blocks)

    def _check_size(self, coming: int) -> None:
        if self.size + coming > MAX_BYTES:
            raise DataRejected(f"the answer is over the limit of {MAX_BYTES / 1e9:g} GB; ask for fewer rows")


def _read_pages(visit: _Visit, source: Source, position: Cursor) -> tuple[Table | None, Cursor]:
    response, body = visit.get(visit.first, {name: str(value) for name, value in position.items()})
    if response.status_code == HTTPStatus.NOT_MODIFIED:
        return None, position
    table, link = _page(response, body, source)
    # The first of several pages can stay the same while later ones grow, so only a lone page is asked for on condition.
    validators: Cursor = {ask: response.headers[name] for name, ask in _CONDITIONS.items() if name in response.headers}
    tables, seen = [table], {visit.first}
    while link:
        url = response.url.join(link)
        if url in seen or len(seen) >= MAX_PAGES:
            raise DataRejected(f"its next links go round in a circle or past {MAX_PAGES:,} pages; check source.next")
        seen.add(url)
        response, body = visit.get(url, {})
        table, link = _page(response, body, source)
        tables.append(table)
        if link and not table.rows and url.join(link) == url:
            break  # some feeds end with an empty page that links to itself
    return stack(tables), validators if len(tables) == 1 else {}


def _page(response: httpx.Response, body: bytes, source: Source) -> tuple[Table, str | None]:
    if re.match(rb"\s*<(!doctype html|html)", body[:200], re.IGNORECASE):
        raise UsageError("it answers with a web page, not data; check source.url and source.headers")
    body, name = unpack(body, response.url.path) if "content-encoding" not in response.headers else (body, "")
    media = response.headers.get("content-type", "").lower()
    kind = source.format or next((kind for word, kind in _MEDIA.items() if word in media), None)
    kind = kind or format_of(name or response.url.path.removesuffix(".gz"), source)
    link = response.links.get("next", {}).get("url")
    if kind != "json":
        return read_table(body, kind, source), link
    document = read_json(body, source)
    return table_of_records(document, source), link or _next_link(document, source)


def _next_link(document: Any, source: Source) -> str | None:
    for path in [source.next] if source.next else _USUAL_NEXT:
        link = at(document, path)
        link = link.get("href") if isinstance(link, dict) else link
        if isinstance(link, str) and re.search("[/?]", link):
            return link
        if link:
            # Stopping here would pass the first page off as the whole.
            raise UsageError(f"'{path}' promises more pages but is not a link; name the link with source.next")
    return None


def _check_status(response: httpx.Response) -> None:
    status = response.status_code
    if status < HTTPStatus.MULTIPLE_CHOICES or status == HTTPStatus.NOT_MODIFIED:
        return
    answer = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
    place = safe_url(str(response.url))
    if status in _PASSING:
        raise PassingFault(f"{place} answered {answer}", _retry_after(response.headers.get("retry-after", "")))
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise SiftcastError(f"{place} answered {answer}; check the credentials in source.headers or source.url")
    raise SiftcastError(f"{place} answered {answer}; check source.url")


def _retry_after(text: str) -> float | None:
    """Seconds to wait, from a number or a date."""
    if re.fullmatch(r"\d+(\.\d+)?", text.strip()):
        return float(text)
    try:
        moment = parsedate_to_datetime(text)
    except ValueError:
        return None
    return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())


def _same_origin(first: httpx.URL, other: httpx.URL) -> bool:
    upgrade = (first.scheme, other.scheme, first.port) == ("http", "https", None)
    return (first.host, first.port) == (other.host, other.port) and (first.scheme == other.scheme or upgrade)


@contextmanager
def _unlogged() -> Iterator[None]:
    """The library logs each address, token and all, for anyone who turns the log level up."""

    def drop(_: logging.LogRecord) -> bool:
        return False

    logging.getLogger("httpx").addFilter(drop)
    try:
        yield
    finally:
        logging.getLogger("httpx").removeFilter(drop)
