"""Whether each job's forecasts can be used. The command, the pages, the metrics and the alerts all ask here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from siftcast.core.spec.schedule import next_due
from siftcast.monitor.clock import TimeFormat
from siftcast.monitor.wording import counted, moment, number, sentence, span
from siftcast.store import reports, reports_accuracy, reports_anomalies, reports_series
from siftcast.store.database import reading
from siftcast.store.jobs import find_job, recall
from siftcast.store.locks import is_locked
from siftcast.store.moments import label, to_datetime
from siftcast.store.reports import Connection, Engine, Record
from siftcast.store.reports_storage import Storage, storage

ALERTS_MEMO = "alerts"
GRAVE = ("failed", "overdue", "expired", "rejected")  # while one of these lasts, the forecasts are not being renewed
KINDS = (*GRAVE, "drift", "data", "search_failed", "series_failed", "alerts_failed")

_LEAST_GRACE, _MOST_GRACE = timedelta(minutes=1), timedelta(minutes=30)
_LONGEST_CYCLE = timedelta(hours=1)
_WESTERNMOST = timedelta(hours=12)  # how far a clock of unknown zone can be behind UTC
_NAMED_ANOMALIES, _SUCCESSES = 3, 10

_ACTIONS = {
    "failed": "Mend the cause, then run the job or wait for its next cycle.",
    "overdue": "Start `siftcast serve`, or whatever runs the job; cancel a cycle that hangs.",
    "expired": "Find out why the source has no newer data. If it is not meant to, set `checks: {freshness: ignore}`.",
    "rejected": "Look at the rows that were set aside, and mend the source or the check.",
    "drift": "Watch the next cycles. If a new recipe does worse, go back with `siftcast pin`.",
    "data": "Check the feed.",
    "search_failed": "Mend the cause, then run the job with `--search`.",
    "series_failed": "The list of series says why for each.",
    "alerts_failed": "Check that URL and its recipients.",
}


@dataclass(frozen=True)
class Problem:
    kind: str  # one of KINDS
    message: str
    check: str = ""  # which one, when the kind is "data"
    since: datetime | None = None

    @property
    def action(self) -> str:
        return _ACTIONS[self.kind]

    @property
    def tone(self) -> str:
        return "bad" if self.kind in GRAVE else "warn"


@dataclass(frozen=True)
class Status:
    """A job as it stands at ``now``."""

    job: Record
    now: datetime
    problems: tuple[Problem, ...]  # the gravest first
    warnings: tuple[str, ...]  # what lesser data checks found
    running: bool
    due: datetime | None
    last: Record | None  # the newest run that is over
    successes: Sequence[Record]  # the newest few that published or found no new data
    published: Record | None
    search: Record | None
    accuracy: Record | None
    series: dict[str, int]  # how many are in each state
    anomalies: int  # how many the published run found

    @property
    def success(self) -> Record | None:
        return _first(self.successes)

    @property
    def usable(self) -> bool:
        return self.published is not None and not self.has("expired")

    @property
    def state(self) -> str:
        return self.problems[0].kind if self.problems else "ok" if self.published else "waiting"

    @property
    def tone(self) -> str:
        return self.problems[0].tone if self.problems else "good" if self.published else "idle"

    @property
    def headline(self) -> str:
        if not self.published:
            return "There are no forecasts yet."
        if not self.usable:
            return "Do not use the forecasts: they have expired."
        if self.tone == "bad":
            made, last = self.when(self.published.as_of), TimeFormat.of_data(self.job).text(self.published.last_moment)
            return f"The forecasts as of {made} still stand and can be used up to {last}, but are not being renewed."
        return "The forecasts can be used, but need a look." if self.problems else "The forecasts can be used."

    def has(self, kind: str) -> bool:
        return any(problem.kind == kind for problem in self.problems)

    def when(self, as_of: int) -> str:
        """A run's time, for reading."""
        return moment(to_datetime(as_of, self.job.timezone or "UTC"))

    def local(self, time: datetime) -> str:
        """An instant on the job's clock, for reading."""
        return moment(time.astimezone(ZoneInfo(self.job.timezone or "UTC")))

    def as_json(self) -> dict[str, Any]:
        last, published, accuracy = self.last, self.published, self.accuracy
        return {
            "job": self.job.name,
            "state": self.state,
            "usable": self.usable,
            "problems": [
                {"kind": one.kind, "message": one.message, "since": _instant(one.since), "action": one.action}
                for one in self.problems
            ],
            "warnings": list(self.warnings),
            "running": self.running,
            "next_due": _instant(self.due),
            "last_success": _instant(self.success.finished_at if self.success else None),
            "last_run": self._run(last, "status", "new_rows", "rejected_rows", "search_reason"),
            "published": self._run(published, "model"),
            "pinned_run_id": self.job.pinned_run_id,
            "series": self.series,
            "anomalies": self.anomalies,
            "accuracy": _pick(accuracy, "mase", "naive_mase", "promised_mase", "coverage", "mae", "wape")
            if accuracy
            else None,
        }

    def _run(self, run: Record | None, *names: str) -> dict[str, Any] | None:
        if run is None:
            return None
        return {"run_id": run.run_id, "as_of": label(run.as_of, self.job.timezone), **_pick(run, *names)}


