import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from siftcast.core.ensemble.fitted import fit
from tests.core.fleets import fleet_of, run, weekly_pattern

installed = pytest.mark.skipif(not find_spec("chronos"), reason="needs the chronos extra: make install-chronos")


def promoted(count=1):
    offers = (np.random.default_rng(0).random((count, 307)) < 0.3) * 1.0
    truth = weekly_pattern(307, noise=0) + 25 * offers
    y = truth[:, :300] + np.random.default_rng(1).normal(size=(count, 300))
    return fleet_of(*y, known={"offer": offers}), truth[:, 300:]


@installed
def test_alone_it_follows_a_kept_regressor_and_in_a_blend_it_has_a_weight():
    panel, truth = promoted()
    found, result = run(panel, models=["chronos2"])
    assert (found.recipe.label, result.notes, result.fallbacks) == ("chronos2", (), {})
    assert np.abs(result.distribution.mean - truth).mean() < 3
    assert "chronos2" in run(panel, models=["defaults", "chronos2"], effort="low")[0].recipe.label


@installed
def test_series_beyond_its_budget_are_forecast_without_it():
    panel, truth = promoted(12)
    found, result = run(panel, models=["linear", {"name": "chronos2", "settings": {"budget": 3000}}])
    assert "budget covers" in result.notes[0]
    assert np.abs(result.distribution.mean - truth).mean() < 2
    whole, part = (fit(panel, found.recipe).predict(each).mean for each in (panel, panel.take(np.arange(6))))
    np.testing.assert_allclose(part, whole[:6], rtol=1e-4)


@pytest.mark.parametrize("others", [[], ["linear"]])
def test_without_its_weights_the_forecast_is_made_and_says_so(tmp_path, others):
    panel, truth = promoted()
    result = run(panel, models=[*others, {"name": "chronos2", "settings": {"weights": str(tmp_path)}}])[1]
    assert "chronos2 was left out" in result.notes[0]
    assert np.isfinite(result.distribution.columns()).all()
    assert np.abs(result.distribution.mean - truth).mean() < (2 if others else 15)


def test_the_defaults_never_import_it():
    code = (
        "import sys, pandas, siftcast;"
        "siftcast.forecast(pandas.Series(range(60), pandas.date_range('2020', periods=60)), 3);"
        "sys.exit(bool({'torch', 'chronos', 'huggingface_hub'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
