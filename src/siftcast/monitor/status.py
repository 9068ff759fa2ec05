"""Whether each job's forecasts can be used. The command, the pages, the metrics and the alerts all ask here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from siftcast.core.spec.schedule import next_due
from siftcast.monitor.wording import counted, moment, sentence, span
from siftcast.store import reports, reports_accuracy, reports_series
from siftcast.store.database import reading
from siftcast.store.jobs import find_job, recall
from siftcast.store.locks import is_locked
from siftcast.store.moments import label, to_datetime
from siftcast.store.reports import Connection, Engine, Record

ALERTS_MEMO = "alerts"
GRAVE = ("failed", "overdue", "rejected")  # while one of these lasts, the forecasts are not being renewed
KINDS = (*GRAVE, "drift", "data", "search_failed", "series_failed", "alerts_failed")

_LEAST_GRACE, _MOST_GRACE = timedelta(minutes=1), timedelta(minutes=30)
_LONGEST_CYCLE = timedelta(hours=1)


@dataclass(frozen=True)
class Problem:
    kind: str  # one of KINDS
    message: str
    check: str = ""  # which one, when the kind is "data"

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
    success: Record | None  # the newest that published or found no new data
    published: Record | None
    search: Record | None
    accuracy: Record | None
    series: dict[str, int]  # how many are in each state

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
        if self.tone == "bad":
            return f"The forecasts are not being renewed; those as of {self.when(self.published.as_of)} still stand."
        return "The forecasts need a look." if self.problems else "The forecasts can be used."

    @property
    def remarks(self) -> list[str]:
        return [*(problem.message for problem in self.problems), *self.warnings]

    def has(self, kind: str) -> bool:
        return any(problem.kind == kind for problem in self.problems)

    def when(self, as_of: int) -> str:
        """A run's time, for reading."""
        return moment(to_datetime(as_of, self.job.timezone))

    def as_json(self) -> dict[str, Any]:
        last, published, accuracy = self.last, self.published, self.accuracy
        return {
            "job": self.job.name,
            "state": self.state,
            "problems": [{"kind": problem.kind, "message": problem.message} for problem in self.problems],
            "warnings": list(self.warnings),
            "running": self.running,
            "next_due": _instant(self.due),
            "last_success": _instant(self.success.finished_at if self.success else None),
            "last_run": self._run(last, "status", "new_rows", "rejected_rows", "search_reason"),
            "published": self._run(published, "model"),
            "pinned_run_id": self.job.pinned_run_id,
            "series": self.series,
            "accuracy": _pick(accuracy, "mase", "naive_mase", "promised_mase", "coverage") if accuracy else None,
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
        *_outcome(last),
        *_lateness(job, due, now, now - started if running else None),
        *_drift(connection, published),
        *_data(unmet),
        *_lesser(search, series, recall(connection, job.job_id, ALERTS_MEMO) or []),
    )
    return Status(
        job=job,
        now=now,
        problems=tuple(sorted(problems, key=lambda problem: KINDS.index(problem.kind))),
        warnings=() if refused else tuple(sentence(row.message) for row in unmet if not row.alert),
        running=running,
        due=due,
        last=last,
        success=_first(reports.runs(connection, job.job_id, 1, "published", "no_new_data")),
        published=published,
        search=search,
        accuracy=reports_accuracy.recent(connection, job.job_id),
        series=series,
    )


def _died(engine: Engine, job: Record, run: Record) -> bool:
    if is_locked(engine, job.name):
        return False
    with reading(engine) as connection:  # it may have ended well since our view of the database was taken
        current = reports.find_run(connection, job.job_id, run.run_id)
    return current is not None and current.status == "running"


def _outcome(last: Record | None) -> Iterator[Problem]:
    if last and last.status == "running":
        yield Problem("failed", f"Run {last.run_id} stopped before its end: its process was killed or crashed.")
    elif last and last.status == "failed":
        yield Problem("failed", f"Run {last.run_id} failed. {sentence(last.error)}")
    elif last and last.status == "rejected":
        yield Problem("rejected", f"Run {last.run_id} rejected its data. {sentence(last.error)}")


def _lateness(job: Record, due: datetime | None, now: datetime, running_for: timedelta | None) -> Iterator[Problem]:
    if due is None:
        return
    between = next_due(job.schedule, job.timezone, due) - due
    if now <= due + min(max(between / 10, _LEAST_GRACE), _MOST_GRACE):
        return
    if running_for is None:
        yield Problem("overdue", f"The cycle due {span(now - due)} ago has not started. Is the scheduler running?")
    elif running_for > _LONGEST_CYCLE:
        yield Problem("overdue", f"A cycle has been running for {span(running_for)} and holds up the next.")


def _drift(connection: Connection, published: Record | None) -> Iterator[Problem]:
    if published and published.drift:
        fired = [row.message for row in reports.signals(connection, published.job_id, published.run_id) if row.flagged]
        found = "found a better recipe" if published.promoted else "the recipe stays as it was"
        sequel = [f"A search followed, and {found}."] if published.decision else []
        yield Problem("drift", " ".join(["Drift.", *fired[:1], *sequel]))


def _data(unmet: Sequence[Record]) -> Iterator[Problem]:
    for check, message in {row.name: row.message for row in unmet if row.alert}.items():
        yield Problem("data", sentence(message), check)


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
