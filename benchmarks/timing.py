"""What the speed benchmarks share: test data, a stopwatch and a table printer."""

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
