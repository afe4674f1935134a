"""Regret, reported error and interval coverage, against scikit-learn's RidgeCV and fastridge's EM.

    python benchmarks/prediction.py [FOLDER] [--only real simulation honesty awkward copies]
        [--seeds 100 101 102] [--sizes 40 80 160] [--draws 20] [--runs 6]

FOLDER holds NAME.csv.gz files with the response y, and an INDEX.csv with each name and its class.
Without one, the part on real data is left out.
Regret is log(test MSE / test MSE at the best single k for that test set). That k is on columns
divided by their sd, as the peers' are, so a method with better scales can have a negative regret.
"""

import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from fastridge import RidgeEM
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import coverage, least_error, parser_with_parts, print_header, print_row, read_sets

from ridgeformula import RidgePrK, RidgeWarning

OURS = {
    "GCV": {"method": "gcv"},
    "REML": {"method": "reml"},
    "PrK": {},
    "individual": {"individual": True},
}
SHAPES = [(20, 10), (20, 200), (40, 50), (60, 50), (60, 15), (100, 100), (150, 200), (80, 1000)]
CORRELATIONS = [0, 0.8, 0.99]
NOISES = [0.02, 0.3, 1, 3]


def one_draw(x, y, new_x, new_y):
    """Each method's regret and, for ours, the coverage and width of its 95% intervals."""
    varying = np.ptp(x, axis=0) > 0  # EM would divide by zero
    x, new_x = x[:, varying], new_x[:, varying]
    least = least_error(RidgePrK(y, x, standardize="columns"), new_x, new_y)
    ridge_cv = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 6, 100)))
    for name, peer in [("RidgeCV", ridge_cv), ("EM", RidgeEM())]:
        error = np.mean((new_y - peer.fit(x, y).predict(new_x)) ** 2)
        yield name, np.log(error / least), np.nan, np.nan
    model = RidgePrK(y, x)
    for name, options in OURS.items():
        prediction = model.fit(**options).get_prediction(new_x)
        error = np.mean((new_y - prediction.predicted_mean) ** 2)
        width = np.median(np.diff(prediction.conf_int(obs=True))) / y.std()
        yield name, np.log(error / least), coverage(prediction, new_y), width


def one_set(data, sizes, draws, rng):
    x, y = data.drop(columns="y").to_numpy(float), data["y"].to_numpy(float)
    for size in sorted({min(int(0.7 * len(y)), most) for most in sizes}):
        for _ in range(draws):
            train, test = np.split(rng.permutation(len(y))[: size + 600], [size])
            yield from one_draw(x[train], y[train], x[test], y[test])


def print_worst(regret, unit):
    """For each method, the row of a table of regrets where it loses most to RidgeCV."""
    excess = regret.drop(columns="RidgeCV").sub(regret["RidgeCV"], axis=0)
    print_header("method", f"worst {unit}", "its regret above RidgeCV's")
    for method in excess:
        print_row(method, excess[method].idxmax(), f"{excess[method].max():.3f}")


