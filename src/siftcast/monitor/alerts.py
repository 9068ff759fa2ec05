"""Alerts through Apprise: one message when a job's state changes, and one when it recovers.

An alert URL is a secret. Logs and tables know a destination only by its place in the job's list.
"""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from siftcast.core.errors import SiftcastError, UsageError
from siftcast.core.spec.job import Job
from siftcast.monitor.status import ALERTS_MEMO, Problem, Status, job_status, tell_anomalies
from siftcast.monitor.wording import names
from siftcast.store.database import home, reading, writing
from siftcast.store.jobs import find_job, recall, remember
from siftcast.store.locks import job_lock
from siftcast.store.reports import Engine, Record

if TYPE_CHECKING:
    from apprise import Apprise, NotifyBase

_log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 20

# For each kind of problem that is worth a message: its words in a title, and the sentence for its end.
_WORDS = {
    "failed": ("cycle failed", "Cycles no longer fail."),
    "overdue": ("overdue", "Cycles are running again."),
    "expired": ("forecasts expired", "The forecasts reach into the future again."),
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

    open: Sequence[Sequence[str]] = field(default_factory=list)  # each problem's kind and check
    promotion: int = 0  # the run of the last one
    fault: str = ""  # why the last message did not reach it
    anomalies: int = 0  # the last run whose anomalies it has heard of
    unsent: dict[str, Any] | None = None  # a Message that reached only some of its recipients
    reached: Sequence[str] = field(default_factory=list)  # their digests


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
    marker = outage_marker(job.name)
    with _never_failing(job):
        if not job.alerts or marker.exists():
            return
        alert = Message(f"{job.name}: {_WORDS['failed'][0]}", [message], "failure")
        attempts = [_deliver(job, place, alert) for place in range(len(job.alerts))]
        if any(reached or not fault for fault, reached in attempts):
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def _catch_up(engine: Engine, job: Job) -> None:
    status, stored = job_status(engine, job.name), _recall(engine, job)
    previous = status.last.run_id - 1 if status.last else 0  # what came before the last run is no news to a newcomer
    newcomer = Delivery(promotion=previous, anomalies=previous)
    before = _after_outage(job, status, (stored + [newcomer] * len(job.alerts))[: len(job.alerts)])
    messages = [_compose(status, told, _anomalies(engine, status, told)) for told in before]
    after = [_told(status, told) for told in before]
    # Recorded first, so that a database that cannot be written to does not repeat a message every minute.
    if after != stored:
        _record(engine, status, after)
    outcomes = [_send(job, place, *each) for place, each in enumerate(zip(messages, before, after, strict=True))]
    if outcomes != after:
        _record(engine, status, outcomes)


def _send(job: Job, place: int, message: Message | None, before: Delivery, after: Delivery) -> Delivery:
    """Send news, or else the last message to the recipients that missed it. Returns what the destination then knows."""
    retry = None if message or not before.unsent else Message(**before.unsent)
    fault, reached = _deliver(job, place, message or retry, before.reached if retry else ())
    if not fault:
        return replace(after, fault="", unsent=None, reached=[])
    if reached and (sent := message or retry):
        return replace(after, fault=fault, unsent=asdict(sent), reached=reached)
    return replace(before, fault=fault)


def _anomalies(engine: Engine, status: Status, told: Delivery) -> str:
    """Those of a cycle under way wait for its one message."""
    with reading(engine) as connection:
        return tell_anomalies(connection, status.job, told.anomalies + 1, status.last.run_id if status.last else 0)


def _compose(status: Status, told: Delivery, anomalies: str) -> Message | None:
    """The one message that brings a destination up to date, if it is behind."""
    known, current = [list(key) for key in told.open], _alerting(status)
    new = [problem for key, problem in current if key not in known]
    lasting = [problem for key, problem in current if key in known]
    ended = [key for key in known if key not in [key for key, _ in current]]
    promotion = _promotion(status, told)
    if not (new or ended or promotion or anomalies):
        return None
    topics = [*dict.fromkeys(_WORDS[problem.kind][0] for problem in new)]
    topics += ["anomaly"] * bool(anomalies) + ["new recipe"] * bool(promotion)
    if ended and not new:
        topics.insert(0, "partly recovered" if lasting else "recovered")
    lines = [
        *(f"{problem.message} {problem.action}" for problem in new),
        *([anomalies] if anomalies else []),
        *([_describe(promotion)] if promotion else []),
        *(_WORDS[kind][1].format(check=check) for kind, check in ended if not _replaced(kind, new)),
        *(f"Still open: {problem.message}" for problem in lasting),
        status.headline,
    ]
    grave = any(problem.tone == "bad" for problem in new)
    level = "failure" if grave else "warning" if new or anomalies else "success" if ended else "info"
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
    return replace(
        told,
        open=[key for key, _ in _alerting(status)],
        promotion=promotion.run_id if promotion else told.promotion,
        anomalies=status.last.run_id if status.last else 0,
    )


def outage_marker(job_name: str) -> Path:
    return home() / "outages" / job_name


def _after_outage(job: Job, status: Status, deliveries: list[Delivery]) -> list[Delivery]:
    """Once a cycle has reached the database again, take the failure that ``send_fault`` told of as an open problem."""
    marker, ended = outage_marker(job.name), status.last.finished_at if status.last else None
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


def _deliver(job: Job, place: int, message: Message | None, skipped: Sequence[str] = ()) -> tuple[str, list[str]]:
    """Send a message. Returns what went wrong if anything did, and the digests of the recipients that now have it.

    With no message this still checks the URL.
    """
    reached = list(skipped)
    try:
        destination = _destination(job, place)
    except UsageError as error:
        fault = str(error)
    else:
        for service in destination:
            _track_recipients(service, skipped, reached)
        if message is None or destination.notify(
            "\n".join(message.lines), message.title, message.level, body_format="text", timeout=_TIMEOUT_SECONDS
        ):
            return "", reached
        missed = "did not reach all its recipients with" if reached else "did not take"
        fault = f"Alert URL {place + 1} of {job.name} {missed} the last message, which will be sent again."
    _log.warning(fault)
    return fault, reached


def _track_recipients(service: NotifyBase, skipped: Sequence[str], reached: list[str]) -> None:
    """A service with several recipients asks these two methods about each. Apprise's own forget between calls."""

    def digest(recipient: object) -> str:
        return hashlib.sha256(f"{service.url()} {recipient!r}".encode()).hexdigest()[:16]  # type: ignore[no-untyped-call]

    service.is_delivered = lambda key, per_message=False: digest(key) in skipped  # type: ignore[method-assign]
    service.mark_delivered = lambda key, per_message=False: reached.append(digest(key))  # type: ignore[method-assign]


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
