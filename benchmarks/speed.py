"""Time a fit against the peers, in one run and on the same threads.

python benchmarks/speed.py [--threads 1] [--seed 0]
"""

import argparse

import numpy as np
import statsmodels.formula.api as smf
from fastridge import RidgeEM
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import make_frame, milliseconds, print_header, print_row

from ridgeformula import RidgePrK

SHAPES = [
    (60, 15),
    (1_000, 50),
    (10_000, 200),
    (100_000, 50),
    (1_000_000, 20),
    (100_000, 300),
    (60, 401),
    (200, 5_000),
    (2_000, 1_000),
]
ALPHAS = np.logspace(-3, 5, 100)


def time_all(n, p, seed):
    frame = make_frame(n, p, seed)
    x, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()

    def prk():
        results = RidgePrK.from_formula("y ~ .", frame).fit()
        return results.params, results.msep, results.k_distribution

    def ridge_cv(mode):
        return lambda: RidgeCV(ALPHAS, gcv_mode=mode).fit(StandardScaler().fit_transform(x), y)

    # On tall data "eigen" is slower, and in older releases it forms an n x n matrix.
    modes = ["svd", "eigen"] if n <= 2_000 else ["svd"]
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    return (
        milliseconds(prk),
        milliseconds(lambda: RidgePrK.from_formula("y ~ .", frame).fit("gcv").params),
        min(milliseconds(ridge_cv(mode)) for mode in modes),
        milliseconds(lambda: RidgeEM().fit(x, y)),
        milliseconds(lambda: smf.ols(formula, frame).fit()) if p < min(n, 400) else np.nan,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    times = {}
    print_header("rows x columns", "PrK", "GCV", "RidgeCV", "EM", "OLS")
    with threadpool_limits(options.threads):
        for n, p in SHAPES:
            times[f"{n:,} x {p:,}"] = row = time_all(n, p, options.seed)
            print_row(f"{n:,} x {p:,}", *row)
    titles = "PrK vs RidgeCV", "PrK vs fastest", "PrK vs OLS", "GCV vs RidgeCV", "GCV vs fastest"
    print_header("rows x columns", *titles)
    for shape, (prk, gcv, ridge_cv, em, ols) in times.items():
        best = np.nanmin([ridge_cv, em, ols])
        print_row(shape, ridge_cv / prk, best / prk, ols / prk, ridge_cv / gcv, best / gcv)
    mean = np.exp(np.mean([np.log(row[2] / row[0]) for row in times.values()]))
    print(f"\nPrK against RidgeCV, geometric mean: {mean:.1f}")


if __name__ == "__main__":
    main()
