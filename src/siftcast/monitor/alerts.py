"""Alerts through Apprise: one message when a job's state changes, and one when it recovers.

An alert URL is a secret. Logs and tables know a destination only by its place in the job's list.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from siftcast.core.errors import SiftcastError, UsageError
from siftcast.core.spec.job import Job
from siftcast.monitor.status import ALERTS_MEMO, Problem, Status, job_status
from siftcast.monitor.wording import names
from siftcast.store.database import home, reading, writing
from siftcast.store.jobs import find_job, recall, remember
from siftcast.store.locks import job_lock
from siftcast.store.reports import Engine, Record

if TYPE_CHECKING:
    from apprise import Apprise

_log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 20

# For each kind of problem that is worth a message: its words in a title, and the sentence for its end.
_WORDS = {
    "failed": ("cycle failed", "Cycles no longer fail."),
    "overdue": ("overdue", "Cycles are running again."),
    "rejected": ("data rejected", "The data is no longer rejected."),
    "drift": ("drift", "Drift is no longer flagged."),
    "data": ("data needs a look", "The check '{check}' passes again."),
    "search_failed": ("search failed", "Searches work again."),
}


@dataclass(frozen=True)
class Message:
    title: str
    lines: Sequence[str]
    level: str  # as Apprise names them: info, success, warning or failure


@dataclass(frozen=True)
class Delivery:
    """What one destination has been told."""

    open: Sequence[Sequence[str]] = ()  # each problem's kind and check
    promotion: int = 0  # the run of the last one
    fault: str = ""  # why the last message did not reach it


def check_urls(job: Job) -> None:
    """Refuse a URL that could never take an alert."""
    for place in range(len(job.alerts)):
        _destination(job, place)


def send_alerts(engine: Engine, job: Job) -> None:
    """Tell each of the job's destinations what has changed since it last heard. This never raises."""
    with _never_failing(job):
        if job.alerts or _recall(engine, job):  # a destination that was taken away leaves a record to clear
            # A cycle and the watch for staleness may get here together. No job has a space in its name.
            with job_lock(engine, f"{job.name} alerts", _log.debug):
                _catch_up(engine, job)


def send_fault(job: Job, message: str) -> None:
    """Tell of a failure that the database could not record, once for each outage. This never raises."""
    marker = _outage_marker(job)
    with _never_failing(job):
        if not job.alerts or marker.exists():
            return
        alert = Message(f"{job.name}: {_WORDS['failed'][0]}", [message], "failure")
        faults = [_deliver(job, place, alert) for place in range(len(job.alerts))]
        if not all(faults):
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def _catch_up(engine: Engine, job: Job) -> None:
    status, stored = job_status(engine, job.name), _recall(engine, job)
    newcomer = Delivery(promotion=status.last.run_id - 1 if status.last else 0)  # older promotions are no news
    before = _after_outage(job, status, (stored + [newcomer] * len(job.alerts))[: len(job.alerts)])
    after = [_told(status, told) for told in before]
    # Recorded first, so that a database that cannot be written to does not repeat a message every minute.
    if after != stored:
        _record(engine, status, after)
    faults = [_deliver(job, place, _compose(status, told)) for place, told in enumerate(before)]
    if any(faults):
        outcomes = zip(before, after, faults, strict=True)
        _record(engine, status, [replace(old, fault=fault) if fault else new for old, new, fault in outcomes])


def _compose(status: Status, told: Delivery) -> Message | None:
    """The one message that brings a destination up to date, if it is behind."""
    known, current = [list(key) for key in told.open], _alerting(status)
    new = [problem for key, problem in current if key not in known]
    lasting = [problem for key, problem in current if key in known]
    ended = [key for key in known if key not in [key for key, _ in current]]
    promotion = _promotion(status, told)
    if not (new or ended or promotion):
        return None
    topics = [*dict.fromkeys(_WORDS[problem.kind][0] for problem in new), *(["new recipe"] if promotion else [])]
    if ended and not new:
        topics.insert(0, "partly recovered" if lasting else "recovered")
    lines = [
        *(problem.message for problem in new),
        *([_describe(promotion)] if promotion else []),
        *(_WORDS[kind][1].format(check=check) for kind, check in ended if not _replaced(kind, new)),
        *(f"Still open: {problem.message}" for problem in lasting),
        status.headline,
    ]
    level = {"bad": "failure", "warn": "warning"}[new[0].tone] if new else "success" if ended else "info"
    return Message(f"{status.job.name}: {', '.join(topics)}", lines, level)


