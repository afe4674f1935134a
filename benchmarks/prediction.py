"""Regret, reported error and interval coverage, against scikit-learn's RidgeCV and fastridge's EM.

    python benchmarks/prediction.py [FOLDER] [--only real simulation honesty]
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


def main():
    parts = {"real": real, "simulation": simulation, "honesty": honesty}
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
