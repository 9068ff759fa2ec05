"""A table from an HTTP address, page by page."""

import codecs
import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.message import Message
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx

from siftcast.core.data.intake.pull import Cursor
from siftcast.core.errors import DataRejected, PassingFault, SiftcastError, UsageError
from siftcast.core.spec.source import FileFormat, Source
from siftcast.sources.formats import format_of, read_json, read_table, unpack
from siftcast.sources.paging import CURE, Next, Page, first_address, rows_skipped
from siftcast.sources.records import find_records, table_of_records
from siftcast.sources.secrets import safe_url
from siftcast.sources.table import Table, stack

TIMEOUT = 300.0
MAX_BYTES = 1_000_000_000  # all pages together
MAX_PAGES = 10_000
_MAX_REDIRECTS = 10
_LONGEST_SILENCE = 60.0

_PAGE_DELAYS = (1.0, 2.0, 4.0, 8.0, 16.0)  # seconds before each new try of a later page
_LONGEST_WAIT = 600.0
_MOST_EMPTY_PAGES = 50  # in a row

# 202 is an export that is still being made. Of the server's errors, only "not implemented" and "version" are lasting.
_PASSING = {202, 408, 425, 429, *range(500, 600)} - {501, 505}
_CONDITIONS = {"etag": "if-none-match", "last-modified": "if-modified-since"}
_MEDIA: dict[str, FileFormat] = {"json": "json", "parquet": "parquet", "spreadsheetml": "xlsx", "csv": "csv"}


def read_url(source: Source, position: Cursor) -> tuple[Table | None, Cursor]:
    """The table, or None if the server says that it is as it was at ``position``; and the next position."""
    assert source.url
    address = source.url.get_secret_value()
    try:
        first = first_address(address)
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

    def get_again(self, url: httpx.URL) -> tuple[httpx.Response, bytes]:
        """A later page, with retries of its own. Starting again from the first would meet the same rate limit."""
        for delay in _PAGE_DELAYS:
            self._patience()
            try:
                return self.get(url, {})
            except (PassingFault, httpx.NetworkError, httpx.RemoteProtocolError, httpx.TimeoutException) as fault:
                asked = fault.retry_after if isinstance(fault, PassingFault) else None
                wait = delay if asked is None else asked
                if wait > _LONGEST_WAIT:
                    raise
                time.sleep(wait)
                self.deadline += wait
        return self.get(url, {})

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
    table, first = _page(response, body, source, rows_skipped(visit.first))
    # The first of several pages can stay the same while later ones grow, so only a lone page is asked for on condition.
    validators: Cursor = {ask: response.headers[name] for name, ask in _CONDITIONS.items() if name in response.headers}
    tables, seen, step = [table], {visit.first}, first.following(source, is_first=True)
    rows = first.earlier + table.rows
    while step:
        if step.url in seen or len(seen) >= MAX_PAGES:
            raise DataRejected(f"its pages go round in a circle or past {MAX_PAGES:,} pages; check source.next")
        seen.add(step.url)
        if not (answer := _ask(visit, step)):
            break
        table, page = _page(*answer, source, rows, first)
        if table.rows and table.columns in (tables[0].columns, tables[-1].columns):
            if step.doubt == "unpaged":
                break
            if step.doubt != "page 1":
                raise UsageError(f"it sends the same rows when asked for the next page; {CURE}")
            page = replace(page, earlier=rows - table.rows)
        else:
            tables.append(table)
            rows += table.rows
        if len(tables) > _MOST_EMPTY_PAGES and not any(table.rows for table in tables[-_MOST_EMPTY_PAGES:]):
            raise UsageError(f"it sends empty pages without end; {CURE}")
        step = page.following(source, is_first=False)
    return stack({f"page {n}": table for n, table in enumerate(tables, 1)}), validators if len(tables) == 1 else {}


def _ask(visit: _Visit, step: Next) -> tuple[httpx.Response, bytes] | None:
    """A later page. A server that has no pages, such as one of signed addresses, may refuse the added offset."""
    try:
        return visit.get_again(step.url)
    except PassingFault, DataRejected:
        raise
    except SiftcastError as refusal:
        if step.doubt == "unpaged":
            return None
        raise SiftcastError(f"asked for a later page, {refusal}. If it pages in another way, {CURE}") from None


def _page(
    response: httpx.Response, body: bytes, source: Source, earlier: int, first: Page | None = None
) -> tuple[Table, Page]:
    if re.match(rb"\s*<(!doctype html|html)", body[:200], re.IGNORECASE):
        raise UsageError("it answers with a web page, not data; check source.url and source.headers")
    described = Message()
    for header in ("content-type", "content-disposition"):
        described[header] = response.headers.get(header, "")
    media = described.get_content_type()
    name = described.get_filename() or response.url.path
    body, name = unpack(body, f"{name}.zip" if media == "application/zip" else name)
    kind = source.format or next((kind for word, kind in _MEDIA.items() if word in media), format_of(name, source))
    with suppress(LookupError):  # such as "charset=binary"
        charset = source.encoding or codecs.lookup(described.get_content_charset("none")).name
        source = source.model_copy(update={"encoding": charset})
    document = read_json(body, source) if kind == "json" else None
    records = None if document is None else find_records(document, source)
    if document is None:
        table = read_table(body, kind, source)
    elif first and records is None and isinstance(document, dict) and isinstance(first.document, dict):
        if not document.keys() <= first.document.keys():  # an empty last page may only leave things out
            raise PassingFault("a later page of the source has a message in place of its rows")
        table = Table({})
    else:
        table = table_of_records(document, source)
    link = response.links.get("next", {}).get("url")
    return table, Page(response.url, response.headers, link, document, records, table.rows, earlier)


def _check_status(response: httpx.Response) -> None:
    status = response.status_code
    if status not in _PASSING and (status < HTTPStatus.MULTIPLE_CHOICES or status == HTTPStatus.NOT_MODIFIED):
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
