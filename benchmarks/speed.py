"""Time a fit against the peers, in one run and on the same threads.

    python benchmarks/speed.py [--only small tall wide] [--sizes 700x35 ...] [--threads 1]

Times are in milliseconds. Ours run from the formula: "PrK" to params and msep, "PrK, all" on to
the k_i and the summary, and "GCV, summary" to its summary. The peers but OLS take arrays.
"""

import sys

import numpy as np
import statsmodels.formula.api as smf
from fastridge import RidgeEM
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import make_frame, milliseconds, parser_with_parts, print_header, print_row, shape

from ridgeformula import RidgePrK

SHAPES = {
    "small": [(60, 15), (700, 35), (1_000, 50)],
    "tall": [(5_000, 500), (10_000, 200), (100_000, 50), (1_000_000, 20), (100_000, 300)],
    "wide": [(60, 401), (150, 3_000), (200, 5_000), (2_000, 1_000), (3_000, 20_000)],
}
ALPHAS = np.logspace(-3, 5, 100)


def time_all(n, p, seed):
    frame = make_frame(n, p, seed)
    x, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()

    def fit(method="prk"):
        return RidgePrK.from_formula("y ~ .", frame).fit(method)

    def headline():
        results = fit()
        return results.params, results.msep

    def everything():
        results = fit()
        return results.k_distribution, str(results.summary())

    def ridge_cv(mode):
        return lambda: RidgeCV(ALPHAS, gcv_mode=mode).fit(StandardScaler().fit_transform(x), y)

    # On many rows, "eigen" forms an n x n matrix in older releases, and "auto" avoids that.
    modes = ["eigen"] if p > 3 * n > 1_000 else ["svd", "eigen" if n <= 2_000 else "auto"]
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    return (
        milliseconds(headline),
        milliseconds(everything),
        milliseconds(lambda: str(fit("gcv").summary())),
        min(milliseconds(ridge_cv(mode)) for mode in modes),
        # EM takes the SVD of the whole matrix. At the largest size it is left out, to save time.
        milliseconds(lambda: RidgeEM().fit(x, y)) if n * p * min(n, p) < 1e11 else np.nan,
        milliseconds(lambda: smf.ols(formula, frame).fit()) if p < min(n, 600) else np.nan,
    )


def main():
    parser = parser_with_parts(__doc__, SHAPES)
    parser.add_argument("--sizes", type=shape, nargs="+", help="in place of the usual sizes")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sys.setrecursionlimit(10_000)  # patsy recurses along the sum in statsmodels' formula
    times = {}
    print_header("rows x columns", "PrK", "PrK, all", "GCV, summary", "RidgeCV", "EM", "OLS")
    with threadpool_limits(options.threads):
        for n, p in options.sizes or [size for part in options.only for size in SHAPES[part]]:
            times[f"{n:,} x {p:,}"] = row = time_all(n, p, options.seed)
            print_row(f"{n:,} x {p:,}", *row)
    print("\nThe ratios of speed. Below 1, the second is faster.")
    titles = "PrK vs RidgeCV", "PrK vs fastest", "PrK vs OLS", "PrK, all vs fastest"
    print_header("rows x columns", *titles, "GCV, summary vs PrK, all")
    for size, (prk, whole, gcv, ridge_cv, em, ols) in times.items():
        best = np.nanmin([ridge_cv, em, ols])
        print_row(size, ridge_cv / prk, best / prk, ols / prk, best / whole, whole / gcv)
    mean = np.exp(np.mean([np.log(row[3] / row[0]) for row in times.values()]))
    print(f"\nPrK against RidgeCV, geometric mean: {mean:.1f}")


if __name__ == "__main__":
    main()