def job_status(engine: Engine, name: str, now: datetime | None = None) -> Status:
    with reading(engine) as connection:
        return judge(connection, find_job(connection, name), now)


def all_statuses(engine: Engine | None, now: datetime | None = None) -> list[Status]:
    """Every job, trouble first. There are none where there is no database yet."""
    if engine is None:
        return []
    with reading(engine) as connection:
        statuses = [judge(connection, job, now) for job in reports.jobs(connection)]
    return sorted(statuses, key=lambda status: (*KINDS, "waiting", "ok").index(status.state))


def database_storage(engine: Engine | None) -> Storage | None:
    if engine is None:
        return None
    with reading(engine) as connection:
        return storage(connection)


def status_document(engine: Engine | None, statuses: Sequence[Status]) -> dict[str, Any]:
    """What `status --json` prints and the API returns."""
    found = database_storage(engine)
    sizes = found and {"bytes": found.size, "bytes_per_cycle": found.per_cycle, "bytes_per_year": found.per_year}
    return {"jobs": [status.as_json() for status in statuses], "database": sizes}


def judge(connection: Connection, job: Record, now: datetime | None = None) -> Status:
    now = now or datetime.now(UTC)
    runs = reports.runs(connection, job.job_id, 2)
    newest = _first(runs)
    running = newest is not None and newest.status == "running" and not _died(connection.engine, job, newest)
    last = _first(runs[1:] if running else runs)
    published = reports.find_run(connection, job.job_id, job.published_run_id)
    search = _first(reports.searches(connection, job.job_id, 1))
    series = reports_series.states(connection, job.job_id)
    # A rejection is told as such.
    unmet = [row for row in reports.findings(connection, job.job_id) if not row.passed and row.action != "reject"]
    refused = last is not None and last.status == "rejected"
    started = newest.started_at if newest else job.created_at
    due = next_due(job.schedule, job.timezone, started) if job.schedule else None
    problems = (
        *_outcome(connection, last),
        *_expiry(job, published, newest, now),
        *_lateness(job, due, now, now - started if running else None),
        *_drift(connection, published),
        *_data(connection, job, unmet),
        *_lesser(search, series, recall(connection, job.job_id, ALERTS_MEMO) or []),
    )
    run_id = published.run_id if published else 0
    remarks = [
        *(sentence(row.message) for row in unmet if not row.alert),
        tell_anomalies(connection, job, run_id, run_id),
    ]
    return Status(
        job=job,
        now=now,
        problems=tuple(sorted(problems, key=lambda problem: KINDS.index(problem.kind))),
        warnings=() if refused else tuple(filter(None, remarks)),
        running=running,
        due=due,
        last=last,
        successes=reports.runs(connection, job.job_id, _SUCCESSES, "published", "no_new_data"),
        published=published,
        search=search,
        accuracy=reports_accuracy.recent(connection, job.job_id),
        series=series,
        anomalies=reports_anomalies.of_runs(connection, job.job_id, run_id, run_id, 0)[0],
    )


