"""What holes in the predictors cost: missing="impute" against means and scikit-learn.

    python benchmarks/missing.py FOLDER [--draws 2] [--seed 0] [--peer-columns 25]

FOLDER is that of prediction.py. A tenth of the cells is removed at random, from training and test
rows alike. The loss is log(test MSE / test MSE of our fit with no cell removed). IterativeImputer
is slow, and runs only on the sets with at most --peer-columns columns.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import coverage, read_sets

from ridgeformula import RidgePrK


def one_draw(data, rng, peer_columns):
    x, y = data.drop(columns="y").to_numpy(float), data["y"].to_numpy(float)
    size = min(int(0.7 * len(y)), 200)
    train, test = np.split(rng.permutation(len(y))[: size + 300], [size])
    holed = np.where(rng.random(x.shape) < 0.1, np.nan, x)
    by_means = np.where(np.isnan(holed), np.nanmean(holed[train], axis=0), holed)

    def fit(values, **options):
        return RidgePrK(y[train], values[train], check_data=False, **options).fit()

    def log_mse(predicted):
        return np.log(np.mean((y[test] - np.asarray(predicted)) ** 2))

    whole = log_mse(fit(x).predict(x[test]))
    found = {"means": log_mse(fit(by_means).predict(by_means[test])) - whole}
    start = time.process_time()
    results = fit(holed, missing="impute")
    own = log_mse(results.predict(holed[test]))
    found |= {"impute": own - whole, "seconds": time.process_time() - start}
    found["coverage"] = coverage(results.get_prediction(holed[test]), y[test])
    found["log(msep / test)"] = np.log(results.msep * y[train].var(ddof=1)) - own
    if x.shape[1] <= peer_columns:
        peer = make_pipeline(IterativeImputer(), StandardScaler(), RidgeCV(np.logspace(-4, 6, 100)))
        start = time.process_time()
        found["peer"] = log_mse(peer.fit(holed[train], y[train]).predict(holed[test])) - whole
        found["times as fast"] = (time.process_time() - start) / found["seconds"]
    return found


def simulated(rng, n=200, runs=1000):
    """A null predictor v, correlated 0.7 with a strong one, u, that a third of the rows lack.

    They are the rows with a high w.
    """
    for _ in range(runs):
        u, noise, w, error = rng.normal(size=(4, 3 * n))
        data = pd.DataFrame({"u": u, "v": 0.7 * u + 0.51**0.5 * noise, "w": w})
        data["y"] = 2 * u + w + error
        data.loc[(w > 0.43), "u"] = np.nan
        train, test = data[:n], data[n:]
        results = RidgePrK.from_formula("y ~ u + v + w", train, missing="impute").fit()
        found = {
            "v rejected at 5%": results.pvalues["v"] < 0.05,
            "msep": results.rmsep**2,
            "test MSE": np.mean((test.y - results.predict(test)) ** 2),
        }
        for name, rows in ("with a hole", test[test.u.isna()]), ("complete", test.dropna()):
            found[f"coverage, {name}"] = coverage(results.get_prediction(rows), rows.y)
        yield found


def seconds_to_build(x, rng):
    y, x = x.sum(axis=1), np.where(rng.random(x.shape) < 0.1, np.nan, x)
    start = time.process_time()
    RidgePrK(y, x, missing="impute")
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peer-columns", type=int, default=25)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rng, rows = np.random.default_rng(options.seed), {}
    for name, _, data in read_sets(options.folder):
        draws = [one_draw(data, rng, options.peer_columns) for _ in range(options.draws)]
        rows[name] = pd.DataFrame(draws).mean()
    table = pd.DataFrame(rows).T
    means = {"mean": table.mean(), "mean, with the peer": table.dropna().mean()}
    print(pd.concat([table, pd.DataFrame(means).T]).round(3).to_string())
    print(pd.DataFrame(simulated(rng)).mean().round(3).to_string())
    markers = (rng.random((400, 5000)) < 0.1).cumsum(axis=1) % 2.0  # neighbours are alike
    for x in markers, rng.normal(size=(200_000, 20)) + rng.normal(size=(200_000, 1)):
        print(f"{x.shape}: {seconds_to_build(x, rng):.1f} s to build the model")


if __name__ == "__main__":
    main()
