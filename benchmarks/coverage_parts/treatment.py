"""Debiased intervals for a treatment that the controls confound, where OLS has too few rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from timing import print_header, print_row

from ridgeformula import RidgePrK

EFFECT = 0.5
GROUP_SIZE, SHARED = 5, 0.5  # in a panel: the share of each variance that a group has in common
PERSISTENCE = 0.8  # of a series


class Setting(NamedTuple):
    columns: str = "AR"  # or "independent" or "markers"
    confounding: str = "dense"  # or "sparse", "partial" or "none"
    treatment: str = "numeric"  # or "binary", "factor", "two" or "penalised"
    n: int = 100
    p: int = 200


SETTINGS = {
    "markers, dense": Setting("markers"),
    "markers, sparse": Setting("markers", "sparse"),
    "independent, dense": Setting("independent"),
    "independent, sparse": Setting("independent", "sparse"),
    "AR, dense": Setting(),
    "AR, sparse": Setting(confounding="sparse"),
    "AR, partial": Setting(confounding="partial"),
    "AR, none": Setting(confounding="none"),
    "binary treatment": Setting(treatment="binary"),
    "three levels": Setting(treatment="factor"),
    "two treatments": Setting(treatment="two"),
    "penalised, by t_test": Setting(treatment="penalised"),
    "60 x 600": Setting(n=60, p=600),
    "60 x 53": Setting(n=60, p=53),
    "12 x 2": Setting(n=12, p=2),
}


def autoregression(values, correlation):
    """Along the first axis, with the variance kept."""
    for at in range(1, len(values)):
        values[at] = correlation * values[at - 1] + (1 - correlation**2) ** 0.5 * values[at]
    return values


def draw(rng, rows, n, width):
    """Standard normal columns, whose rows are independent, a panel or a series."""
    values = rng.normal(size=(n, width))
    if rows == "panel":
        shared = rng.normal(size=(n, width))[np.arange(n) // GROUP_SIZE]
        return SHARED**0.5 * shared + (1 - SHARED) ** 0.5 * values
    return autoregression(values, PERSISTENCE) if rows == "series" else values


def simulate(rng, setting, rows):
    """A model whose controls explain half of the treatment, and two thirds of the rest of y."""
    n, p = setting.n, setting.p
    # In half the runs only the errors are dependent, so that the controls cannot stand in for them.
    x = draw(rng, rows if rng.random() < 0.5 else "independent", n, p)
    if setting.columns != "independent":
        x = autoregression(x.T, 0.9 if setting.columns == "markers" else 0.7).T
    if setting.columns == "markers":
        x = np.digitize(x, [-0.5, 0.8]).astype(float)

    def signal():
        count = 5 if setting.confounding == "sparse" else p
        values = x[:, rng.choice(p, count, replace=False)] @ rng.normal(size=count)
        return (values - values.mean()) / values.std()

    cause, noise = signal(), draw(rng, rows, n, 3)
    share = {"none": 0.0, "partial": 0.5}.get(setting.confounding, 1.0)
    y = 2**0.5 * (share**0.5 * cause + (1 - share) ** 0.5 * signal()) + noise[:, 0]
    table = pd.DataFrame(x).add_prefix("x")
    d, name, free = cause + noise[:, 1], "d", ["d"] * (setting.treatment != "penalised")
    if setting.treatment == "binary":
        d = (d > 0).astype(float)
    if setting.treatment == "two":
        other = signal()
        table, free = table.assign(e=other + cause / 2 + noise[:, 2]), ["d", "e"]
        y += other + table["e"]
    if setting.treatment == "factor":
        level = np.digitize(d, np.quantile(d, [1 / 3, 2 / 3]))
        y, d, name = y + EFFECT * (level == 2), np.array(list("abc"))[level], "d[T.c]"
    else:
        y += EFFECT * d
    keys = {"panel": {"groups": np.arange(n) // GROUP_SIZE}, "series": {"time": np.arange(n)}}
    table = table.assign(d=d, y=y)
    return RidgePrK.from_formula("y ~ .", table, unpenalized=free, **keys.get(rows, {})), name


def measure(setting, rows, runs, seed):
    """The share of 95% intervals that cover the effect, and their median width."""
    rng, bounds = np.random.default_rng(seed), []
    for _ in range(runs):
        model, name = simulate(rng, setting, rows)
        # Debiased tests do not depend on k, so none is chosen.
        bounds.append(model.fit(k=1).t_test(name).conf_int()[0])
    low, high = np.transpose(bounds)
    return np.mean((low <= EFFECT) & (high >= EFFECT)), np.median(high - low)


def treatment(options):
    """A 5% test of the true effect rejects whenever the interval misses it."""
    kinds, shares = ("independent", "panel", "series"), []
    print_header("covered (median width)", *kinds)
    for at, (name, setting) in enumerate(SETTINGS.items()):
        cells = [measure(setting, rows, options.runs, [options.seed, at]) for rows in kinds]
        shares.append([share for share, _ in cells])
        print_row(name, *(f"{share:.0%} ({width:.2f})" for share, width in cells))
    print_row("5% tests reject", *(f"{1 - share:.1%}" for share in np.mean(shares, axis=0)))
