"""A job's stored moments as the times that pages and messages show."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from siftcast.store.moments import to_datetime
from siftcast.store.reports import Record


@dataclass(frozen=True)
class TimeFormat:
    zone: str | None  # in which moments are shown; None if they are wall-clock times
    zone_name: str = ""  # what to tell the reader; empty if nobody has said
    dates_only: bool = False

    @classmethod
    def of_data(cls, job: Record) -> Self:
        """For the times of observations and forecasts."""
        dates_only = bool(job.calendar and job.calendar["unit"] != "minute" and not job.calendar["second"])
        return cls(job.zone, job.zone or job.timezone or "", dates_only)

    @classmethod
    def of_runs(cls, job: Record) -> Self:
        """For ``as_of``."""
        return cls(job.timezone or "UTC", job.timezone or "UTC")

    def __call__(self, moment: int) -> datetime:
        """Charts show the job's wall clock, whatever the zone of the reader's browser."""
        return to_datetime(moment, self.zone).replace(tzinfo=None)

    def text(self, moment: int) -> str:
        """The zone's abbreviation tells the two halves of a repeated hour apart."""
        time = to_datetime(moment, self.zone)
        return time.date().isoformat() if self.dates_only else f"{time.isoformat(' ')[:16]} {time:%Z}".rstrip()

    @property
    def axis_title(self) -> str:
        return f"Time in {self.zone_name}" if self.zone_name and not self.dates_only else ""
