"""The study: a report on what each method of reduction keeps, and on how well that forecasts."""
