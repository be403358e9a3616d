"""A figure with its error bar."""

import math
from typing import NamedTuple


class Measured(NamedTuple):
    value: float
    error: float
    """One standard error."""

    def __str__(self) -> str:
        if not (0 < self.error < math.inf and math.isfinite(self.value) and self.value):
            return f"{self.value:.6g} ± {self.error:.2g}"
        figures = math.floor(math.log10(abs(self.value))) - math.floor(math.log10(self.error)) + 2
        return f"{self.value:#.{max(figures, 2)}g} ± {self.error:#.2g}"
