"""Binary and count responses, against cv.glmnet and LogisticRegressionCV.

    python benchmarks/families.py [FOLDER] [--only binary counts speed] [--draws 3] [--seed 100]

FOLDER holds binary/ and counts/. Each has an INDEX.csv with a column `name`, and for each name a
name.csv.gz of numeric predictors and the response y. Rscript must have glmnet.
"""

import subprocess
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, xlogy
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import make_frame, parser_with_parts, print_header, print_row, read_sets

from ridgeformula import RidgePrK

SIZES, N_TEST, LEAST_EVENTS = (50, 100, 200), 1000, 4
SHAPES = [(300, 12), (5000, 100), (100_000, 30), (150, 4000)]

# Each file holds n, y and the columns, and is overwritten with the CPU time and the coefficients.
GLMNET = """
suppressMessages(library(glmnet)); set.seed(1); given <- commandArgs(TRUE)
invisible(glmnet(diag(4), 1:4))
for (file in list.files(given[1], full.names = TRUE)) {
  v <- readBin(file, "double", file.size(file) / 8); rows <- matrix(v[-1], v[1])
  took <- system.time(gcFirst = FALSE, b <- tryCatch(suppressWarnings(as.numeric(coef(
    cv.glmnet(rows[, -1], rows[, 1], family = given[2], alpha = 0), s = "lambda.min"))),
    error = function(e) rep(NaN, ncol(rows))))
  writeBin(c(took[[1]] + took[[2]], b), file)
}
"""


def glmnet(tables, family):
    """For each (x, y): the seconds that cv.glmnet took, and then its coefficients."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{at:06}") for at in range(len(tables))]
        for file, (x, y) in zip(files, tables, strict=True):
            np.r_[len(y), y, x.T.ravel()].tofile(file)
        subprocess.run(["Rscript", "-e", GLMNET, folder, family], check=True)
        return [np.fromfile(file) for file in files]


def scikit(x, y):
    scaler = StandardScaler().fit(x)
    fit = LogisticRegressionCV(scoring="neg_log_loss").fit(scaler.transform(x), y)
    slopes = fit.coef_[0] / scaler.scale_
    return np.r_[fit.intercept_ - scaler.mean_ @ slopes, slopes]


def deviance(family, y, eta):
    if family == "binomial":
        return 2 * np.mean(np.logaddexp(0, eta) - y * eta)
    return 2 * np.mean(xlogy(y, y) - y * eta - y + np.exp(eta.clip(max=300)))


def least_deviance(family, x, y, new_x, new_y):
    """At the k that is best for the test rows, by Newton's method on columns over their sd."""
    scaler = StandardScaler().fit(x)
    axes = np.linalg.svd(scaler.transform(x), full_matrices=False)[2].T
    z, new_z = (np.c_[np.ones(len(each)), scaler.transform(each) @ axes] for each in (x, new_x))
    b, found = np.zeros(z.shape[1]), []
    b[0] = np.log(y.mean() / (1 - y.mean()) if family == "binomial" else y.mean())
    for k in y.mean() * np.logspace(6, -2, 50):
        penalty = np.r_[0, np.full(len(b) - 1, k)]
        for _ in range(3):
            mean = expit(z @ b) if family == "binomial" else np.exp(z @ b)
            weights = mean * (1 - mean) if family == "binomial" else mean
            hessian = z.T * weights @ z + np.diag(penalty)
            b += np.linalg.solve(hessian, z.T @ (y - mean) - penalty * b)
        found.append(deviance(family, new_y, new_z @ b))
    return np.nanmin(found)


def calibration_slope(y, eta):
    """1 is right. Below it the predictions are too bold, and above it too timid."""
    if not eta.std() > 1e-9:
        return np.inf
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky")
    return fit.fit(((eta - eta.mean()) / eta.std())[:, None], y).coef_.item() / eta.std()


