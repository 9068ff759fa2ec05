import httpx
import numpy as np
import pytest
from scipy import stats

from siftcast.core.drift import anomalies as rule
from siftcast.monitor.server import serving

FOUND = "select run_id, series, actual from siftcast_anomalies order by series"


def test_a_wild_actual_is_recorded_shown_and_told_once(open_shop, database_url, webhook, alerted):
    shop = open_shop(database_url, names=("north", "south", "west"), alerts=[webhook.url], search="never")
    shop.cycle(5)
    shop.cycle()
    assert alerted(shop) == [] and shop.sql(FOUND) == []

    tomorrow = shop.rows.index[shop.rows["date"] > shop.today][:3]
    usual = shop.rows.loc[tomorrow, "units"].copy()
    shop.rows.loc[tomorrow[:2], "units"] = [190, 60]
    shop.cycle()
    assert shop.sql(FOUND) == [(3, "north", 190), (3, "south", 60)]
    agreeing = """
        select count(*) from siftcast_anomalies a join siftcast_forecasts f
        on f.run_id = a.forecast_run_id and f.series = a.series and f.time = a.time and f.step = 1
        where f.forecast = a.forecast and a.low < f.q05 and a.high > f.q95 and a.actual not between a.low and a.high"""
    assert shop.sql(agreeing) == [(2,)]
    (message,) = alerted(shop)
    assert (message["title"], message["type"]) == ("sales: anomaly", "warning")
    assert message["message"].index("north was 190 on 2024-04-16") < message["message"].index("south was 60")

    with serving(shop.engine, [], port=0) as address, httpx.Client(base_url=address, trust_env=False) as client:
        assert 'siftcast_anomalies{forecast_job="sales"} 2.0' in client.get("/metrics").text
        marked = [
            '"name": "Anomaly"' in client.get(f"/jobs/sales/series?name={name}").text for name in ("north", "west")
        ]
        assert marked == [True, False]

    shop.rows.loc[tomorrow[1], "units"] = usual.iloc[1]  # a correction
    shop.cycle(0, spoil=lambda rows: rows.iloc[::-1])
    assert shop.sql(FOUND) == [(3, "north", 190)] and alerted(shop) == []


def test_ordinary_actuals_are_no_anomalies_for_a_forecast_that_followed_one(open_shop):
    shop = open_shop(models=["seasonal_naive"], horizon=8, search="never")
    shop.cycle(5)
    shop.rows.loc[shop.days, "units"] = 190
    shop.cycle()
    shop.cycle(6)
    shop.cycle()  # the same weekday
    assert shop.sql(FOUND) == [(2, "north", 190)]


@pytest.mark.parametrize("series", [1, 300, 10_000])
@pytest.mark.parametrize("errors", [stats.norm(), stats.t(4), stats.laplace()], ids=["normal", "t4", "laplace"])
def test_a_cycle_rarely_passes_the_alert_limit_by_chance(series, errors):
    scale = stats.norm.ppf(0.9) / errors.ppf(0.9)
    scores = np.abs(scale * errors.rvs(30 * series, random_state=0))
    limit = rule.alert_limit(rule.count_scores(np.zeros(len(rule.BINS) - 1), scores), series)
    assert series * 2 * errors.sf(limit / scale) < 1 / 50
    if errors.dist.name == "norm":
        assert limit < 6.5


def test_the_score_of_normal_quantiles_is_the_normal_score():
    actual, quantiles = np.array([44.0, 100, 135]), stats.norm(100, 7).ppf([[0.1] * 3, [0.5] * 3, [0.9] * 3])
    found = rule.deviations(actual, quantiles, np.full((3, 3), np.nan), 4)
    assert found.score == pytest.approx([-8, 0, 5]) and (found.low[0], found.high[0]) == pytest.approx((72, 128))


@pytest.mark.parametrize(
    ("history", "level", "ordinary", "wild"),
    [
        ([0] * 90 + [3, 12, 7, 30, 1] * 2, 0, 40, 300),
        ([0] * 100, 0, 2, 50),
        ([7.0] * 100, 7, 7.1, 14),
        ([3] * 99 + [2], 3, 4, 9),
    ],
    ids=["lumpy", "all zeros", "constant", "small counts"],
)
def test_an_interval_without_width_does_not_make_every_change_an_anomaly(history, level, ordinary, wild):
    sizes = rule.value_sizes(np.array([history], float))
    found = rule.deviations(np.array([ordinary, wild], float), np.full((3, 2), float(level)), sizes[:, [0, 0]], 3.75)
    assert ordinary < found.high[0] < wild
