"""The level of every interval and test, in simulations.

    python benchmarks/coverage.py [--only intervals tests treatment new_rows] [--runs 200]
        [--cells] [--seed 0] [--suite FOLDER]

Each part prints the mean and the worst of its cells, or with --cells all of them. FOLDER is that
of prediction.py; without it, new rows are only simulated.
"""

import itertools
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits
from timing import parser_with_parts, print_header, print_row

from ridgeformula import RidgePrK, RidgeWarning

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


def ways(p):
    halves = {"first": [f"x{j + 1}" for j in range(p // 2)]}
    return {
        "PrK": {},
        "GCV": {"method": "gcv"},
        "blocks": {"blocks": halves},
        "REML blocks": {"method": "reml", "blocks": halves},
        "individual": {"individual": True},
    }


def inside(bounds, values):
    bounds = np.asarray(bounds)
    return np.mean((bounds[:, 0] <= values) & (values <= bounds[:, 1]))


def interval_cell(design, signal, errors, runs, seed, methods=None):
    """For each way to fit: the coverage of coefficients, of the mean and of new rows, and the
    root mean variance of the coefficients over their root mean squared error."""
    found = []
    for run in range(runs):
        x, y, slopes, new_x, new_y = simulate(
            design, signal, errors, np.random.default_rng([*seed, run])
        )
        model = RidgePrK(y, x, **design.roles)
        for name in methods or ways(design.p):
            fit = model.fit(**ways(design.p)[name])
            prediction = fit.get_prediction(new_x)
            found.append(
                {
                    "method": name,
                    "coefficients": inside(fit.credible_int()[1:], slopes),
                    "mean": inside(prediction.conf_int(), new_x @ slopes),
                    "new row": inside(prediction.conf_int(obs=True), new_y),
                    "variance": np.mean(fit.bse.to_numpy()[1:] ** 2),
                    "error": np.mean((fit.params[1:] - slopes) ** 2),
                }
            )
    means = pd.DataFrame(found).groupby("method", sort=False).mean()
    return means.assign(
        **{"std err over true": (means.pop("variance") / means.pop("error")) ** 0.5}
    )


def report(cells, options, *by):
    """Every cell, or for each value of some keys the mean and the range of each measure."""
    if options.cells:
        print(cells.round(3).to_string())
    for key in by:
        print_header(key, *(f"{name}: mean (range)" for name in cells))
        for label, rows in cells.groupby(key, sort=False):
            figures = zip(rows.mean(), rows.min(), rows.max(), strict=True)
            print_row(label, *("{:.3f} ({:.3f} to {:.3f})".format(*each) for each in figures))


def intervals(options):
    settings = itertools.product(DESIGNS, SIGNALS, ["equal", "unequal", "skewed"])
    cells = {
        (str(design), *rest): interval_cell(design, *rest, options.runs // 2, [options.seed, at])
        for at, (design, *rest) in enumerate(settings)
    }
    report(
        pd.concat(cells, names=["design", "signal", "errors"]),
        options,
        "design",
        "signal",
        "method",
    )


def main():
    parts = {part.__name__: part for part in (intervals,)}
    parser = parser_with_parts(__doc__, parts)
    parser.add_argument("--runs", type=int, default=200, help="for each cell")
    parser.add_argument("--cells", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--suite", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore", RidgeWarning)
    with threadpool_limits(1):
        for part in options.only:
            parts[part](options)


if __name__ == "__main__":
    main()
