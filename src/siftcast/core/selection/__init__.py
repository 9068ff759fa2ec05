"""Variable reduction: the lasso, permutation importance and backward elimination."""
