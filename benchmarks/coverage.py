"""The level of every interval and test, in simulations.

    python benchmarks/coverage.py [--only intervals tests treatment new_rows families]
        [--runs 200] [--cells] [--seed 0] [--suite FOLDER]

Each part prints the mean and the worst of its cells, or with --cells all of them. FOLDER is that
of prediction.py; without it, new rows are only simulated.
"""

import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from coverage_parts.designs import DESIGNS, SIGNALS, Design, simulate
from coverage_parts.families import families
from coverage_parts.new_rows import new_rows
from coverage_parts.treatment import treatment
from threadpoolctl import threadpool_limits
from timing import parser_with_parts, print_header, print_row

from ridgeformula import RidgePrK, RidgeWarning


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


TEST_DESIGNS = [
    Design("independent", 40, 5),
    Design("panel", 120, 4, 10, 0.5),
    Design("panel", 300, 8, 5, 0.8),
    *(Design("series", n, 4, 1, r) for n in (40, 156, 600) for r in (0, 0.5, 0.8, 0.9)),
    Design("series", 240, 4, 30, 0.5),
]


def rejections(design, errors, runs, seed):
    """The share of the default tests of true nulls that reject at 5%."""
    found = []
    for run in range(runs):
        x, y, slopes, *_ = simulate(design, "sparse", errors, np.random.default_rng([*seed, run]))
        found += list(RidgePrK(y, x, **design.roles).fit(k=1).pvalues[1:][slopes == 0] < 0.05)
    return np.mean(found)


def tests(options):
    settings = itertools.product(TEST_DESIGNS, ["equal", "unequal", "skewed"])
    cells = {
        (str(design), errors): rejections(design, errors, options.runs, [options.seed, at])
        for at, (design, errors) in enumerate(settings)
    }
    cells = pd.Series(cells).rename_axis(["design", "errors"]).to_frame("rejects at 5%")
    report(cells, options, "design", "errors")


def main():
    parts = {part.__name__: part for part in (intervals, tests, treatment, new_rows, families)}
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
