import gzip
import io
import json
import logging
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pandas as pd
import pytest

from siftcast.core.errors import DataRejected, PassingFault, SiftcastError, UsageError
from siftcast.sources import http
from siftcast.sources.pull import pull
from tests.sources.helpers import NOW, job, rows

CSV = b"date,y\n2024-01-01,1\n2024-01-02,2\n"
ROWS = [("y", "2024-01-01", 1), ("y", "2024-01-02", 2)]
PARQUET = pd.read_csv(io.BytesIO(CSV)).to_parquet()
KEY = {"X-Api-Key": "hunter2"}


def page(day, **more):
    body = json.dumps({"results": [{"date": f"2024-01-0{day}", "y": day}], **more}).encode()
    return 200, {"Content-Type": "application/json", "ETag": '"1"'}, body


@pytest.mark.parametrize(
    ("path", "headers", "body"),
    [
        ("/export", {}, CSV),
        ("/a.csv.gz", {}, gzip.compress(CSV)),
        ("/a.csv.gz", {"Content-Encoding": "gzip"}, gzip.compress(CSV)),
        ("/a.csv.gz", {"Content-Encoding": "gzip"}, gzip.compress(gzip.compress(CSV))),
        ("/get", {"Content-Disposition": 'attachment; filename="a.csv.gz"'}, gzip.compress(CSV)),
        ("/get", {"Content-Disposition": "attachment; filename*=UTF-8''%C3%A4.parquet"}, PARQUET),
        ("/get", {"Content-Type": "text/csv; charset=binary"}, CSV),
        ("/a.jsonl", {"Content-Type": "text/plain"}, b'{"date":"2024-01-01","y":1}\n{"date":"2024-01-02","y":2}\n'),
    ],
)
def test_formats(serve, path, headers, body):
    assert rows(pull(job({"url": serve({path: (200, headers, body)}).url + path}), None, NOW)) == ROWS


def test_a_conditional_request_never_hides_rows_that_as_of_hid(serve):
    feed = job({"url": serve({"/": (200, {"ETag": '"1"'}, CSV)}).url})
    later = pull(feed, pull(feed, None, datetime(2024, 1, 1)).cursor, NOW)
    assert rows(later) == ROWS
    same = pull(feed, later.cursor, NOW)
    assert same.unchanged
    assert pull(feed, same.cursor, NOW).unchanged


def test_pages_are_followed_every_time_and_credentials_stay_with_their_origin(serve, caplog):
    caplog.set_level(logging.DEBUG)
    other = serve({"/3": (302, {"Location": "/4"}, b""), "/4": page(3, next=None)})
    home = serve({"/1": page(1, links={"next": {"href": "/2"}}), "/2": page(2)})
    home.pages["/2"][1]["Link"] = f'<{other.url}/3>; rel="next"'
    feed = job({"url": home.url.replace("//", "//me:hunter2@") + "/1?token=hunter2", "headers": KEY})
    first = pull(feed, None, NOW)
    assert [value for *_, value in rows(first)] == [1, 2, 3]
    assert rows(pull(feed, first.cursor, NOW)) == rows(first)
    assert all(seen["X-Api-Key"] == "hunter2" and seen["Authorization"] for seen in home.requests)
    assert not any(seen["X-Api-Key"] or seen["Authorization"] for seen in other.requests)
    assert "hunter2" not in caplog.text + json.dumps(first.cursor)


def test_a_redirect_to_another_origin_drops_the_headers(serve):
    other = serve({"/": (200, {}, CSV)})
    assert (
        rows(pull(job({"url": serve({"/": (307, {"Location": other.url}, b"")}).url, "headers": KEY}), None, NOW))
        == ROWS
    )
    assert "X-Api-Key" not in other.requests[0]


@pytest.mark.parametrize(
    ("answer", "kind", "message"),
    [
        ((429, {}, b""), PassingFault, "429"),
        *(((status, {}, b""), PassingFault, str(status)) for status in (202, 522, 524)),
        ((503, {}, b""), PassingFault, "503"),
        ((200, {"Content-Length": "999"}, CSV), PassingFault, "connection"),
        (None, PassingFault, "in time"),
        ((401, {}, b"hunter2 is wrong"), SiftcastError, "credentials"),
        ((404, {}, b""), SiftcastError, "source.url"),
        ((302, {"Location": "/"}, b""), SiftcastError, "redirects"),
        ((200, {}, b"<!DOCTYPE html><p>Log in"), UsageError, "web page"),
        (page(1, next="cursor123"), UsageError, "source.next"),
        (page(1, next="/?token=hunter2"), DataRejected, "circle"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(CSV * 999)), DataRejected, "limit"),
    ],
)
def test_faults_say_whether_to_retry_and_hold_no_token(serve, monkeypatch, answer, kind, message):
    monkeypatch.setattr(http, "MAX_BYTES", 10_000)
    feed = job({"url": serve({"/": answer}).url + "/?token=hunter2", "headers": KEY, "timeout": 30 if answer else 0.3})
    with pytest.raises(SiftcastError, match=message) as caught:
        pull(feed, None, NOW)
    assert caught.type is kind
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_retry_after_in_seconds_or_as_a_date(serve):
    for header in ("120", format_datetime(datetime.now(UTC) + timedelta(seconds=120), usegmt=True)):
        with pytest.raises(PassingFault) as caught:
            pull(job({"url": serve({"/": (429, {"Retry-After": header}, b"")}).url}), None, NOW)
        assert 60 < caught.value.retry_after <= 120


@pytest.mark.parametrize("charset", ["windows-1251", "koi8-r", "UTF-8", "utf-16le"])
def test_text_is_read_in_the_charset_of_its_header(serve, charset):
    body = "store,date,y\nЮя,2024-01-01,1\n".encode(charset)
    url = serve({"/": (200, {"Content-Type": f'text/csv; charset="{charset}"'}, body)}).url
    assert rows(pull(job({"url": url}, columns={"id": "store"}), None, NOW)) == [("Юя", "2024-01-01", 1)]
