"""CPU time and peak memory of each method with groups and with time, at a size and ten times it.

python benchmarks/growth.py [rows]
"""

import sys
import time
import tracemalloc

import numpy as np

from ridgeformula import RidgeError, RidgePrK
from ridgeformula.selection import METHODS


def cost(n, role, options):
    """Seconds and megabytes to fit and assess. Ten rows share a group or a time."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 5))
    y = x.sum(axis=1) + 3 * rng.normal(size=n)
    tracemalloc.start()
    start = time.process_time()
    results = RidgePrK(y, x, **{role: np.arange(n) // 10}).fit(**options)
    _ = results.msep, results.bse, results.pvalues
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak / 1e6])


if __name__ == "__main__":
    n = int(sys.argv[1]) if sys.argv[1:] else 2000
    ways = [{"method": name} for name in METHODS] + [{"individual": True}, {"blocks": "terms"}]
    for role in "groups", "time":
        RidgePrK(np.arange(99) % 7, np.eye(99)[:, :3]).fit(blocks="terms").summary()  # imports
        for options in ways:
            try:
                small, large = (cost(rows, role, options) for rows in (n, 10 * n))
                print(role, options, large.round(2), "ratios", (large / small).round(1), flush=True)
            except RidgeError as error:
                print(role, options, error)
