"""The base of every group of settings."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


def as_list(items: Any) -> list[Any]:
    """A setting that takes several items takes one alone too."""
    if items is None:
        return []
    return [items] if isinstance(items, str | Mapping) or not isinstance(items, Iterable) else list(items)


class Settings(BaseModel):
    """Immutable settings that refuse an unknown key and suggest the nearest one."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in keys:
                    nearest = get_close_matches(str(key), keys, n=1)
                    cure = f"did you mean '{nearest[0]}'?" if nearest else f"the keys are {', '.join(keys)}"
                    raise ValueError(f"unknown key '{key}'; {cure}")
        return data
