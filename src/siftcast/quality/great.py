"""Evaluate expectations with Great Expectations. No other module imports it."""

from difflib import get_close_matches
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import DataContextConfig, InMemoryStoreBackendDefaults
from great_expectations.exceptions.exceptions import GreatExpectationsError
from pydantic.alias_generators import to_snake

from siftcast.core.arrays import Mask
from siftcast.core.errors import UsageError

_GALLERY = {to_snake(name): kind for name, kind in vars(gx.expectations).items() if name.startswith("Expect")}
del _GALLERY["expectation"]  # the base class


class GreatExpectations:
    """A context of its own for one validation: one that threads share returns the wrong rows."""

    def __init__(self) -> None:
        settings: dict[str, Any] = {"progress_bars": {"globally": False}, "analytics_enabled": False}
        config = DataContextConfig(store_backend_defaults=InMemoryStoreBackendDefaults(), **settings)
        asset = gx.get_context(config, mode="ephemeral").data_sources.add_pandas("pull").add_dataframe_asset("rows")
        self._definition = asset.add_batch_definition_whole_dataframe("all")

    def holds(self, table: pd.DataFrame, name: str, /, **settings: Any) -> bool:
        return bool(self._validate(table, name, settings, "BOOLEAN_ONLY").success)

    def faults(self, table: pd.DataFrame, name: str, /, **settings: Any) -> Mask | bool:
        if self.holds(table, name, **settings):  # listing rows is slow, so it waits for a failure
            return False
        listing = {"result_format": "COMPLETE", "return_unexpected_index_query": False}
        rows = self._validate(table, name, settings, listing).result.get("unexpected_index_list")
        return True if rows is None else np.isin(np.arange(len(table)), rows)

    def _validate(self, table: pd.DataFrame, name: str, settings: dict[str, Any], result_format: Any) -> Any:
        batch = self._definition.get_batch({"dataframe": table.reset_index(drop=True)})
        outcome = batch.validate(_expectation(name, settings), result_format=result_format)
        details: Any = outcome.exception_info
        for detail in [details] if "raised_exception" in details else details.values():
            if detail["raised_exception"]:  # it has not judged the data; its settings are at fault
                raise UsageError(f"The check {name} could not run: {detail['exception_message']} Mend its settings.")
        return outcome


def _expectation(name: str, settings: dict[str, Any]) -> Any:
    if name not in _GALLERY:
        nearest = get_close_matches(name, _GALLERY, n=1, cutoff=0)
        raise UsageError(f"There is no expectation '{name}'. Did you mean '{nearest[0]}'?")
    try:
        return _GALLERY[name](**settings)
    except (ValueError, GreatExpectationsError) as error:
        raise UsageError(f"The settings of {name} are wrong: {' '.join(str(error).split())}") from None
