"""Explaining a stored forecast. No fitted model is stored, so the published recipe is fitted again."""

from threading import Lock

import numpy as np

from siftcast.core.ensemble.fitted import Fitted, fit
from siftcast.core.errors import UsageError
from siftcast.core.planning.explanation import Explanation, explain_issued
from siftcast.store import published
from siftcast.store.reports import Connection, Record

_newest_fit: dict[
    tuple[object, ...], tuple[published.PublishedInputs, Fitted]
] = {}  # one entry, for the next series' page
_fitting = Lock()


def explain_series(connection: Connection, job: Record, series: Record) -> Explanation:
    newest, before = published.newest_issued(connection, job, series.series_key)
    inputs, fitted = _fit(connection, job) if newest else (None, None)
    if not (newest and inputs and fitted and series.name in inputs.panel.ids):
        why = f"{series.state}: {series.detail}" if series.detail else "see `siftcast status`"
        raise UsageError(f"'{series.name}' has no current forecast to explain ({why}).")
    panel = inputs.panel.take(np.array([inputs.panel.ids.index(series.name)]))
    history = published.long_history(connection, job, inputs, series.series_key)
    return explain_issued(fitted, panel, history, newest, before)


def _fit(connection: Connection, job: Record) -> tuple[published.PublishedInputs, Fitted]:
    key = (connection.engine.url, job.created_at, job.published_run_id, job.data_run_id)
    with _fitting:
        if key not in _newest_fit:
            _newest_fit.clear()
            inputs = published.load_inputs(connection, job)
            _newest_fit[key] = inputs, fit(inputs.panel, inputs.recipe)
        return _newest_fit[key]