def draws(folder, family, count, seed):
    for at, (name, _, table) in enumerate(read_sets(folder)):
        x, y = table.drop(columns="y").to_numpy(float), table["y"].to_numpy(float)
        rng = np.random.default_rng([seed, at])
        for size in sorted({min(size, int(0.7 * len(y))) for size in SIZES}):
            left = count
            while left:
                train, test = np.split(rng.permutation(len(y))[: size + N_TEST], [size])
                events = np.count_nonzero(y[train])
                if min(events, size - events * (family == "binomial")) >= LEAST_EVENTS:
                    varied, left = x[:, np.ptp(x[train], axis=0) > 0], left - 1
                    yield name, varied[train], y[train], varied[test], y[test]


def regret(folder, family, options):
    cases, found = list(draws(options.folder / folder, family, options.draws, options.seed)), []
    theirs = glmnet([case[1:3] for case in cases], family)
    for (name, x, y, new_x, new_y), from_r in zip(cases, theirs, strict=True):
        if np.isnan(from_r).any():
            continue
        ours = RidgePrK(y, x, family=family, check_data=False).fit().params.to_numpy()
        fits = {"PrK": ours, "cv.glmnet": from_r[1:]}
        if family == "binomial":
            fits["LogisticRegressionCV"] = scikit(x, y)
        least = least_deviance(family, x, y, new_x, new_y)
        for method, b in fits.items():
            eta = b[0] + new_x @ b[1:]
            slope = calibration_slope(new_y, eta) if family == "binomial" else np.nan
            found.append((name, method, np.log(deviance(family, new_y, eta) / least), slope))
    found = pd.DataFrame(found, columns=["set", "method", "regret", "slope"])
    by_set = found.pivot_table("regret", "set", "method")
    print_header(
        folder, "regret", "sets where PrK is ahead", "PrK's worst set", "slope: 10% to 90%"
    )
    for method, rows in found.groupby("method", sort=False):
        behind = by_set["PrK"] - by_set[method]
        against = f"{(behind < 0).sum()} of {len(behind)}", f"{behind.max():+.3f} {behind.idxmax()}"
        spread = "{:.2f} to {:.2f}".format(
            *np.quantile(rows["slope"], [0.1, 0.9], method="nearest")
        )
        print_row(
            method,
            f"{by_set[method].mean():.3f}",
            *(("", "") if method == "PrK" else against),
            spread if family == "binomial" else "",
        )


def cpu_milliseconds(call):
    """The best of the calls that fit in a second."""
    times = []
    while sum(times) < 1:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def fit_frame(frame, family):
    return RidgePrK.from_formula("y ~ .", frame, family=family).fit().params


def speed(options):
    print_header(
        "rows x columns", "PrK", "LogisticRegressionCV", "cv.glmnet", "MB", "least squares"
    )
    for n, p in SHAPES:
        frame = make_frame(n, p)
        frame["y"] = (frame["y"] > frame["y"].median()).astype(float)
        x, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()
        ours, plain = (partial(fit_frame, frame, family) for family in ("binomial", "gaussian"))
        ours(), plain()
        print_row(
            f"{n:,} x {p:,}",
            cpu_milliseconds(ours),
            cpu_milliseconds(partial(scikit, x, y)),
            1000 * glmnet([(x, y)], "binomial")[0][0] if options.time_glmnet else np.nan,
            megabytes(ours),
            megabytes(plain),
        )


def main():
    parts = {
        "binary": partial(regret, "binary", "binomial"),
        "counts": partial(regret, "counts", "poisson"),
        "speed": speed,
    }
    parser = parser_with_parts(__doc__, parts)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--draws", type=int, default=3, help="for each set and size")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--time-glmnet", action="store_true", help="slow on the larger tables")
    options = parser.parse_args()
    if options.folder is None and options.only != ["speed"]:
        parser.error("binary and counts need FOLDER")
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in options.only:
            parts[part](options)


if __name__ == "__main__":
    main()
