"""95% intervals for new rows, with errors="observed" and "normal".

The worst quarter is the least covered quarter of the predictions, over all runs of a cell. The
interval score is the width plus 40 times any miss (Gneiting and Raftery, JASA 102, 2007).
"""

import itertools

import numpy as np
import pandas as pd
from coverage_parts.designs import DESIGNS, SIGNALS, simulate
from timing import print_header, print_row, read_sets

from ridgeformula import RidgePrK

ALPHA = 0.05
KINDS = ("observed", "normal")
LEAST_ROWS, MOST_TRAINED, N_FOLDS = 200, 1000, 5
# The suite's responses that are logarithms, with their bases.
LOGGED = dict.fromkeys(
    ["windsor_homes", "wage2", "la_ozone", "cps1985", "nba_salary", "mlb_salary", "ames"], np.e
) | {"cox2": 10.0}


def outcomes(fit, new_x, new_y):
    """For each new row and kind: its quarter, whether it is covered, and its score."""
    for kind in KINDS:
        prediction = fit.get_prediction(new_x, errors=kind)
        low, high = prediction.conf_int(obs=True, alpha=ALPHA).T
        miss = np.maximum(low - new_y, 0) + np.maximum(new_y - high, 0)
        ranks = prediction.predicted_mean.argsort().argsort()
        yield pd.DataFrame(
            {
                "kind": kind,
                "quarter": 4 * ranks // len(ranks),
                "covered": miss == 0,
                "score": high - low + 2 / ALPHA * miss,
            }
        )


def figures(tables):
    rows = pd.concat(tables)
    means = rows.groupby("kind").mean()
    worst = rows.groupby(["kind", "quarter"])["covered"].mean().groupby("kind").min()
    return {
        **{f"covered, {kind}": means["covered"][kind] for kind in KINDS},
        **{f"worst quarter, {kind}": worst[kind] for kind in KINDS},
        "score over normal's": means["score"]["observed"] / means["score"]["normal"],
    }


def real_sets(folder):
    for name, _, data in read_sets(folder):
        if len(data) >= LEAST_ROWS:
            x, y = data.drop(columns="y").to_numpy(float), data["y"].to_numpy(float)
            yield name, x, y
            if name in LOGGED:
                yield f"{name}, unlogged", x, LOGGED[name] ** y


def cross_validated(x, y, rng):
    """Every row is predicted once."""
    for test in np.array_split(rng.permutation(len(y)), N_FOLDS):
        train = rng.permutation(np.delete(np.arange(len(y)), test))[:MOST_TRAINED]
        yield from outcomes(RidgePrK(y[train], x[train]).fit(), x[test], y[test])


def simulated(options):
    cells = {}
    settings = itertools.product(DESIGNS, SIGNALS, ["equal", "unequal", "skewed"])
    for at, (design, signal, errors) in enumerate(settings):
        tables = []
        for run in range(max(options.runs // 2, 1)):
            rng = np.random.default_rng([options.seed, at, run])
            x, y, _, new_x, new_y = simulate(design, signal, errors, rng)
            tables += outcomes(RidgePrK(y, x, **design.roles).fit(), new_x, new_y)
        cells[str(design), signal, errors] = figures(tables)
    return pd.DataFrame(cells).T.rename_axis(["design", "signal", "errors"])


def print_table(title, table):
    print_header(title, *table)
    for label, row in table.iterrows():
        print_row(label, *(f"{value:.3f}" for value in row))


def new_rows(options):
    cells = simulated(options)
    for key in cells.index.names:
        print_table(key, cells.groupby(key, sort=False).mean())
    print_table("all cells", cells.agg(["mean", "min", "max"]))
    if options.suite:
        sets = pd.DataFrame(
            {
                name: figures(cross_validated(x, y, np.random.default_rng([options.seed, at])))
                for at, (name, x, y) in enumerate(real_sets(options.suite))
            }
        ).T
        print_table("set", pd.concat([sets, sets.agg(["mean", "min", "max"])]))