def real(options):
    sets = list(read_sets(options.folder))
    runs = pd.DataFrame(
        [
            (name, seed, *result)
            for seed in options.seeds
            for at, (name, _, data) in enumerate(sets)
            for result in one_set(
                data, options.sizes, options.draws, np.random.default_rng([seed, at])
            )
        ],
        columns=["set", "seed", "method", "regret", "coverage", "width"],
    )
    by_set = runs.groupby(["set", "method"], sort=False).mean()
    regret = by_set["regret"].unstack(sort=False)
    by_class = regret.groupby({name: row["class"] for name, row, _ in sets}, sort=False).mean()
    print_header("method", "all", *by_class.index, "over RidgeCV", "sets better than RidgeCV")
    for method in regret:
        means = [regret[method].mean(), *by_class[method]]
        ratio = means[0] / regret["RidgeCV"].mean()
        wins = (regret[method] < regret["RidgeCV"]).sum()
        print_row(method, *(f"{mean:.3f}" for mean in means), f"{ratio:.2f}", str(wins))
    print_worst(regret, "set")
    best = (regret["RidgeCV"] - regret["individual"]).idxmax()
    by_seed = runs.groupby(["seed", "set", "method"])["regret"].mean().unstack()
    subsets = {f"seed {seed}": by_seed.loc[seed] for seed in options.seeds}
    print_header("regret over RidgeCV's", *regret)
    for label, rows in (subsets | {f"without {best}": regret.drop(best)}).items():
        print_row(label, *(f"{rows[m].mean() / rows['RidgeCV'].mean():.2f}" for m in regret))
    print_header("method", "mean coverage", "lowest set", "widest set, in sd(y)")
    for method in OURS:
        own = by_set.xs(method, level="method")
        shares = f"{own['coverage'].mean():.1%}", f"{own['coverage'].min():.1%}"
        print_row(method, *shares, own["width"].max())


def simulate(n, p, correlation, noise, rng):
    """n training and 500 test rows. `noise` is the errors' sd over the signal's."""
    shocks = rng.normal(size=(n + 500, p))
    shocks[:, 1:] *= (1 - correlation**2) ** 0.5
    x = lfilter([1], [1, -correlation], shocks, axis=1)
    signal = x @ rng.normal(size=p)
    y = signal + rng.normal(scale=noise * signal.std(), size=len(x))
    return x[:n], y[:n], x[n:], y[n:]


def simulation(options):
    rows = []
    for at, ((n, p), *setting) in enumerate(itertools.product(SHAPES, CORRELATIONS, NOISES)):
        cell = "{} x {}, correlation {}, noise {}".format(n, p, *setting)
        for run in range(options.runs):
            draw = simulate(n, p, *setting, np.random.default_rng([options.seeds[0], at, run]))
            rows += [(cell, *result[:3]) for result in one_draw(*draw)]
    runs = pd.DataFrame(rows, columns=["cell", "method", "regret", "coverage"])
    regret = runs.groupby(["cell", "method"], sort=False)["regret"].mean().unstack(sort=False)
    print_header("method", "mean regret", "over RidgeCV", "mean coverage")
    for method, mean in regret.mean().items():
        covered = runs.loc[runs["method"] == method, "coverage"].mean()
        ratio = f"{mean / regret['RidgeCV'].mean():.2f}"
        print_row(method, f"{mean:.3f}", ratio, f"{covered:.1%}" if method in OURS else "")
    print_worst(regret, "cell")


def honesty(options):
    print_header("median reported over true MSE", "correlation", "noise", *OURS)
    cells = itertools.product([(60, 50), (100, 100), (40, 400)], [0, 0.8], [0.1, 1, 3])
    for at, ((n, p), correlation, noise) in enumerate(cells):
        ratios = []
        for run in range(5 * options.runs):
            rng = np.random.default_rng([options.seeds[0], at, run])
            x, y, new_x, new_y = simulate(n, p, correlation, noise, rng)
            model = RidgePrK(y, x)
            fits = [model.fit(**choice) for choice in OURS.values()]
            ratios.append([f.rmsep**2 / np.mean((new_y - f.predict(new_x)) ** 2) for f in fits])
        print_row(f"{n} x {p}", str(correlation), str(noise), *np.median(ratios, axis=0))


def difference(n, rng):
    """y depends on the difference of two similar columns, beside 30 idle ones."""
    x, d = rng.normal(size=(n, 32)), rng.normal(size=n)
    x[:, 1] = x[:, 0] + 0.01 * d
    return "y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=3 * d + rng.normal(size=n))


