"""Fit 100 million rows x 20 columns (16 GB) on two workers of 2 GB, then with one killed.

python benchmarks/cluster.py [--rows 100000000]
"""

import argparse
import os
import signal
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

from ridgeformula import RidgePrK

PARTITION = 500_000
SLOPES = np.linspace(-1, 1, 20)


def read(log, number, rows=PARTITION):
    """Make a partition, as a reader of files would, and note that it was read."""
    if rows:
        with open(log, "a") as file:
            print(number, file=file)
    rng = np.random.default_rng(number)
    x = rng.normal(size=(20, rows))
    x += rng.normal(size=rows)
    return (
        pd.DataFrame(x.T, copy=False).add_prefix("x").assign(y=SLOPES @ x + rng.normal(size=rows))
    )


def fit(count, log):
    start = time.perf_counter()
    frame = dd.from_map(partial(read, log), range(count), meta=read(log, 0, rows=0))
    results = RidgePrK.from_formula("y ~ .", frame).fit()
    seconds, reads = time.perf_counter() - start, len(log.read_text().split())
    print(f"{results.nobs:,} rows in {seconds:.1f} s; {reads} reads of {count} partitions")
    return results, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    count = parser.parse_args().rows // PARTITION
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="2GB",
        host="127.0.0.1",
        dashboard_address=None,
    )
    with cluster, Client(cluster) as client, tempfile.TemporaryDirectory() as folder:
        first, seconds = fit(count, Path(folder) / "first")
        print(f"Largest error in a slope: {np.abs(first.params.iloc[1:] - SLOPES).max():.1e}")
        workers = set(client.run(os.getpid).values())
        threading.Timer(seconds / 2, os.kill, [min(workers), signal.SIGKILL]).start()
        second, _ = fit(count, Path(folder) / "second")
        print("A worker was replaced:", set(client.run(os.getpid).values()) != workers)
        print(
            "The answer is identical:", second.k == first.k and second.params.equals(first.params)
        )


if __name__ == "__main__":
    main()
