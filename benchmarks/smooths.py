"""Smooth terms against mgcv: error, the coverage of bands, and CPU time. Needs Rscript.

python benchmarks/smooths.py [repeats] [seed]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from ridgeformula import RidgePrK

CURVES = {
    "none": lambda x: 0 * x,
    "line": lambda x: 2 * x,
    "sine": lambda x: np.sin(2 * np.pi * x),
    "bump": lambda x: 2 * np.exp(-(((x - 0.4) / 0.12) ** 2)),
}
LAGS = {
    "none": lambda j: 0 * j,
    "decay": lambda j: 0.5 * np.exp(-j / 5),
    "hump": lambda j: 0.4 * np.exp(-(((j - 8) / 4) ** 2)),
}
# The kind, the true shapes, the rows and the sd of the noise.
CASES = [
    *(("curve", [shape], 200, 1.0) for shape in CURVES),
    ("curve", ["line"], 200, 3.0),
    ("curve", ["sine"], 200, 3.0),
    ("curve", ["sine"], 200, 0.05),
    ("curve", list(CURVES), 200, 1.0),
    ("lags", ["none"], 150, 1.0),
    ("lags", ["decay"], 150, 1.0),
    ("lags", ["hump"], 150, 4.0),
    ("lags", ["hump"], 150, 0.2),
    ("curve", list(CURVES), 20_000, 1.0),
    ("lags", ["hump"], 20_000, 4.0),
]
MGCV = """
suppressMessages(library(mgcv))
for (file in commandArgs(TRUE)) {
  d <- read.csv(file); X <- as.matrix(d[-(1:2)]); y <- d$y
  terms <- paste0("s(", colnames(X), ", bs='ps')")
  seconds <- system.time(gcFirst = FALSE, fit <- if (grepl("lags[.]csv", file)) {
    gam(y ~ X, paraPen = list(X = list(crossprod(diff(diag(ncol(X)))))), method = "REML")
  } else gam(reformulate(terms, "y"), data = d, method = "REML"))
  cat(mean((fitted(fit) - d$mean)^2), sum(seconds[1:2]), "\\n")
}
"""


def simulate(kind, shapes, n, sd, rng):
    """The table, and the true curve that the band should cover."""
    if kind == "curve":
        x = rng.uniform(size=(n, len(shapes)))
        parts = [CURVES[shape](column) for shape, column in zip(shapes, x.T, strict=True)]
        mean, rest = sum(parts), sum(part.mean() for part in parts[:-1])
        truth = CURVES[shapes[-1]](np.linspace(x[:, -1].min(), x[:, -1].max(), 50)) + rest
    else:
        series = np.convolve(rng.normal(size=n + 42), 0.6 ** np.arange(20), "valid")
        x = np.lib.stride_tricks.sliding_window_view(series, 24)[:, ::-1]
        truth = LAGS[shapes[0]](np.arange(24))
        mean = x @ truth
    table = pd.DataFrame({"y": mean + sd * rng.normal(size=n), "mean": mean})
    return table.join(pd.DataFrame(x).add_prefix("x")), truth


def ours(kind, table, truth):
    names, start = list(table.columns[2:]), time.process_time()
    terms = [f"s({name})" for name in names] if kind == "curve" else names
    smooth = None if kind == "curve" else {"lags": names}
    fit = RidgePrK.from_formula("y ~ " + " + ".join(terms), table, smooth=smooth).fit()
    seconds = time.process_time() - start
    band = fit.effects(names[-1] if kind == "curve" else "lags")
    covered = ((band["lower"] <= truth) & (truth <= band["upper"])).mean()
    return ((fit.fittedvalues - table["mean"]) ** 2).mean(), seconds, covered


def main(repeats=20, seed=0):
    rng, rows, files = np.random.default_rng(seed), [], []
    with tempfile.TemporaryDirectory() as folder:
        for kind, shapes, n, sd in CASES:
            for _ in range(repeats if n < 1000 else 1):
                table, truth = simulate(kind, shapes, n, sd, rng)
                files.append(Path(folder, f"{len(files)}{kind}.csv"))
                table.to_csv(files[-1], index=False)
                rows.append([f"{kind} {'+'.join(shapes)} n={n} sd={sd}", *ours(kind, table, truth)])
        (script := Path(folder, "fit.R")).write_text(MGCV)
        output = subprocess.check_output(["Rscript", script, *files], text=True)
    found = pd.DataFrame(rows, columns=["case", "error", "seconds", "coverage"])
    found[["mgcv error", "mgcv seconds"]] = np.loadtxt(output.splitlines())
    means, medians = (found.groupby("case", sort=False).agg(how) for how in ("mean", "median"))
    figures = {
        "error / mgcv's": means["error"] / means["mgcv error"],
        "coverage": means["coverage"],
        "ms": 1000 * medians["seconds"],
        "mgcv ms": 1000 * medians["mgcv seconds"],
    }
    print(pd.DataFrame(figures).round(2).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
