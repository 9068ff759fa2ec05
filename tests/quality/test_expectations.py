import subprocess
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from siftcast.core.data.intake.findings import Context
from siftcast.quality import checks
from siftcast.quality.validate import validate
from siftcast.sources.pull import pull_frame
from siftcast.sources.settings import split_settings
from tests.quality.helpers import panel


@pytest.mark.parametrize("seed", range(6))
def test_pandas_and_great_expectations_find_the_same_faults(seed, monkeypatch):
    monkeypatch.setattr(checks, "PIECE", 250)
    rng, frame = np.random.default_rng(seed), panel(6, 80).astype({"time": "str"})
    faults = {"series": [None, "x" * 501, "a\0b"], "time": [None, "1900-01-01", "9999-12-31"], "y": [-1, 500, np.inf]}
    for column, cells in faults.items():
        frame.loc[rng.choice(len(frame), 3, replace=False), column] = cells
    frame = pd.concat([frame, frame.sample(4, random_state=seed).assign(y=99.0)], ignore_index=True)
    frame["y"] = frame["y"].mask(rng.random(len(frame)) < [0, 0.2, 0.25, 0.3, 0.9, 1][seed])
    task, reading = split_settings(horizon=1, id="series", time="time", target="y", min=0, max=200)
    pull = pull_frame(frame, task, reading)

    light, great = (validate(pull, task, Context(), datetime(2024, 3, 21), one_off=flag) for flag in (True, False))
    assert light.findings == great.findings
    assert light.accepted.equals(great.accepted) and light.set_aside.equals(great.set_aside)
    if not seed:
        failed = {finding.check for finding in great.findings if not finding.passed}
        assert failed == {"id", "time", "stray_dates", "value", "unique", "bounds"}


def test_a_one_off_forecast_does_not_import_great_expectations():
    script = (
        "import sys, pandas as pd, siftcast\n"
        "siftcast.forecast(pd.Series(range(30), pd.date_range('2024', periods=30)), 1, models=['seasonal_naive'])\n"
        "sys.exit('great_expectations' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
