"""Backtests and error metrics."""
