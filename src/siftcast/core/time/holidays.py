"""A country's public holidays."""

import pandas as pd

from siftcast.core.errors import UsageError


def holiday_names(country: str, first_year: int, last_year: int) -> pd.Series[str]:
    """Each holiday's name by its date, in order. ``country`` is an ISO code, with a region or without."""
    import holidays

    code, _, region = country.upper().partition("-")
    try:
        found = holidays.country_holidays(code, subdiv=region or None, years=range(first_year, last_year + 1))
    except NotImplementedError:
        raise UsageError(f"No holidays are known for '{country}'. Use an ISO code such as US, DE or DE-BY.") from None
    days = sorted(found)
    return pd.Series([found[day] for day in days], pd.DatetimeIndex(days).as_unit("us"), dtype="str")
