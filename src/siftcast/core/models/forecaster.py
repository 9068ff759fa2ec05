"""What every model has in common."""

from collections.abc import Sequence
from typing import Any, ClassVar

from siftcast.core.arrays import Floats
from siftcast.core.errors import UsageError
from siftcast.core.features.rows import Rows
from siftcast.core.features.variable import Variable
from siftcast.core.models.training import Training
from siftcast.core.spec.modelling import Model


class Forecaster:
    """A fitted model. It runs on one thread, and the same training gives the same forecasts."""

    pooled: ClassVar[bool] = True  # it learns from the windows of all series, so it needs enough of them
    budgeted: ClassVar[bool] = False  # too costly for every row, so it leaves some as NaN
    defaults: ClassVar[dict[str, Any]] = {}  # the settings that a job may change

    def __init__(self, model: Model, training: Training) -> None:
        self.model = model
        self.settings: dict[str, Any] = {**self.defaults, **model.settings}
        self.note = ""  # what the user should be told of it
        if model.settings:
            self.check_settings()
        self.inputs = self.reads(training.variables)
        self.fit(training)

    @classmethod
    def reads(cls, variables: Sequence[Variable]) -> list[Variable]:
        """The columns that it takes from these variables."""
        return list(dict.fromkeys(column for variable in variables for column in variable.inputs))

    def check_settings(self) -> None:
        if unknown := sorted(set(self.model.settings) - set(self.defaults)):
            own = f"its settings are {', '.join(self.defaults)}" if self.defaults else "it takes none"
            raise UsageError(
                f"model '{self.model.name}' has no setting '{unknown[0]}'; {own}. "
                "For a library's own model, name its import path, such as sklearn.linear_model.Ridge."
            )

    def fit(self, training: Training) -> None:
        """Learn whatever is pooled over series."""

    def predict(self, rows: Rows) -> Floats:
        """[rows, steps] relative to each window's level and scale; or [rows, steps, KNOTS], if it has a spread."""
        raise NotImplementedError
