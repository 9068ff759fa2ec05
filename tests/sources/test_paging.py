"""Each API's way of paging gives every row once, or stops the pull and names a setting."""

import json

import pandas as pd
import pytest

from siftcast.core.errors import PassingFault, SiftcastError, UsageError
from siftcast.sources import http
from siftcast.sources.pull import pull
from tests.sources.helpers import NOW, job

RECORDS = [{"id": n, "date": f"{day:%F}", "y": n} for n, day in enumerate(pd.date_range("2010", periods=2500))]
SIZE, COUNT = 10, 25


def answer(document, **headers):
    return 200, {"Content-Type": "application/json", **headers}, json.dumps(document).encode()


def api(parameter, wrap, first_page=None, count=COUNT, size=SIZE):
    """``wrap`` gets a page's rows, the offset of the next page or None, and its own offset."""

    def respond(query):
        start = int(query.get(parameter, str(first_page or 0)).removeprefix("/t+"))
        start = start if first_page is None else (start - first_page) * size
        page = wrap(RECORDS[:count][start : start + size], start + size if start + size < count else None, start)
        return page if isinstance(page, tuple) else answer(page)

    return respond


def values(serve, respond, address="/", **source):
    url = serve({address.partition("?")[0]: respond}).url + address
    return list(pull(job({"url": url, **source}, columns={"target": "y"}), None, NOW).frame["value"])


def link(after):
    return after and f"/?o={after}"


def token(after):
    return after and f"/t+{after}"


