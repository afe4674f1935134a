"""Regret and interval coverage on real data, against scikit-learn's RidgeCV and fastridge's EM.

    python benchmarks/prediction.py FOLDER [--seeds 100 101 102]

FOLDER holds NAME.csv.gz files with the response y, and an INDEX.csv with each name and its class.
Regret is log(test MSE / test MSE at the best single k for that test set).
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from fastridge import RidgeEM
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import print_header, print_row

from ridgeformula import RidgePrK, RidgeWarning

OURS = {
    "GCV": {"method": "gcv"},
    "REML": {"method": "reml"},
    "PrK": {},
    "individual": {"individual": True},
}


def one_draw(x, y, new_x, new_y):
    """Each method's regret and, for ours, the coverage and width of its 95% intervals."""
    varying = np.ptp(x, axis=0) > 0  # EM would divide by zero
    x, new_x = x[:, varying], new_x[:, varying]
    model = RidgePrK(y, x)
    path = model.path(np.r_[np.logspace(-6, 8, 300), np.inf]).to_numpy()
    least = ((new_y - path[:, :1] - path[:, 1:] @ new_x.T) ** 2).mean(axis=1).min()
    ridge_cv = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 6, 100)))
    for name, peer in [("RidgeCV", ridge_cv), ("EM", RidgeEM())]:
        error = np.mean((new_y - peer.fit(x, y).predict(new_x)) ** 2)
        yield name, np.log(error / least), np.nan, np.nan
    for name, options in OURS.items():
        prediction = model.fit(**options).get_prediction(new_x)
        low, high = prediction.conf_int(obs=True).T
        error = np.mean((new_y - prediction.predicted_mean) ** 2)
        covered = np.mean((low <= new_y) & (new_y <= high))
        yield name, np.log(error / least), covered, np.median(high - low) / y.std()


def one_set(file, rng):
    data = pd.read_csv(file)
    x, y = data.drop(columns="y").to_numpy(float), data["y"].to_numpy(float)
    for size in sorted({min(int(0.7 * len(y)), most) for most in (40, 80, 160)}):
        for _ in range(20):
            train, test = np.split(rng.permutation(len(y))[: size + 600], [size])
            yield from one_draw(x[train], y[train], x[test], y[test])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102])
    options = parser.parse_args()
    warnings.simplefilter("ignore", RidgeWarning)
    index = pd.read_csv(options.folder / "INDEX.csv", index_col="name")
    runs = pd.DataFrame(
        [
            (name, seed, *result)
            for seed in options.seeds
            for at, name in enumerate(index.index)
            for result in one_set(
                options.folder / f"{name}.csv.gz", np.random.default_rng([seed, at])
            )
        ],
        columns=["set", "seed", "method", "regret", "coverage", "width"],
    )
    by_set = runs.groupby(["set", "method"], sort=False).mean()
    regret = by_set["regret"].unstack(sort=False)
    by_class = regret.groupby(index["class"], sort=False).mean()
    print_header("method", "all", *by_class.index, "over RidgeCV", "sets better than RidgeCV")
    for method in regret:
        means = [regret[method].mean(), *by_class[method]]
        ratio, wins = (
            means[0] / regret["RidgeCV"].mean(),
            (regret[method] < regret["RidgeCV"]).sum(),
        )
        print_row(method, *(f"{mean:.3f}" for mean in means), f"{ratio:.2f}", str(wins))
    gains = regret["RidgeCV"] - regret["individual"]
    rest = regret.drop(gains.idxmax()).mean()
    print(f"\nWithout {gains.idxmax()}, over RidgeCV:", (rest / rest["RidgeCV"]).round(2).to_dict())
    by_seed = (
        runs.groupby(["seed", "set", "method"])["regret"].mean().unstack().groupby("seed").mean()
    )
    print("\nBy seed, over RidgeCV:", by_seed.div(by_seed["RidgeCV"], axis=0).round(2), sep="\n")
    print_header("method", "mean coverage", "lowest set", "widest set, in sd(y)")
    for method in OURS:
        sets = by_set.xs(method, level="method")
        shares = f"{sets['coverage'].mean():.1%}", f"{sets['coverage'].min():.1%}"
        print_row(method, *shares, sets["width"].max())


if __name__ == "__main__":
    main()
