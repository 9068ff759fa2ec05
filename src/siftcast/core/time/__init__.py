"""How a calendar is worked out from rows: frequency, zones, closed times and stray dates."""
