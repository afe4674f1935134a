"""What the benchmarks share: test data, measures, a stopwatch and a table printer."""

import argparse
import time

import numpy as np
import pandas as pd


def make_frame(n, p, seed=0):
    """Correlated columns in mixed units, and a response of which they explain about half."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    x += rng.normal(size=(n, 3)) @ rng.normal(scale=0.6, size=(3, p))
    signal = x @ rng.normal(size=p)
    y = signal + rng.normal(scale=signal.std(), size=n)
    x *= 10.0 ** rng.uniform(-2, 3, p)
    x += rng.normal(size=p) * 10.0 ** rng.uniform(-2, 3, p)
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(p)]).assign(y=y)


def milliseconds(call, budget=1.0):
    """The best of as many calls as fit in the budget, in seconds. Slow calls run at least twice."""
    times = []
    while (len(times) < 2 and sum(times) < 5) or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def print_row(*cells):
    """One line of a Markdown table."""

    def text(cell):
        if isinstance(cell, str):
            return cell
        return "" if np.isnan(cell) else f"{cell:,.0f}" if cell >= 100 else f"{cell:#.3g}"

    print("| " + " | ".join(map(text, cells)) + " |", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def parser_with_parts(description, parts):
    """A command line on which ``--only`` picks among the benchmark's parts."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    return parser


def shape(text):
    """Rows and columns from an argument such as ``700x35``."""
    rows, columns = text.split("x")
    return int(rows), int(columns)


def read_sets(folder):
    """Each set of a folder: its name, its row of INDEX.csv, and its table."""
    for name, row in pd.read_csv(folder / "INDEX.csv", index_col="name").iterrows():
        yield name, row, pd.read_csv(folder / f"{name}.csv.gz")


def coverage(prediction, y):
    """The share of the values that lie in their 95% prediction intervals."""
    low, high = prediction.conf_int(obs=True).T
    return np.mean((low <= y) & (y <= high))


def least_error(model, new_x, new_y):
    """The test MSE of the single k that is best for these test rows."""
    path = model.path(np.r_[np.logspace(-6, 8, 300), np.inf]).to_numpy()
    return ((new_y - path[:, :1] - path[:, 1:] @ new_x.T) ** 2).mean(axis=1).min()
