"""Whether to search, and whether to promote what the search found. Each answer comes with its reason."""

from dataclasses import dataclass
from typing import Literal

from siftcast.core.data.panel import Panel
from siftcast.core.drift.verdict import Verdict
from siftcast.core.ensemble.recipe import Recipe, Score
from siftcast.core.evaluate.comparison import Comparison
from siftcast.core.record import Record
from siftcast.core.spec.drift import Drift
from siftcast.core.spec.job import Job

SEARCHES_A_CHANGE = 5
_CLEAR_WIN = 1.65  # standard errors: one challenger in twenty gets this far by chance
_UNMISTAKABLE = 2  # times the threshold

Reason = Literal["first_run", "drift", "follow_up", "job_changed", "requested", "age", "always"]


class Change(Record):
    """The latest change that drift revealed."""

    since: int  # its estimated first period
    answered: int  # the newest period at its last search
    flagged: int  # the same, of its last search with drift flagged
    searches: int


class SearchHistory(Record):
    """What the policy remembers of a job."""

    searched: int | None = None  # the newest period at the last search
    history: int = 0  # the periods that this search had to go on
    change: Change | None = None


@dataclass(frozen=True)
class Decision:
    reason: Reason | None  # none: retrain the current recipe
    sentence: str
    since: int | None = None  # the break that the search and the gate should allow for

    @property
    def has_incumbent(self) -> bool:
        """Whether there is an incumbent that still fits the job."""
        return self.reason not in ("first_run", "job_changed")


class Promotion(Record):
    promoted: bool
    sentence: str
    incumbent: Score | None
    challenger: Score | None
    added: tuple[str, ...]  # the challenger's variables against the incumbent's, promoted or not
    dropped: tuple[str, ...]


def should_search(
    job: Job,
    panel: Panel,
    recipe: Recipe | None,
    verdict: Verdict | None,
    search_history: SearchHistory,
    *,
    job_changed: bool = False,
    requested: bool = False,
    pinned: bool = False,
) -> Decision:
    if recipe is None:
        return Decision("first_run", "The job has no recipe yet.")
    if job_changed:
        return Decision("job_changed", "The job's modelling settings changed.", recipe.since)
    if pinned:
        return Decision(None, "The recipe is pinned, so nothing is searched until it is unpinned.")

    now, cooldown = panel.now, job.drift.cooldown_on(panel.calendar)
    for_change = _answer_change(verdict, search_history.change, now, cooldown)
    since = recipe.since if for_change.since is None else for_change.since
    if job.search == "on_drift" and for_change.reason:
        return for_change
    if requested:
        return Decision("requested", "A search was requested.", since)
    if job.search == "always":
        return Decision("always", "The job searches in every cycle.", since)
    if job.search == "never":
        return Decision(None, "The job never searches after its first run.")

    age = 0 if search_history.searched is None else now - search_history.searched
    if age >= job.drift.max_age_on(panel.calendar):
        return Decision("age", f"The last search was {age} periods ago.", since)
    if age >= max(search_history.history, cooldown):
        return Decision("age", "The history has doubled since the last search.", since)
    return Decision(None, for_change.sentence)


def _is_new(verdict: Verdict, change: Change | None, cooldown: int) -> bool:
    """Errors that never settled after a search belong to the change that it answered.

    A follow-up in calm times must not hide an unmistakable break that happens to come on its heels.
    """
    if verdict.since is None or change is None:
        return verdict.drifted
    unmistakable = verdict.statistic >= _UNMISTAKABLE * verdict.threshold
    return verdict.since > (change.flagged if unmistakable else change.answered) + cooldown


def _answer_change(verdict: Verdict | None, change: Change | None, now: int, cooldown: int) -> Decision:
    """What drift alone calls for."""
    broke = verdict.since if verdict else None
    if verdict and _is_new(verdict, change, cooldown):
        return Decision("drift", "Drift was flagged.", broke)
    if change is None or change.searches >= SEARCHES_A_CHANGE:
        spent = f"This change has had its {SEARCHES_A_CHANGE} searches."
        return Decision(None, "Nothing calls for a search." if broke is None else spent)

    length = now - change.since + 1
    due = max(change.answered + cooldown, 2 * change.answered - change.since + 1)  # the new regime has doubled
    if broke is not None and change.searches < SEARCHES_A_CHANGE - 1:  # the last is saved for a long regime
        due = change.answered + cooldown
    if now >= due:
        return Decision("follow_up", f"The new regime is now {length} periods long.", change.since)
    return Decision(None, f"A follow-up search is due in {due - now} period{'s' * (due - now > 1)}.", change.since)


def record_search(
    search_history: SearchHistory, decision: Decision, verdict: Verdict | None, panel: Panel
) -> SearchHistory:
    """The record after a search of ``panel``, whether or not its result was promoted."""
    now, change = panel.now, search_history.change if decision.has_incumbent else None
    drifted = bool(verdict and verdict.drifted)
    if change and decision.reason == "follow_up":
        flagged = now if drifted else change.flagged
        change = Change(since=change.since, answered=now, flagged=flagged, searches=change.searches + 1)
    elif (
        drifted
        and decision.has_incumbent
        and decision.since is not None
        and (not change or decision.since > change.since)
    ):
        change = Change(since=decision.since, answered=now, flagged=now, searches=1)
    return SearchHistory(searched=now, history=panel.width, change=change)


def should_promote(
    decision: Decision, incumbent: Recipe | None, challenger: Recipe, comparison: Comparison | None, settings: Drift
) -> Promotion:
    """``comparison`` is none if there are no windows that neither recipe was tuned on.

    Pinball loss decides, since it rewards honest intervals as well as a good median.
    """
    if incumbent is None:
        promoted, sentence = True, "Promoted: it is the job's first recipe."
    elif not decision.has_incumbent:
        promoted, sentence = True, "Promoted: the old recipe no longer fits the job."
    elif incumbent.expected is None:
        promoted, sentence = True, "Promoted: the old recipe was chosen on too little history for a backtest."
    elif comparison is None:
        promoted, sentence = (
            False,
            "Not promoted: there is too little history since the last promotion to compare the two.",
        )
    else:
        old, new = comparison.incumbent.pinball, comparison.challenger.pinball
        losses = f"pinball loss {new:.3g} against the incumbent's {old:.3g}"
        # Drift is evidence of its own that the incumbent has stopped fitting.
        chance = 0 if decision.reason in ("drift", "follow_up") else _CLEAR_WIN * comparison.standard_error
        promoted = new < old * (1 - settings.margin) - chance
        rule = (
            "chance could explain that"
            if new < old * (1 - settings.margin)
            else f"it must win by {settings.margin:.1%}"
        )
        sentence = f"Promoted: {losses}." if promoted else f"Not promoted: {losses}; {rule}."
    before = [variable.name for variable in incumbent.variables] if incumbent else []
    after = [variable.name for variable in challenger.variables]
    return Promotion(
        promoted=promoted,
        sentence=sentence,
        incumbent=comparison.incumbent if comparison else None,
        challenger=comparison.challenger if comparison else None,
        added=tuple(name for name in after if name not in before),
        dropped=tuple(name for name in before if name not in after),
    )
