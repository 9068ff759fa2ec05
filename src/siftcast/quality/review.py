"""Apply checks to a pull's rows, and keep the findings and the rows that were set aside."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from siftcast.core.arrays import Mask
from siftcast.core.data.intake.findings import Finding, Memory
from siftcast.core.data.intake.pull import no_cells
from siftcast.core.limits import MAX_LISTED_ROWS
from siftcast.quality.checks import Check
from siftcast.quality.tally import Tally, bad_share


@dataclass
class Review:
    """What the checks have found in one pull so far."""

    memory: Memory | None
    newest: pd.Timestamp | None = None  # the last time with a target in the pull
    findings: dict[str, Finding] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)  # each check's bad rows
    set_aside_count: int = 0
    _listed: list[pd.DataFrame] = field(default_factory=list)
    _tallies: list[Tally] = field(default_factory=list)

    def judge(self, checks: Iterable[Check]) -> None:
        """Record checks of the pull as a whole."""
        for check in checks:
            # Where a failure names no rows, none can be set aside, so the pull cannot be trusted.
            action = "reject" if check.action == "set_aside" and check.faults else check.action
            self._record(replace(check, action=action), passed=not check.faults, count=0, message=check.reason)

    def sift(
        self, rows: pd.DataFrame, checks: Iterable[Check], due: Mask | None = None, cells: pd.DataFrame | None = None
    ) -> Mask:
        """Record checks of ``rows``, and return those to keep.

        Only rows that are ``due`` count towards a rejection. ``cells`` holds the text of unreadable cells.
        """
        keep = np.ones(len(rows), bool)
        tally = Tally.of(rows, keep.copy() if due is None else due, self.memory, self.newest)
        self._tallies.append(tally)
        for check in checks:
            if not isinstance(check.faults, np.ndarray):
                self.judge([check])
                continue
            faulty = np.flatnonzero(check.faults & keep)  # a row is set aside for its first fault only
            if not len(faulty):
                self._record(check, passed=True, count=0, message="")
                continue
            self.counts[check.name] = len(faulty)
            listed = _as_received(rows.iloc[faulty[-MAX_LISTED_ROWS:]], no_cells() if cells is None else cells)
            news = check.action == "reject" or tally.is_news(check.name, faulty)
            self._record(check, not news, len(faulty), _message(check, listed, len(faulty)))
            if check.action == "set_aside":
                keep[faulty] = False
                tally.set_aside(check.name, faulty if check.is_fault else faulty[:0])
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

    def _record(self, check: Check, passed: bool, count: int, message: str) -> None:
        if check.name not in self.findings or (self.findings[check.name].passed and not passed):
            self.findings[check.name] = Finding(
                check=check.name,
                action=check.action,
                passed=passed,
                count=count,
                message="" if passed and not count else _as_sentence(message),
                alert=check.alert and not passed,
            )


def _as_sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "."


def _message(check: Check, listed: pd.DataFrame, count: int) -> str:
    example = listed.iloc[-1].fillna("")
    where = f"'{example['series'][:60]}' at {example['time'][:60] or 'no time'}: {example['value'][:60] or 'empty'}"
    rows = f"1 row ({where})" if count == 1 else f"{count:,} rows (such as {where})"
    return f"{rows}{' set aside' if check.action == 'set_aside' else ''}: {check.reason}"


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