def tell_anomalies(connection: Connection, job: Record, first_run_id: int, last_run_id: int) -> str:
    """A sentence on the worst anomalies that some runs found, if any deserves an alert."""
    runs = (connection, job.job_id, first_run_id, last_run_id, _NAMED_ANOMALIES)
    if not reports_anomalies.of_runs(*runs, alerts_only=True)[0]:
        return ""
    count, worst = reports_anomalies.of_runs(*runs)
    named = "; ".join(
        f"{row.name} was {number(row.actual, 4)} on {TimeFormat.of_data(job).text(row.moment)}, "
        f"against a forecast of {number(row.forecast, 4)}"
        for row in worst
    )
    lead = (
        "An actual fell far outside its forecast"
        if count == 1
        else f"{count:,} actuals fell far outside their forecasts"
    )
    return f"{lead}{'. The worst' if count > len(worst) else ''}: {named}."


def _died(engine: Engine, job: Record, run: Record) -> bool:
    if is_locked(engine, job.name):
        return False
    with reading(engine) as connection:  # it may have ended well since our view of the database was taken
        current = reports.find_run(connection, job.job_id, run.run_id)
    return current is not None and current.status == "running"


def _outcome(connection: Connection, last: Record | None) -> Iterator[Problem]:
    if last is None or last.status in ("published", "no_new_data"):
        return
    since = reports.streak_start(connection, last).started_at
    if last.status == "running":
        message = f"Run {last.run_id} stopped before its end: its process was killed or crashed."
        yield Problem("failed", message, since=since)
    else:
        verb = "failed" if last.status == "failed" else "rejected its data"
        yield Problem(last.status, f"Run {last.run_id} {verb}. {sentence(last.error)}", since=since)


def _expiry(job: Record, published: Record | None, newest: Record | None, now: datetime) -> Iterator[Problem]:
    """Forecasts expire once the job's time has passed them: now if it has a schedule, or else its newest ``as_of``."""
    if not (published and newest and job.expires):
        return
    end = to_datetime(published.end_moment, job.zone)
    end = end if end.tzinfo else end.replace(tzinfo=ZoneInfo(job.timezone or "UTC"))
    # Where no zone is known, a period is over only when it is over on every clock.
    slack = timedelta() if job.zone or job.timezone else _WESTERNMOST
    reached = now - slack if job.schedule else min(to_datetime(newest.as_of, "UTC"), newest.started_at - slack)
    if end <= reached:
        last = TimeFormat.of_data(job).text(published.last_moment)
        yield Problem("expired", f"Every published forecast lies in the past: the last is for {last}.", since=end)


def _lateness(job: Record, due: datetime | None, now: datetime, running_for: timedelta | None) -> Iterator[Problem]:
    if due is None:
        return
    between = next_due(job.schedule, job.timezone, due) - due
    if now <= due + min(max(between / 10, _LEAST_GRACE), _MOST_GRACE):
        return
    if running_for is None:
        yield Problem("overdue", f"The cycle due {span(now - due)} ago has not started.", since=due)
    elif running_for > _LONGEST_CYCLE:
        yield Problem("overdue", f"A cycle has been running for {span(running_for)} and holds up the next.", since=due)


def _drift(connection: Connection, published: Record | None) -> Iterator[Problem]:
    if published and published.drift:
        fired = [row.message for row in reports.signals(connection, published.job_id, published.run_id) if row.flagged]
        found = "found a better recipe" if published.promoted else "the recipe stays as it was"
        sequel = [f"A search followed, and {found}."] if published.decision else []
        yield Problem("drift", " ".join(["Drift.", *fired[:1], *sequel]), since=published.finished_at)


def _data(connection: Connection, job: Record, unmet: Sequence[Record]) -> Iterator[Problem]:
    for check, message in {row.name: row.message for row in unmet if row.alert}.items():
        yield Problem("data", sentence(message), check, reports.failing_since(connection, job.job_id, check))


def _lesser(search: Record | None, series: dict[str, int], deliveries: list[dict[str, Any]]) -> Iterator[Problem]:
    if search and search.challenger_id is None:
        yield Problem("search_failed", search.decision)
    if failed := series.get("failed"):
        yield Problem("series_failed", f"{counted(failed, 'series')} could not be forecast.")
    for delivery in deliveries:
        if delivery["fault"]:
            yield Problem("alerts_failed", delivery["fault"])


def _first(rows: Sequence[Record]) -> Record | None:
    return rows[0] if rows else None


def _pick(row: Record, *names: str) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names}


def _instant(time: datetime | None) -> str | None:
    return time.isoformat(timespec="seconds") if time else None
