"""Any scikit-learn regressor, pooled over the fleet, with the step as one more variable."""

from siftcast.core.arrays import Floats, as_array
from siftcast.core.features.clock import Step
from siftcast.core.features.rows import Rows
from siftcast.core.models import estimators
from siftcast.core.models.forecaster import Forecaster
from siftcast.core.models.ridge import LIMIT, Inputs
from siftcast.core.models.training import Training

ROWS = 10_000  # few enough for a regressor whose cost is quadratic


class AnyRegressor(Forecaster):
    def check_settings(self) -> None:
        estimators.regressor(self.model)

    def fit(self, training: Training) -> None:
        self.inputs.append(Step())
        rows, y, weights = training.long(int(ROWS * training.effort))
        x = rows.matrix(self.inputs)
        self.scale = Inputs.of(x, self.inputs)
        self.estimator = estimators.fit(estimators.regressor(self.model), self.scale(x), y.clip(-LIMIT, LIMIT), weights)

    def predict(self, rows: Rows) -> Floats:
        return as_array(self.estimator.predict(self.scale(rows.matrix(self.inputs)))).reshape(rows.shape)
