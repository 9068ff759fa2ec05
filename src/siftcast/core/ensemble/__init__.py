"""From members' forecasts to one distribution: weights, calibration and joint errors."""
