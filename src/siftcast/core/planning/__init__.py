"""What planners decide with: totals, overrides, backtests, explanations and scenarios."""
