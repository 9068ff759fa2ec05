"""A country's public holidays, named in English whatever the locale."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from functools import cache

import pandas as pd

from siftcast.core.errors import UsageError

LANGUAGE = "en_US"  # the one language in which every country's names exist
MOST_REGIONS = 2 / 3  # a holiday that this share of the regions keep counts for the country, as Easter Monday in GB
SAMPLE_YEAR = 2025  # regions are compared in one fixed year, since a year of the US alone takes 12 ms
LISTED_REGIONS = 20


def holiday_names(country: str, first_year: int, last_year: int) -> pd.Series[str]:
    """Each holiday's name by its date, in order. ``country`` is an ISO code, with a region or without."""
    years = range(first_year, last_year + 1)
    found = _holidays(country, years)
    if _kept_by_most_regions(country, SAMPLE_YEAR):
        found |= {day: name for year in years for day, name in _kept_by_most_regions(country, year).items()}
    days = sorted(found)
    return pd.Series([found[day] for day in days], pd.DatetimeIndex(days).as_unit("us"), dtype="str")


def regional_differences(country: str) -> str | None:
    """A message that names the regions with holidays of their own, if the setting names none of them."""
    used = set(_holidays(country, [SAMPLE_YEAR])) | set(_kept_by_most_regions(country, SAMPLE_YEAR))
    regions = [region for region, days in _regional(country, SAMPLE_YEAR).items() if set(days) != used]
    if not regions:
        return None
    more = f" and {len(regions) - LISTED_REGIONS} more" if len(regions) > LISTED_REGIONS else ""
    return (
        f"Public holidays differ in {', '.join(regions[:LISTED_REGIONS])}{more}. Those that most regions keep are "
        f"used. If the data is from one region, name it, as in 'holidays: {regions[0]}'."
    )


def _holidays(country: str, years: Iterable[int]) -> dict[date, str]:
    import holidays

    code, _, region = country.upper().partition("-")
    try:
        return dict(holidays.country_holidays(code, subdiv=region or None, years=years, language=LANGUAGE))
    except NotImplementedError:
        raise UsageError(f"No holidays are known for '{country}'. Use an ISO code such as US, DE or DE-BY.") from None


def _regional(country: str, year: int) -> dict[str, dict[date, str]]:
    """The holidays of each region by its ISO code; none where ``country`` is itself a region."""
    import holidays

    regions = () if "-" in country else holidays.country_holidays(country.upper()).subdivisions
    codes = [f"{country.upper()}-{region}" for region in regions if region.upper() == region]
    return {code: _holidays(code, [year]) for code in codes}


@cache
def _kept_by_most_regions(country: str, year: int) -> dict[date, str]:
    """The holidays that are not national and yet nearly so, each under its commonest name."""
    national, regional = _holidays(country, [year]), list(_regional(country, year).values())
    counts = Counter(day for days in regional for day in days if day not in national)
    return {
        day: Counter(days[day] for days in regional if day in days).most_common(1)[0][0]
        for day, count in counts.items()
        if count >= MOST_REGIONS * len(regional)
    }
