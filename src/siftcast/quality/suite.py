"""Run expectations on tables. The only module that calls Great Expectations."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.exceptions.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.registry import get_expectation_impl, list_registered_expectation_implementations
from great_expectations.validator.v1_validator import Validator

from siftcast.core.arrays import Ints
from siftcast.core.data.intake.findings import Action
from siftcast.core.errors import UsageError

PIECE = 1_000_000  # rows; Great Expectations makes several copies of what it is given


@dataclass(frozen=True)
class Check:
    """An expectation, what follows if it fails, and what to tell the user then."""

    name: str
    action: Action
    expectation: Expectation
    reason: str
    alert: bool = False


@dataclass(frozen=True)
class Result:
    check: Check
    passed: bool
    rows: Ints | None = None  # the positions at fault, if it failed and they are known


@dataclass(frozen=True)
class Suite:
    """Checks of each ``row`` on its own, of a ``table`` of rows together, or of measures of the whole ``pull``."""

    table: pd.DataFrame
    checks: list[Check]
    scope: Literal["row", "table", "pull"]


def expect(name: str, /, **settings: Any) -> Expectation:
    """An expectation by its name in Great Expectations' gallery."""
    names = list_registered_expectation_implementations()
    if name not in names:
        nearest = get_close_matches(name, names, n=1, cutoff=0)
        raise UsageError(f"There is no expectation '{name}'. Did you mean '{nearest[0]}'?")
    try:
        return get_expectation_impl(name)(**settings)
    except (ValueError, GreatExpectationsError) as error:
        raise UsageError(f"The settings of {name} are wrong: {' '.join(str(error).split())}") from None


class Suites:
    """A context of its own for one validation: one that threads share returns the wrong rows."""

    def __init__(self) -> None:
        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(),
            progress_bars=ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        )
        asset = gx.get_context(config, mode="ephemeral").data_sources.add_pandas("pull").add_dataframe_asset("rows")
        self._batch = asset.add_batch_definition_whole_dataframe("all")

    def run(self, suite: Suite) -> list[Result]:
        """The result of each check."""
        size = PIECE if suite.scope == "row" else max(len(suite.table), 1)
        pieces = [self._run(suite, start, start + size) for start in range(0, max(len(suite.table), 1), size)]
        return [_joined(results) for results in zip(*pieces, strict=True)]

    def _run(self, suite: Suite, start: int, stop: int) -> list[Result]:
        # Batch.validate would fingerprint the table twice, which is most of the cost on a large one.
        table = suite.table.iloc[start:stop].reset_index(drop=True)
        validator = Validator(self._batch, "BOOLEAN_ONLY", {"dataframe": table})
        marked = [check.expectation.copy(update={"meta": {"place": i}}) for i, check in enumerate(suite.checks)]
        outcomes = validator.validate_expectation_suite(gx.ExpectationSuite("siftcast", marked)).results
        failed = {(each.expectation.meta or {})["place"]: each for each in outcomes if not each.success}

        # Listing rows is dear, so it is asked for only after a failure.
        validator.result_format = {"result_format": "COMPLETE", "return_unexpected_index_query": False}
        results = []
        for place, check in enumerate(suite.checks):
            rows = None
            if place in failed:
                _raise_any_error(check, failed[place].exception_info)
                if suite.scope != "pull":
                    rows = validator.validate_expectation(check.expectation).result.get("unexpected_index_list")
            results.append(Result(check, place not in failed, None if rows is None else start + np.array(rows, int)))
        return results


def _joined(results: Sequence[Result]) -> Result:
    rows = [result.rows for result in results if result.rows is not None]
    return Result(results[0].check, all(result.passed for result in results), np.concatenate(rows) if rows else None)


def _raise_any_error(check: Check, details: Any) -> None:
    """An expectation that could not run has not judged the data; its settings are at fault."""
    for detail in [details] if "raised_exception" in details else details.values():
        if detail["raised_exception"]:
            raise UsageError(f"The check {check.name} could not run: {detail['exception_message']} Mend its settings.")