def trends(n, rng):
    """Two levels with opposite slopes in the year, beside ten idle columns."""
    year, up = rng.integers(2000, 2021, n), rng.random(n) < 0.5
    y = np.where(up, 0.2, -0.2) * (year - 2010) + rng.normal(size=n)
    idle = pd.DataFrame(rng.normal(size=(n, 10))).add_prefix("x")
    return "y ~ . + g:year", idle.assign(year=year, g=np.where(up, "a", "b"), y=y)


def bend(n, rng):
    """A parabola in the year, beside ten idle columns."""
    year = rng.integers(2000, 2021, n)
    y = 0.035 * (year - 2010) ** 2 + rng.normal(size=n)
    idle = pd.DataFrame(rng.normal(size=(n, 10))).add_prefix("x")
    return "y ~ . + I(year^2)", idle.assign(year=year, y=y)


def skewed(n, rng):
    """Eight lognormal columns and their products, where y follows their logarithms."""
    logs = rng.normal(size=(n, 8))
    y = logs.sum(axis=1) + rng.normal(size=n) / 2
    return "y ~ .^2", pd.DataFrame(np.exp(logs)).add_prefix("x").assign(y=y)


def awkward(options):
    sizes = [50, 100, 150, 256, 257, 400, 1000]
    print_header("log test MSE over LOOCV's", *map(str, sizes))
    for design in (difference, trends, bend, skewed):
        means = []
        for n in sizes:
            logs = []
            for run in range(5 * options.runs):
                rng = np.random.default_rng([options.seeds[0], n, run])
                formula, data = design(n + 2000, rng)
                model, new = RidgePrK.from_formula(formula, data[:n]), data[n:]
                errors = [(new["y"] - model.fit(m).predict(new)) ** 2 for m in ("prk", "loocv")]
                logs.append(np.log(errors[0].mean() / errors[1].mean()))
            means.append(f"{np.mean(logs):+.3f}")
        print_row(design.__name__, *means)


SECOND_COPIES = {
    "exact": lambda x, rng: x,
    "float32": lambda x, rng: x.astype("float32"),
    "rescan": lambda x, rng: x + 0.05 * rng.normal(size=x.shape),
}


def copies(options):
    print_header("table", "copy", "test MSE over single", "reported over true root MSE", "covers")
    tables = [(60, 200, False), (60, 55, True), (60, 20, False), (100, 5, False)]
    for (n, p, coarse), (name, second) in itertools.product(tables, SECOND_COPIES.items()):
        found = []
        for run in range(5 * options.runs):
            rng = np.random.default_rng([options.seeds[0], n, p, run])
            x, y, new_x, new_y = simulate(n, p, 0.8, 0.7, rng)
            if coarse:
                y, new_y = (np.round(v / y.std()).clip(-2, 2) for v in (y, new_y))
            single = np.mean((new_y - RidgePrK(y, x).fit().predict(new_x)) ** 2)
            fit = RidgePrK(np.tile(y, 2), np.vstack([x, second(x, rng)])).fit()
            prediction = fit.get_prediction(new_x)
            error = np.mean((new_y - prediction.predicted_mean) ** 2)
            found.append([error / single, fit.rmsep / error**0.5, coverage(prediction, new_y)])
        print_row(f"{n} x {p}" + ", five-point y" * coarse, name, *np.mean(found, axis=0))


def main():
    parts = {part.__name__: part for part in (real, simulation, honesty, awkward, copies)}
    parser = parser_with_parts(__doc__, parts)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, nargs="+", default=[100])
    parser.add_argument("--sizes", type=int, nargs="+", default=[40, 80, 160], help="training rows")
    parser.add_argument("--draws", type=int, default=20, help="for each real set and size")
    parser.add_argument("--runs", type=int, default=6, help="for each simulated cell")
    options = parser.parse_args()
    warnings.simplefilter("ignore", RidgeWarning)
    with threadpool_limits(1):
        for part in options.only:
            if part == "real" and options.folder is None:
                print("The part on real data is left out, since no folder was given.")
            else:
                parts[part](options)


if __name__ == "__main__":
    main()
