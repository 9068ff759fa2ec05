"""Apply results to a pull's rows, and keep the findings and the rows that were set aside."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from siftcast.core.arrays import Mask
from siftcast.core.data.intake.findings import Finding, Memory
from siftcast.core.data.intake.pull import no_cells
from siftcast.core.limits import MAX_LISTED_ROWS
from siftcast.quality.suite import Result, Suite, Suites
from siftcast.quality.tally import Tally, bad_share


@dataclass
class Review:
    """The account of one pull."""

    memory: Memory | None
    newest: pd.Timestamp | None = None  # the last time with a target in the pull
    findings: dict[str, Finding] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)  # each check's bad rows
    set_aside_count: int = 0
    _listed: list[pd.DataFrame] = field(default_factory=list)
    _tallies: list[Tally] = field(default_factory=list)
    _suites: Suites = field(default_factory=Suites)

    def judge(self, suite: Suite) -> None:
        """Record checks of the pull as a whole."""
        for result in self._suites.run(suite):
            self._record(result, passed=result.passed, count=0, message=result.check.reason)

    def sift(
        self, rows: pd.DataFrame, suite: Suite, due: Mask | None = None, cells: pd.DataFrame | None = None
    ) -> Mask:
        """Record checks of ``rows``, and return those to keep.

        Only rows that are ``due`` count towards a rejection. ``cells`` holds the text of unreadable cells.
        """
        keep = np.ones(len(rows), bool)
        tally = Tally.of(rows, keep.copy() if due is None else due, self.memory, self.newest)
        self._tallies.append(tally)
        for result in self._suites.run(suite):
            check = result.check
            if result.rows is None:
                self._record(result, passed=result.passed, count=0, message=check.reason)
                continue
            faulty = result.rows[keep[result.rows]]  # a row is set aside for its first fault only
            self.counts[check.name] = len(faulty)
            listed = _as_received(rows.iloc[faulty[-MAX_LISTED_ROWS:]], no_cells() if cells is None else cells)
            news = len(faulty) > 0 if check.action == "reject" else tally.is_news(check.name, faulty)
            self._record(result, not news, len(faulty), _message(result, listed, len(faulty)))
            if check.action == "set_aside":
                keep[faulty] = False
                tally.set_aside(check.name, faulty)
                self.set_aside_count += len(faulty)
                self._listed.append(listed.assign(reason=check.reason))
        return keep

    def bad_share(self, changed: int) -> float:
        return bad_share(self._tallies, changed, first_run=self.memory is None)

    @property
    def worst(self) -> str:
        """What most of the rows that were set aside have wrong."""
        faults = [finding for finding in self.findings.values() if finding.action == "set_aside"]
        return max(faults, key=lambda finding: (not finding.passed, finding.count)).message if faults else ""

    @property
    def rejection(self) -> str | None:
        failed = (finding for finding in self.findings.values() if finding.action == "reject" and not finding.passed)
        return next((finding.message for finding in failed), None)

    @property
    def set_aside(self) -> pd.DataFrame:
        nothing = pd.DataFrame(columns=["series", "time", "value", "moment", "reason"], dtype="str")
        return pd.concat(self._listed, ignore_index=True).tail(MAX_LISTED_ROWS) if self._listed else nothing

    def _record(self, result: Result, passed: bool, count: int, message: str) -> None:
        check = result.check
        # Where a failure names no rows, none can be set aside, so the pull cannot be trusted.
        action = "reject" if check.action == "set_aside" and not result.passed and result.rows is None else check.action
        if check.name not in self.findings or (self.findings[check.name].passed and not passed):
            self.findings[check.name] = Finding(
                check=check.name,
                action=action,
                passed=passed,
                count=count,
                message="" if passed and not count else _as_sentence(message),
                alert=check.alert and not passed,
            )


def _as_sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "."


def _message(result: Result, listed: pd.DataFrame, count: int) -> str:
    if not count:
        return ""
    example = listed.iloc[-1].fillna("")
    where = f"'{example['series'][:60]}' at {example['time'][:60] or 'no time'}: {example['value'][:60] or 'empty'}"
    rows = f"1 row ({where})" if count == 1 else f"{count:,} rows (such as {where})"
    return f"{rows}{' set aside' if result.check.action == 'set_aside' else ''}: {result.check.reason}"


def _as_received(rows: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Rows as text, with each unreadable cell in the source's own words."""
    written = np.datetime_as_string(rows["time"].to_numpy(), "s")
    table = pd.DataFrame(
        {
            "series": rows["series"].astype("str"),
            "time": pd.Series(written, rows.index, "str").str.removesuffix("T00:00:00").where(rows["time"].notna()),
            "value": rows["value"].astype("str").str.removesuffix(".0"),
        }
    )
    for name in ("series", "time", "value"):
        text = cells[cells["column"] == name].set_index("row")["text"]
        table[name] = text.reindex(rows.index).fillna(table[name])
    return table.assign(moment=rows["time"])