FOLLOWED = {
    "Google": api("pageToken", lambda r, n, _: {"items": r} | ({"nextPageToken": token(n)} if n else {})),
    "Slack": api("cursor", lambda r, n, _: {"rows": r, "response_metadata": {"next_cursor": token(n) or ""}}),
    "Airtable": api("offset", lambda r, n, _: {"records": r} | ({"offset": token(n)} if n else {})),
    "Relay": api(
        "after", lambda r, n, _: {"nodes": r, "pageInfo": {"endCursor": token(n or 9), "hasNextPage": bool(n)}}
    ),
    "HubSpot": api("after", lambda r, n, _: {"results": r, "paging": n and {"next": {"after": str(n)}}}),
    "OData 2": api("o", lambda r, n, _: {"d": {"results": r, "__next": link(n)}}),
    "OData 3": api("o", lambda r, n, _: {"value": r, "odata.nextLink": link(n)}),
    "Salesforce": api(
        "o", lambda r, n, _: {"totalSize": COUNT, "done": not n, "records": r, "nextRecordsUrl": link(n)}
    ),
    "rel": api("o", lambda r, n, _: {"items": r, "links": [{"rel": "next" if n else "self", "href": link(n or 1)}]}),
    "paging.next.link": api("o", lambda r, n, _: {"results": r, "paging": n and {"next": {"link": link(n)}}}),
    "ArcGIS": api("resultOffset", lambda r, n, _: {"fields": [{}], "features": r, "exceededTransferLimit": bool(n)}),
    "Jira": api("startAt", lambda r, _, at: {"startAt": at, "maxResults": SIZE, "total": COUNT, "issues": r}),
    "CKAN": api("offset", lambda r, _, at: {"records": r, "total": COUNT, "_links": {"next": f"/?offset={at + SIZE}"}}),
    "endless links": api("offset", lambda r, _, at: {"records": r, "next": f"/?offset={at + SIZE}"}),
    "World Bank": api("page", lambda r, _, at: [{"page": at // SIZE + 1, "pages": 3, "total": COUNT}, r], 1),
    "Spring": api("page", lambda r, n, at: {"content": r, "last": not n, "pageable": {"pageNumber": at // SIZE}}, 0),
    "GitLab": api("page", lambda r, n, _: answer(r, **{"X-Next-Page": str(n // SIZE + 1) if n else ""}), 1),
    "next page's number": api("page", lambda r, n, _: {"data": r, "meta": {"next_page": n and n // SIZE + 1}}, 1),
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_usual_paging_needs_no_setting(serve, name):
    assert values(serve, FOLLOWED[name]) == list(range(COUNT))


NEED_A_SETTING = {
    "has_more": (api("skip", lambda r, n, _: {"data": r, "has_more": bool(n)}), {"next_param": "skip"}),
    "total": (api("from", lambda r, *_: {"data": r, "meta": {"total": COUNT}}), {"next_param": "from"}),
    "pages from 1": (api("page", lambda r, *_: answer(r, **{"X-Total-Count": "25"}), 1), {"next_param": "page"}),
    "pages from 0": (api("page", lambda r, n, _: {"data": r, "more": bool(n)}, 0), {"next_param": "page"}),
    "total_pages": (api("page", lambda r, *_: {"data": r, "total_pages": 3}, 1), {"next_param": "page"}),
    "range": (api("offset", lambda r, *_: answer(r, **{"Content-Range": "0-9/25"})), {"next_param": "offset"}),
    "token": (api("resume", lambda r, n, _: {"data": r, "next_token": token(n)}), {"next_param": "resume"}),
    "last id": (
        lambda query: api("at", lambda r, n, _: {"data": r, "has_more": bool(n)})(
            {"at": str(int(query.get("starting_after", -1)) + 1)}
        ),
        {"next": "data.-1.id", "next_param": "starting_after"},
    ),
}


@pytest.mark.parametrize("name", NEED_A_SETTING)
def test_a_sign_of_more_stops_the_pull_until_a_setting_follows_it(serve, name):
    respond, settings = NEED_A_SETTING[name]
    with pytest.raises(UsageError, match=r"source\.next_param"):
        values(serve, respond)
    assert values(serve, respond, **settings) == list(range(COUNT))


@pytest.mark.parametrize("count", [20, 25])
def test_a_page_as_long_as_its_limit_is_not_the_last(serve, count):
    assert values(serve, api("offset", lambda r, *_: r, count=count), "/?limit=10") == list(range(count))


@pytest.mark.parametrize("address", ["/resource/abcd-1234.json", "/rows.json"])
@pytest.mark.parametrize("count", [1000, 2500])
def test_socrata_is_read_past_its_silent_limit(serve, address, count):
    assert values(serve, api("$offset", lambda r, *_: r, count=count, size=1000), address) == list(range(count))


@pytest.mark.parametrize("signed", [False, True])
def test_a_file_may_have_a_thousand_rows(serve, signed):
    assert len(values(serve, lambda query: (403, {}, b"") if query and signed else answer(RECORDS[:1000]))) == 1000


def test_other_words_beside_the_rows_are_no_sign(serve):
    page = {"data": RECORDS[:5], "count": 5, "next_update": "2024/01/01", "total": 99.5, "offset": 0, "next": None}
    assert len(values(serve, answer(page))) == 5


def test_a_total_that_counts_something_else_can_be_overruled(serve):
    page = answer({"data": RECORDS[:5], "total": 900, "next": None})
    with pytest.raises(UsageError, match=r"'total' is 900, and 5 rows.*source\.complete"):
        values(serve, page)
    assert len(values(serve, page, complete=True)) == 5


def test_pages_that_end_short_of_their_total_stop_the_pull(serve):
    with pytest.raises(UsageError, match="'total' is 40, and 25 rows"):
        values(serve, api("offset", lambda r, _, at: {"data": r, "offset": at, "total": 40}))


def test_next_must_name_something_on_the_first_page(serve):
    with pytest.raises(UsageError, match=r"no 'meta\.more'"):
        values(serve, FOLLOWED["OData 3"], next="meta.more")


def test_a_token_leads_past_an_empty_page(serve):
    pages = {"": {"v": RECORDS[:2], "nextToken": "a"}, "a": {"nextToken": "b"}, "b": {"v": RECORDS[2:4]}}
    assert values(serve, lambda query: answer(pages[query.get("nextToken", "")])) == [0, 1, 2, 3]


def test_an_error_in_place_of_a_later_page_is_not_the_end(serve):
    with pytest.raises(PassingFault, match="message"):
        values(serve, lambda query: answer({"error": "busy"}) if query else FOLLOWED["Google"](query))


@pytest.mark.parametrize("status", [429, 524])
def test_a_later_page_is_retried_by_itself(serve, monkeypatch, status):
    asked, waits = [], []
    monkeypatch.setattr(http.time, "sleep", waits.append)

    def respond(query):
        asked.append(query.get("o"))
        return (status, {"Retry-After": "7"}, b"") if len(asked) in (3, 4) else FOLLOWED["OData 3"](query)

    assert values(serve, respond) == list(range(COUNT))
    assert (asked, waits) == ([None, "10", "20", "20", "20"], [7, 7])


def test_a_server_may_cap_the_limit_that_is_asked_for(serve):
    assert values(serve, api("offset", lambda r, *_: r, count=2500, size=1000), "/?limit=9999") == list(range(2500))


def test_a_refused_token_names_the_setting(serve):
    with pytest.raises(SiftcastError, match=r"400.*source\.next_param"):
        values(serve, lambda query: (400, {}, b"") if query else FOLLOWED["Google"](query))


def test_an_empty_page_that_says_there_is_more_is_not_the_end(serve):
    with pytest.raises(UsageError, match="'has_more' says"):
        values(serve, answer({"data": [], "has_more": 1}))
