"""Panels and time series, against scikit-learn's RidgeCV on grouped and on forward folds.

    python benchmarks/dependence.py [--clustered FOLDER] [--ordered FOLDER]
        [--only clustered ordered speed] [--draws 10] [--origins 20] [--seed 0]

Each folder holds NAME.csv.gz files with the response y, and an INDEX.csv with each name. Clustered
sets have a column `group`. Ordered sets are in time order, and the index has their `horizon`.

Clustered: train on 15 and on 30 random groups, and test on the others. Ordered: from origins over
the later half, train up to `horizon` rows before the origin, and test on the four rows from it.
Errors are averaged within a set before logs and ratios are taken.

RidgeCV(cv=...) refits for each fold and alpha, so it gets 13 alphas, two to a decade, and on the
real sets five folds. Its intervals are 1.96 times the root of its cross-validated error.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import (
    coverage,
    make_frame,
    milliseconds,
    parser_with_parts,
    print_header,
    print_row,
    read_sets,
)

from ridgeformula import KFold, RidgePrK, RidgeWarning

ALPHAS = np.logspace(-2, 4, 13)
SIZES = [(20_000, 20, 3_000), (20_000, 200, 5_000), (1_000_000, 20, 50_000)]


def ridge_cv(x, y, splits):
    scaler = StandardScaler().fit(x)
    peer = RidgeCV(ALPHAS, cv=splits, scoring="neg_mean_squared_error")
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        return scaler, peer.fit(scaler.transform(x), y)


def one_draw(x, y, new_x, new_y, splits, **dependence):
    """For each method: its test MSE, the MSE that it reported, and its intervals' coverage."""
    scaler, peer = ridge_cv(x, y, splits)
    squares, reported = (new_y - peer.predict(scaler.transform(new_x))) ** 2, -peer.best_score_
    yield "RidgeCV", squares.mean(), reported, np.mean(squares <= 1.96**2 * reported)
    model = RidgePrK(y, x, **dependence)
    fits = {
        "PrK, rows as independent": RidgePrK(y, x).fit(),
        "our k-fold": model.fit("kfold"),
        "PrK": model.fit(),
    }
    for name, results in fits.items():
        prediction = results.get_prediction(new_x)
        error = np.mean((new_y - prediction.predicted_mean) ** 2)
        yield name, error, results.rmsep**2, coverage(prediction, new_y)


def clustered_draws(data, row, options, rng):
    x, y = data.drop(columns=["y", "group"]).to_numpy(float), data["y"].to_numpy(float)
    groups = data["group"].to_numpy()
    for count in np.repeat([15, 30], options.draws):
        train = np.isin(groups, rng.choice(np.unique(groups), count, replace=False))
        splits = list(GroupKFold(5).split(x[train], groups=groups[train]))
        yield from one_draw(x[train], y[train], x[~train], y[~train], splits, groups=groups[train])


def ordered_draws(data, row, options, rng):
    x, y = data.drop(columns="y").to_numpy(float), data["y"].to_numpy(float)
    horizon = int(row["horizon"])
    for origin in np.linspace(len(y) // 2, len(y) - 4, options.origins).astype(int):
        time, test = np.arange(origin - horizon + 1), slice(origin, origin + 4)
        # Like ours, its test blocks cover the later half.
        splits = TimeSeriesSplit(5, test_size=len(time) // 10, gap=horizon - 1)
        yield from one_draw(x[time], y[time], x[test], y[test], splits, time=time, horizon=horizon)


def real(folder, draws, options):
    runs = pd.DataFrame(
        [
            (name, *result)
            for at, (name, row, data) in enumerate(read_sets(folder))
            for result in draws(data, row, options, np.random.default_rng([options.seed, at]))
        ],
        columns=["set", "method", "error", "reported", "coverage"],
    )
    means = runs.groupby(["set", "method"], sort=False).mean()
    error, reported, covered = (means[column].unstack(sort=False) for column in means)
    excess, honesty = np.log(error.div(error["RidgeCV"], axis=0)), np.sqrt(reported / error)
    titles = "log test MSE over RidgeCV's", "reported over true root MSE", "coverage"

    def print_figures(label, *figures):
        print_row(label, *map(format, figures, ["+.3f", ".2f", ".1%"]))

    print_header(f"{folder.name}: method", f"mean {titles[0]}", f"median {titles[1]}", titles[2])
    for method in error:
        figures = excess[method].mean(), honesty[method].median(), covered[method].mean()
        print_figures(method, *figures)
    print_header("PrK on each set", *titles)
    for name in error.index:
        print_figures(name, *(table.loc[name, "PrK"] for table in (excess, honesty, covered)))


def time_all(n, p, n_groups, seed):
    frame = make_frame(n, p, seed)
    groups = np.random.default_rng(seed).permutation(np.arange(n) % n_groups)
    x, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()

    def ours(method="prk", summary=False, **options):
        def call():
            results = RidgePrK.from_formula("y ~ .", frame, **options).fit(method)
            return results.params, results.msep, summary and str(results.summary())

        return milliseconds(call)

    return (
        ours(),
        ours(groups=groups),
        ours(KFold(folds=groups)) if n_groups <= 10_000 else np.nan,
        ours(summary=True),
        ours(summary=True, groups=groups),
        milliseconds(lambda: ridge_cv(x, y, list(GroupKFold(10).split(x, groups=groups)))),
    )


def speed(options):
    print("\nMilliseconds from the formula to params and msep, or on to the summary's tests.")
    titles = "ungrouped", "groups=", "a fold a group", "ungrouped, summary", "groups=, summary"
    ratios = "groups= over ungrouped", "RidgeCV over groups="
    print_header("rows x columns", "groups", *titles, "RidgeCV, ten folds", *ratios)
    for n, p, n_groups in SIZES:
        row = time_all(n, p, n_groups, options.seed)
        print_row(f"{n:,} x {p}", f"{n_groups:,}", *row, row[1] / row[0], row[-1] / row[1])


def main():
    draws = {"clustered": clustered_draws, "ordered": ordered_draws}
    parser = parser_with_parts(__doc__, [*draws, "speed"])
    parser.add_argument("--clustered", type=Path)
    parser.add_argument("--ordered", type=Path)
    parser.add_argument("--draws", type=int, default=10, help="for each set and number of groups")
    parser.add_argument("--origins", type=int, default=20, help="for each series")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", RidgeWarning)
    with threadpool_limits(1):
        for part in options.only:
            if part == "speed":
                speed(options)
            elif folder := getattr(options, part):
                real(folder, draws[part], options)
            else:
                print(f"The {part} sets are left out, since --{part} gives no folder.")


if __name__ == "__main__":
    main()
