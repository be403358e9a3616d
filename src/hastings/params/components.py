"""A set of unknown size as a variable: its count, and then ``most`` slots for each field in turn.

The first ``count`` slots are in use. The rest hold a filler as coordinates, and NaN as columns.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hastings.params.variables import Variable

COUNT = "count"


@dataclass(frozen=True, eq=False)
class Components(Variable):
    """``low`` and ``high`` limit the count. The value of one point has an array of that length for each field. That of
    several points has the counts too, and arrays that are padded with NaN."""

    most: int = 0
    fields: Any = ()
    """A dict for each: its ``name``, its ``form``, its ``low`` and ``high``, and the ``filler`` of its unused slots."""

    form, transformed = "many", True

    @property
    def hidden(self) -> int:
        return self.size - 1

    @cached_property
    def column_names(self) -> list[str]:
        return [f"{self.name}.{COUNT}"]

    @property
    def coordinate_names(self) -> list[str]:
        return self.column_names + [f"{self.name}.{f['name']}[{k}]" for f in self.fields for k in range(self.most)]

    @property
    def integer(self) -> np.ndarray:
        return self._spread(True, [each["form"] == "integer" for each in self.fields])

    @property
    def bounds(self) -> np.ndarray:
        """An integer's lie half way to the next."""
        low, high = (self._spread(getattr(self, side), [f[side] for f in self.fields]) for side in ("low", "high"))
        return np.array([low - self.integer / 2, high + self.integer / 2])

    @property
    def bounded(self) -> np.ndarray:
        return np.ones(1, bool)

    @property
    def empty(self) -> np.ndarray:
        """The coordinates of no components."""
        return self._spread(0.0, [each["filler"] for each in self.fields])

    def slots(self, x: np.ndarray, j: int) -> np.ndarray:
        """All of field number j."""
        return x[..., 1 + j * self.most : 1 + (j + 1) * self.most]

    def in_use(self, x: np.ndarray) -> np.ndarray:
        return np.arange(self.most) < x[..., :1]

    def coordinates(self, value: Any) -> np.ndarray:
        columns = self.columns(value)
        return np.where(np.isnan(columns), self.empty, columns)

    def columns(self, value: Any) -> np.ndarray:
        if not isinstance(value, Mapping):  # a start is held as its columns
            return np.asarray(value, float)
        arrays = [np.asarray(value[each["name"]], float) for each in self.fields]
        if arrays[0].ndim > 1:
            return np.concatenate([value[COUNT][..., None], *arrays], axis=-1)
        padding = np.full(self.most - len(arrays[0]), np.nan)
        return np.concatenate([[len(arrays[0])], *(part for each in arrays for part in (each, padding))])

    def from_columns(self, columns: np.ndarray) -> Any:
        if columns.ndim > 1:
            used = self.in_use(columns)
            padded = {f["name"]: np.where(used, self.slots(columns, j), np.nan) for j, f in enumerate(self.fields)}
            return {COUNT: columns[..., 0].astype(np.int64), **padded}
        count = int(columns[0])
        return {f["name"]: _typed(self.slots(columns, j)[:count], f["form"]) for j, f in enumerate(self.fields)}

    def _spread(self, of_count: Any, of_fields: list[Any]) -> np.ndarray:
        return np.append(of_count, np.repeat(of_fields, self.most))


def _typed(values: np.ndarray, form: str) -> np.ndarray:
    return values.astype(np.int64) if form == "integer" else values