def _replaced(kind: str, new: Sequence[Problem]) -> bool:
    """Whether a problem has only given way to a failure, which says nothing about its end."""
    return kind == "rejected" and any(problem.kind == "failed" for problem in new)


def _alerting(status: Status) -> list[tuple[list[str], Problem]]:
    return [([problem.kind, problem.check], problem) for problem in status.problems if problem.kind in _WORDS]


def _promotion(status: Status, told: Delivery) -> Record | None:
    """The newest search, if it replaced a recipe and the destination has not heard."""
    search = status.search
    return search if search and search.promoted and search.incumbent_id and search.run_id > told.promotion else None


def _describe(search: Record) -> str:
    changes = (("Added", search.added), ("Dropped", search.dropped))
    variables = "".join(f" {verb}: {names(changed)}." for verb, changed in changes if changed)
    return f"{search.decision} The model is now {search.model}.{variables}"


def _told(status: Status, told: Delivery) -> Delivery:
    promotion = _promotion(status, told)
    return Delivery([key for key, _ in _alerting(status)], promotion.run_id if promotion else told.promotion)


def _outage_marker(job: Job) -> Path:
    return home() / "outages" / job.name


def _after_outage(job: Job, status: Status, deliveries: list[Delivery]) -> list[Delivery]:
    """Once a cycle has reached the database again, take the failure that ``send_fault`` told of as an open problem."""
    marker, ended = _outage_marker(job), status.last.finished_at if status.last else None
    if not (ended and marker.exists() and ended.timestamp() > marker.stat().st_mtime):
        return deliveries
    marker.unlink()
    failed = ["failed", ""]
    return [told if failed in told.open else replace(told, open=[*told.open, failed]) for told in deliveries]


def _recall(engine: Engine, job: Job) -> list[Delivery]:
    with reading(engine) as connection:
        return [Delivery(**one) for one in recall(connection, find_job(connection, job.name).job_id, ALERTS_MEMO) or []]


def _record(engine: Engine, status: Status, deliveries: Sequence[Delivery]) -> None:
    with writing(engine) as connection:
        remember(connection, status.job.job_id, ALERTS_MEMO, [asdict(delivery) for delivery in deliveries])


def _deliver(job: Job, place: int, message: Message | None) -> str:
    """Send a message, and say what went wrong if anything did. With no message this still checks the URL."""
    try:
        destination = _destination(job, place)
    except UsageError as error:
        fault = str(error)
    else:
        if message is None or destination.notify(
            "\n".join(message.lines), message.title, message.level, body_format="text", timeout=_TIMEOUT_SECONDS
        ):
            return ""
        fault = f"Alert URL {place + 1} of {job.name} did not take the last message, which will be sent again."
    _log.warning(fault)
    return fault


def _destination(job: Job, place: int) -> Apprise:
    from apprise import Apprise

    logging.getLogger("apprise").disabled = True  # its warnings quote URLs and servers' replies
    destination = Apprise()
    if not destination.add([job.alerts[place].get_secret_value()]):
        raise UsageError(
            f"Alert URL {place + 1} of {job.name} is not an Apprise URL. Write a webhook as jsons://HOST/PATH, "
            "Slack as its https://hooks.slack.com/... address, and email as mailtos://USER:PASSWORD@DOMAIN."
        )
    return destination


@contextmanager
def _never_failing(job: Job) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Only our own messages are known to hold no secret.
        cause = error if isinstance(error, SiftcastError) else type(error).__name__
        _log.warning("The alerts of %s were not sent: %s", job.name, cause)
