"""How a group and its variables are declared."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

FORMAT_VERSION = 1
PENDING, DONE, UNDEFINED, EXCLUDED = "pending", "done", "undefined", "excluded"
UNCONVERGED = "unconverged"


@dataclass(frozen=True)
class Variable:
    dims: str
    """Dimension names, separated by spaces. A variable named as its dimension is its index."""
    dtype: str
    """A NumPy name, `str`, or `status`: text that reads "pending" until it is written."""
    meaning: str
    unit: str = ""
    coordinate: bool = False

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(self.dims.split())

    @property
    def stored_type(self) -> Any:
        return str if self.dtype in ("str", "status") else np.dtype(self.dtype)

    @property
    def missing(self) -> Any:
        """What a value reads as before it is written: never a number that could be a result."""
        if self.stored_type is str:
            return PENDING if self.dtype == "status" else ""
        return {"f": np.nan, "i": -1, "b": False}[self.stored_type.kind]


@dataclass(frozen=True)
class Schema:
    """One kind of group."""

    path: str
    meaning: str
    variables: Mapping[str, Variable]
