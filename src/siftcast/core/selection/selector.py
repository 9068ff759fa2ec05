"""Backward elimination as a scikit-learn feature selector."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from siftcast.core.arrays import Mask
from siftcast.core.errors import UsageError
from siftcast.core.models.estimators import Regressor
from siftcast.core.selection.elimination import held_out, reduce_columns
from siftcast.core.selection.scaling import Scaling
from siftcast.core.selection.tuning import tune
from siftcast.core.spec.study import Study

_VALIDATION = 0.25


class BackwardElimination(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the columns that survive elimination by permutation importance.

    Rows are taken to be in time order: the last quarter chooses among the subsets. Shuffle rows that are sorted by
    anything else. The estimator sees standard scores, with NaN as the column's mean.

    Parameters
    ----------
    estimator : "linear", "knn", "gbt", "svr" or "tree", which are tuned; or any regressor, which is used as given.
    keep_at_least : the fewest columns to keep, or "sqrt" for the square root of the number of rows.
    step : columns to drop at a time, or below 1 their share of those that are left.
    keep : names or positions of columns that are never dropped.

    Attributes
    ----------
    support_ : the mask of the kept columns.
    subsets_ : the mask of each subset that was tried, the full set first.
    errors_ : the root mean squared error of each on the validation rows.
    """

    def __init__(
        self,
        estimator: str | Regressor = "linear",
        *,
        keep_at_least: int | Literal["sqrt"] = 1,
        step: float = 0.1,
        keep: Sequence[str | int] = (),
    ) -> None:
        self.estimator = estimator
        self.keep_at_least = keep_at_least
        self.step = step
        self.keep = keep

    def fit(self, X: Any, y: Any) -> Self:
        named = {"estimators": self.estimator} if isinstance(self.estimator, str) else {}
        rules = Study.model_validate({"keep_at_least": self.keep_at_least, "step": self.step, **named})
        x, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=6)
        cut = int(len(y) * (1 - _VALIDATION))
        x, y = Scaling.of(x[:cut]).apply(x), y.astype(np.float64)
        model = rules.estimators[0] if named else self.estimator
        estimator = tune(model, *held_out(x[:cut], y[:cut]))[0]
        found = reduce_columns(estimator, x, y, cut, floor=rules.floor(len(y)), step=rules.step, forced=self._forced())
        self.subsets_, self.errors_, self.support_ = found.subsets, np.sqrt(found.losses.mean(axis=1)), found.kept
        return self

    def _forced(self) -> Mask:
        names = list(getattr(self, "feature_names_in_", ()))
        forced = np.zeros(self.n_features_in_, dtype=bool)
        for column in [self.keep] if isinstance(self.keep, str) else self.keep:
            if column not in names and column not in range(len(forced)):
                raise UsageError(f"keep names {column!r}, which is neither a column's name nor its position")
            forced[names.index(column) if column in names else int(column)] = True
        return forced

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return np.asarray(self.support_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        return tags
