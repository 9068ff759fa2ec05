"""What a page of an API says about further pages, and the address of the next.

Signs are looked for beside the rows and in the headers, under a name in lower case without its punctuation. Where a
page does not say which query parameter takes its token or offset, the usual one is tried. A server that ignores it
sends the same rows again, and the reader then stops.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import httpx

from siftcast.core.errors import UsageError
from siftcast.core.spec.source import Source
from siftcast.sources.records import ABSENT, at

SOCRATA_PAGE = 1000  # rows that Socrata sends, with no sign of more, to an address that sets no limit
CURE = (
    "name the link or token with source.next and the query parameter for a token, offset or page with "
    "source.next_param; or, if there are no more rows, set source.complete: true"
)

_NEXT = (
    r"(?:odata|iot|hydra|links?|pagination)?next(?:page|records?|results?|rows?|batch|continuation|max|start)?"
    r"(?:link|ur[li]|href|path|token|cursor|offset|number|index|at|after|marker|key|id)?|continue|lastevaluatedkey"
)
_INSIDE_NEXT = ("href", "link", "url", "uri", "after", "cursor", "token", "offset", "page")
_TOKEN = r"(?:ms)?continuation(?:token)?|endcursor|after|cursor|bookmark|scrollid|offset"  # may also end a last page
_MORE = (
    r"has(?:more|next)\w*|more(?:results|records|pages|data|available)?|(?:is)?truncated|exceededtransferlimit"
    r"|incompleteresults"
)
_LAST = r"done|(?:is)?last(?:page)?"
_THINGS = "(?:count|results?|records?|rows|items|elements|entries|hits|size)"
_TOTAL = rf"(?:wp|hydra)?total{_THINGS}*|(?:odata|record|row|result)?count|number?(?:matched|found)|numfound|nb?hits"
_PAGES = r"(?:wp)?totalpages|(?:nb|num)?pages|pagecount|lastpage"
_PAGE = r"(?:current)?page(?:number|num|no|index)?"
_OFFSET = r"(?:result|page)?offset|skip|start(?:at|index|row)?"
_LIMIT = r"(?:page)?limit|top|perpage|pagesize|maxresults|resultrecordcount"
_SOCRATA_PATH = re.compile(r".*/resource/\w{4}-\w{4}(?:\.\w+)?")
_DEEPEST = 4


def first_address(address: str) -> httpx.URL:
    """Socrata keeps no order from page to page unless it is given one."""
    url = httpx.URL(address)
    unordered = _SOCRATA_PATH.fullmatch(url.path) and not {"$order", "$select", "$group", "$query"} & set(url.params)
    return url.copy_set_param("$order", ":id") if unordered else url


@dataclass(frozen=True)
class Next:
    url: httpx.URL
    doubt: str | None = None  # "page 1" if pages may count from 0; "unpaged" if nothing but a round size hints at more


@dataclass(frozen=True)
class Page:
    """One answer of a source."""

    url: httpx.URL
    headers: httpx.Headers
    link: str | None  # from the Link header
    document: Any  # its JSON, or None
    records: Any  # the part of the document that holds the rows
    rows: int
    earlier: int  # rows on the pages before it, and before the first

    def following(self, source: Source, is_first: bool) -> Next | None:
        """The next page, or None after the last. Raises on a sign of more that cannot be followed."""
        name, pointer = self._pointer(source, is_first)
        if pointer and _is_link(name, pointer) and (not source.next_param or "?" in pointer):
            step = Next(self.url.join(pointer))
        elif pointer:
            step = Next(self.url.copy_set_param(source.next_param or self._parameter_for(name, pointer), pointer))
        else:
            return self._by_counting(source)
        # CKAN and others link on for ever. Only a token can lead past an empty page to more rows.
        counted = _named(step.url, f"{_OFFSET}|{_PAGE}") or step.url == self.url
        if not self.rows and (counted or self._reached_total):
            return self._end(source)
        return step

    @cached_property
    def _signs(self) -> dict[str, tuple[str, Any]]:
        """Each field's own name and value, by its plain name. The one nearest the top of the document wins."""
        fields = sorted(_fields(self.document, self.records, 0), key=lambda field: field[0])
        headers = [(name[2:], value) for name, value in self.headers.items() if name.startswith("x-")]
        if match := re.search(r"/(\d+)$", self.headers.get("content-range", "")):
            headers.append(("total", match[1]))
        signs: dict[str, tuple[str, Any]] = {}
        for name, value in (*((name, value) for _, name, value in fields), *headers):
            signs.setdefault(_plain(name), (name, value))
        return signs

    def _all(self, pattern: str) -> list[tuple[str, Any]]:
        return [sign for plain, sign in self._signs.items() if re.fullmatch(pattern, plain)]

    def _number(self, pattern: str) -> tuple[str, int] | None:
        numbers = [(name, int(value)) for name, value in self._all(pattern) if str(value).isdecimal()]
        return max(numbers, key=lambda sign: sign[1], default=None)

    @cached_property
    def _flags(self) -> dict[str, bool]:
        """Whether there is more, according to each field that says so in a word."""
        kinds = ((_MORE, ("true", "1"), ("false", "0")), (_NEXT, ("true",), ("false",)), (_LAST, ("false",), ("true",)))
        return {
            name: word in more
            for pattern, more, last in kinds
            for name, value in self._all(pattern)
            if (word := str(value).lower()) in more + last
        }

    @property
    def _denies_more(self) -> bool:
        return bool(self._flags) and not any(self._flags.values())

    @property
    def _reached_total(self) -> bool:
        """A total that is also this page's size may count only this page."""
        total = self._number(_TOTAL)
        return bool(total and total[1] <= self.earlier + self.rows and (total[1] != self.rows or "total" in total[0]))

    def _pointer(self, source: Source, is_first: bool) -> tuple[str, str | None]:
        """The name and value of the link, token or number that leads on."""
        if source.next:
            value = at(self.document, source.next, ABSENT)
            if value is ABSENT and is_first and self.rows:
                raise UsageError(f"the first page has no '{source.next}'; correct source.next, or leave it out")
            found = [] if value is ABSENT else [_opened(source.next.rpartition(".")[2], value)]
        elif self.link:
            return "link", self.link
        else:
            found = sorted(self._all(_NEXT), key=lambda sign: not _is_link(sign[0], str(sign[1])))
            if not found and not self._reached_total:  # a number here only repeats what was asked for
                found = [sign for sign in self._all(_TOKEN) if not str(sign[1]).isdecimal()]
        for name, value in found:
            if value and isinstance(value, dict | list):
                raise UsageError(f"'{name}' promises more pages but is neither a link nor a token; {CURE}")
            ended = self._denies_more and not _is_link(name, str(value))
            if isinstance(value, str) and value.lower() not in ("", "0", "-1", "true", "false") and not ended:
                return name, value
        return "", None

    def _parameter_for(self, name: str, token: str) -> str:
        """``nextPageToken`` goes back as ``pageToken``, and ``next_cursor`` as ``cursor``."""
        rest = re.sub(r"(?i)^next[\W_]*", "", name)
        usual = {"token": name, "endcursor": "after", "": "page" if token.isdecimal() else "cursor"}
        return usual.get(_plain(rest), rest[:1].lower() + rest[1:])

    def _sign_of_more(self) -> str | None:
        total, pages, page = self._number(_TOTAL), self._number(_PAGES), self._position(_PAGE)
        if total and total[1] > self.earlier + self.rows:
            return f"'{total[0]}' is {total[1]:,}, and {self.earlier + self.rows:,} rows have come"
        if pages and self.rows and (page[1] if page else 1) < pages[1] and not (self._denies_more or total):
            return f"'{pages[0]}' is {pages[1]:,}"
        return next((f"'{name}' says that there is more" for name, more in self._flags.items() if more), None)

    def _position(self, pattern: str) -> tuple[str, int] | None:
        """A number of this request, as the address or else the page gives it."""
        name = _named(self.url, pattern)
        return (name, int(self.url.params[name])) if name else self._number(pattern)

    def _by_counting(self, source: Source) -> Next | None:
        """The next offset or page number, for a page that gives neither a link nor a token."""
        if not self.rows or (source.complete and (source.next or not source.next_param)):
            return self._end(source)
        sign, limit = self._sign_of_more(), self._position(_LIMIT)
        says_last = self._denies_more or self._reached_total or self._number(_PAGES) or self._all(_NEXT) or source.next
        socrata = "x-soda2-fields" in self.headers or _SOCRATA_PATH.fullmatch(self.url.path)
        at_limit = self.rows == (limit[1] if limit else SOCRATA_PAGE if socrata else None)
        full = at_limit or self.rows == SOCRATA_PAGE  # other servers have that limit too, whatever is asked for
        if not sign and (says_last or not (full or source.next_param)):
            return None
        page, offset = self._position(_PAGE), self._position(_OFFSET)
        name = (None if source.next else source.next_param) or _named(self.url, f"{_OFFSET}|{_PAGE}")
        name = name or ("page" if page else offset[0] if offset else None)
        name = name or ("resultOffset" if "exceededTransferLimit" in self._flags else None)
        if not name and (not sign or socrata):
            name = {"$limit": "$offset", "$top": "$skip", "limit": "offset"}.get(limit[0]) if limit else "$offset"
        if not name and not (sign or at_limit):
            return None
        if not name:
            raise UsageError(f"{sign or 'the page is as long as its limit'}, but no next page is named; {CURE}")
        if re.fullmatch(f"p|{_PAGE}", _plain(name)):
            now = self._position(re.escape(_plain(name))) or page
            return Next(self.url.copy_set_param(name, now[1] + 1 if now else 1), None if now else "page 1")
        now = self._position(re.escape(_plain(name))) or offset
        only_round = not (sign or at_limit or source.next_param or self.earlier)
        return Next(
            self.url.copy_set_param(name, (now[1] if now else 0) + self.rows), "unpaged" if only_round else None
        )

    def _end(self, source: Source) -> Next | None:
        if not source.complete and (sign := self._sign_of_more()):
            raise UsageError(f"the pages have ended, but {sign}; {CURE}")
        return None


