"""Names for the array types that the core passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def as_array(values: object) -> NDArray[Any]:
    """``np.asarray`` with one signature: mypy infers the argument anew for each of dozens of overloads."""
    return np.asarray(values)
