"""Variables, and the adjustments that a series gets before any model sees it."""