def rows_skipped(url: httpx.URL) -> int:
    """The rows that the job's own address starts after."""
    name = _named(url, _OFFSET)
    return int(url.params[name]) if name else 0


def _fields(node: Any, records: Any, depth: int) -> Iterator[tuple[int, str, Any]]:
    """The depth, name and value of everything in a document apart from its rows."""
    if node is records or depth > _DEEPEST:
        return
    if isinstance(node, list):
        for item in node:
            yield from _fields(item, records, depth + 1)
    elif isinstance(node, dict):
        if node.get("rel", node.get("relation")) == "next":
            yield depth, *_opened("next", node)
        for name, value in node.items():
            if re.fullmatch(_NEXT, _plain(name)):
                yield depth, *_opened(name, value)
            elif not isinstance(value, dict | list):
                yield depth, name, value
            elif name == "total" and isinstance(value, dict):  # as Elasticsearch gives it
                yield depth, name, value.get("value")
            elif _plain(name) not in ("fields", "columns", "facets", "aggregations"):
                yield from _fields(value, records, depth + 1)


def _opened(name: str, value: Any) -> tuple[str, Any]:
    """The link or token inside an object such as ``{"href": ...}``."""
    inner = next((key for key in _INSIDE_NEXT if key in value), None) if isinstance(value, dict) else None
    return (f"next_{inner}", value[inner]) if inner else (name, value)


def _is_link(name: str, value: str) -> bool:
    """A token in Base64 may hold a slash too."""
    if re.search(f"token|{_TOKEN}", _plain(name)):
        return value.startswith(("http://", "https://"))
    return bool(re.match(r"https?://|/|.*\?", value) or re.search("link|ur[li]|href|path", _plain(name)))


def _named(url: httpx.URL, pattern: str) -> str | None:
    """The query parameter of this kind that holds a number."""
    return next(
        (key for key, value in url.params.items() if re.fullmatch(pattern, _plain(key)) and value.isdecimal()), None
    )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
