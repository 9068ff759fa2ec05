"""Observations to a panel of arrays, and forecasts back to real times."""
