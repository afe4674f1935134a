"""The simulated tables."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

N_NEW = 200
SIGNALS = {"strong": 3.0, "weak": 0.1, "sparse": 1.0}  # the signal's variance over the errors'


@dataclass(frozen=True)
class Design:
    """Independent rows, groups of `size` rows, or times of `size` rows."""

    rows: str
    n: int
    p: int
    size: int = 1
    # The correlation within a group or between neighbouring times, of errors and of columns.
    dependence: float = 0.0

    def __str__(self):
        units = f", {self.n // self.size} units" * (self.size > 1)
        return f"{self.rows} {self.n} x {self.p}{units}" + f", r {self.dependence}" * bool(
            self.dependence
        )

    @property
    def roles(self):
        role = {"panel": "groups", "series": "time"}.get(self.rows)
        return {role: np.arange(self.n) // self.size} if role else {}

    def draw(self, shocks, width):
        """Columns (n, width) of variance 1, from a function of a shape."""
        r, units = self.dependence, self.n // self.size
        if self.rows == "series":
            common = lfilter([(1 - r**2) ** 0.5], [1, -r], shocks((units + 100, width)), axis=0)
            common, r = common[100:], 1.0 if self.size == 1 else 0.5
        else:
            common = shocks((units, width))
        return r**0.5 * common.repeat(self.size, axis=0) + (1 - r) ** 0.5 * shocks((self.n, width))


DESIGNS = [
    Design("independent", 100, 10),
    Design("independent", 32, 2),
    Design("independent", 60, 50),
    Design("independent", 50, 200),
    Design("panel", 300, 20, 10, 0.5),
    Design("panel", 240, 8, 20, 0.8),
    Design("panel", 120, 300, 4, 0.5),
    Design("series", 200, 10, 1, 0.8),
    Design("series", 80, 200, 1, 0.8),
]


def simulate(design, signal, errors, rng):
    """Columns, the response, the true coefficients, and new independent rows with theirs."""

    def normal(shape):
        return rng.normal(size=shape)

    def correlated(x):
        """A correlation of 0.5 between neighbouring columns."""
        x[:, 1:] *= 0.75**0.5
        return lfilter([1], [1, -0.5], x, axis=1)

    slopes = normal(design.p)
    if signal == "sparse":
        slopes[rng.permutation(design.p)[max(design.p // 10, 1) :]] = 0
    slopes *= (SIGNALS[signal] / np.count_nonzero(slopes)) ** 0.5
    shocks = (lambda shape: rng.exponential(size=shape) - 1) if errors == "skewed" else normal
    tables = []
    for each in (design, Design("independent", N_NEW, design.p)):
        x = correlated(each.draw(normal, each.p))
        mean = x @ slopes
        spread = np.exp(0.4 * mean / mean.std() - 0.16) if errors == "unequal" else 1.0
        tables += [x, mean + spread * each.draw(shocks, 1)[:, 0]]
    return *tables[:2], slopes, *tables[2:]
