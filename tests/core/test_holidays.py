import pytest

from siftcast.core.errors import UsageError
from siftcast.core.time.holidays import holiday_names, regional_differences


@pytest.mark.parametrize("locale", ["C", "de_DE.UTF-8", "uk_UA.UTF-8", "th_TH.UTF-8"])
def test_names_do_not_follow_the_locale(monkeypatch, locale):
    monkeypatch.setenv("LANGUAGE", locale)
    monkeypatch.setenv("LANG", locale)
    assert holiday_names("DE", 2024, 2024)["2024-10-03"] == "German Unity Day"


def test_a_country_has_the_holidays_that_most_of_its_regions_keep():
    assert holiday_names("GB", 2023, 2024)["2024-04-01"] == "Easter Monday"
    assert "2024-04-01" not in holiday_names("GB-SCT", 2024, 2024)
    assert len(holiday_names("DE", 2024, 2024)) == 9


def test_the_regions_that_differ_are_named():
    assert "differ in GB-NIR, GB-SCT." in regional_differences("gb")
    assert regional_differences("GB-ENG") is None
    assert regional_differences("JP") is None


@pytest.mark.parametrize("country", ["XX", "GB-XX"])
def test_an_unknown_place_is_refused(country):
    with pytest.raises(UsageError, match="ISO code"):
        holiday_names(country, 2024, 2024)
