"""No cliffs: one more row, a ninth digit or the order of the rows never makes a result jump."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from ridgeformula import PrK, RidgePrK
from ridgeformula.core import steps
from ridgeformula.resampling.pilot import cautious_pilot
from tests.algebra import ridge, variances

FITS = {
    "prk": {},
    "gcv": {"method": "gcv"},
    "loocv": {"method": "loocv"},
    "reml": {"method": "reml"},
    "individual": {"individual": True},
    "blocks": {"blocks": {"first": ["x1", "x2", "x3"]}},
}
each_fit = pytest.mark.parametrize("options", FITS.values(), ids=FITS)


def table(n, p, seed=0):
    """Correlated columns, of which one is a rare indicator, one a marker and one skewed."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2
    x[:, 0], x[:, 1], x[:, 2] = np.arange(n) % 25 == 3, rng.binomial(2, 0.04, n), np.exp(x[:, 2])
    x[:2, 1] = 1, 2
    return x, x @ rng.normal(size=p) / p**0.5 + rng.normal(size=n)


def assert_no_jump(figures):
    """Figures (sizes, any), whose two middle changes are those to and from the threshold."""
    changes = np.abs(np.diff(np.log(figures), axis=0))
    middle = [len(changes) // 2 - 1, len(changes) // 2]
    across, elsewhere = changes[middle].max(axis=0), np.delete(changes, middle, axis=0).max(axis=0)
    assert (across <= elsewhere).all(), (across, elsewhere)


def around(x, y, threshold, fit, reach=8):
    """k and msep at each size near a threshold. The two rows that cross it are mild ones, near
    the centre, so that only a change of rule can make them count for more than the rest."""
    x, y, at = x.copy(), y.copy(), [threshold - 1, threshold]
    x[at, :2], x[at, 2:] = 0, (x[at, 2:] + 3 * x[:, 2:].mean(axis=0)) / 4
    before = RidgePrK(y[: threshold - 1], x[: threshold - 1]).fit()
    y[at] = before.predict(x[at]) + before.scale**0.5 * np.array([0.8, -0.8])
    fits = (fit(RidgePrK(y[:n], x[:n])) for n in range(threshold - reach, threshold + reach + 1))
    return [(results.k, results.msep) for results in fits]


@each_fit
@pytest.mark.parametrize(
    ("threshold", "p"),
    [(160, 30), (256, 30), (800, 30), (41, 40), (120, 6), (240, 6)],
    ids=["160", "256", "800", "saturated", "20 a column", "40 a column"],
)
def test_a_row_across_a_threshold_counts_for_no_more_than_another(threshold, p, options):
    x, y = table(threshold + 8, p)
    assert_no_jump(around(x, y, threshold, lambda model: model.fit(**options)))


def test_a_row_across_three_rows_a_column_counts_for_no_more_than_another():
    x, y = table(820, 268)  # with the ones and y, 270 columns
    assert_no_jump(around(x, y, 810, RidgePrK.fit, reach=5))


@each_fit
def test_rows_and_their_root_give_the_same_fit(options, monkeypatch):
    x, y = table(300, 20)
    kept = RidgePrK(y, x).fit(**options)
    expected = kept.k, kept.msep
    monkeypatch.setattr("ridgeformula.core.rows._FEW_ROWS", 0)
    reduced = RidgePrK(y, x).fit(**options)
    assert_allclose((reduced.k, reduced.msep), expected, rtol=1e-6)


@pytest.mark.parametrize("threshold", [41, 61])
def test_the_pilot_of_random_splits_changes_its_criterion_gradually(threshold):
    class Pilot:
        def select(self, problem, rng):
            return cautious_pilot(problem.spectrum).k

    x, y = table(threshold + 8, 20)
    assert_no_jump(around(x, y, threshold, lambda model: model.fit(Pilot())))


def shown(x, y, new, **options):
    results = RidgePrK(y, x).fit(**options)
    ends = results.get_prediction(new).conf_int(obs=True)
    return np.r_[results.k, results.msep, results.params, np.ravel(ends)]


@each_fit
@pytest.mark.parametrize("shape", [(60, 8), (30, 70), (400, 12), (900, 50)], ids=str)
def test_ninth_digits_row_order_and_the_seed_change_nothing_that_shows(shape, options):
    x, y = table(*shape)
    rng = np.random.default_rng(1)
    order, expected = rng.permutation(len(y)), shown(x, y, x[:3], **options)
    nudged = (values + 1e-9 * rng.normal(size=values.shape) for values in (x, y))
    assert_allclose(shown(*nudged, x[:3], **options), expected, rtol=1e-5, atol=1e-6)
    assert_allclose(shown(x[order], y[order], x[:3], rng=5, **options), expected, 1e-5, 1e-6)


def test_a_ninth_digit_changes_nothing_in_the_papers_method():
    x, y = table(60, 8)
    x = x[:, 2:]  # a split may train on none of a rare column, and then its k_i can fit the digit
    nudged = x + 1e-9 * np.random.default_rng(1).normal(size=x.shape)
    ks = [RidgePrK(y, values).fit(PrK.paper()).k for values in (x, nudged)]
    assert_allclose(*ks, rtol=1e-5)


def in_partitions(y, x):
    dd = pytest.importorskip("dask.dataframe")
    rows = pd.DataFrame(x).add_prefix("x").assign(y=y)
    return RidgePrK.from_formula("y ~ .", dd.from_pandas(rows, npartitions=4))


@pytest.mark.parametrize("n", [100, 1000])
@pytest.mark.parametrize(
    "model",
    [RidgePrK, lambda y, x: RidgePrK(y, sparse.csr_array(x)), in_partitions],
    ids=["dense", "sparse", "dask"],
)
def test_the_floor_on_a_scale_fades_as_a_value_strays(model, n):
    x, y = table(n, 4)
    for stray in (1e-9, 0.02, 0.05, 0.09, 0.2):
        x[-1, :2] = stray, 1 - stray
        floors = 0.3 * max(1 - (stray / 0.1) ** 2, 0) ** 2 * np.array([1, 1, 0, 0])
        expected = ridge(x, y, n * np.maximum(variances(x), floors**2))
        assert_allclose(model(y, x).fit(k=n).params, expected, rtol=1e-7)


def test_the_step_is_the_same_however_the_rows_are_cut_and_ordered():
    rng = np.random.default_rng(0)
    levels = rng.binomial(rng.integers(1, 4, (600, 1)), rng.uniform(0, 0.4, (600, 1)), (600, 60))
    x = levels + rng.uniform(0, 0.06, (600, 1)) * rng.normal(size=levels.shape)
    x[::2] = np.sort(x[::2])  # so that early pieces have only one level
    span = np.ptp(x, axis=1)
    expected = np.zeros(len(x))
    for count in (2, 3):
        step, points = span / (count - 1), np.linspace(x.min(axis=1), x.max(axis=1), count)
        stray = np.abs(x - points[..., None]).min(axis=0).max(axis=1) / step
        expected = np.maximum(expected, step * (1 - (stray / 0.1) ** 2).clip(0) ** 2)
    assert 0.2 < np.mean(expected > 0) < 0.8
    for count in (1, 2, 7, 60):
        wanted, pieces = np.ones(len(x), bool), np.array_split(x, count, axis=1)
        in_turn, as_sparse, merged = (steps.first_seen(x, wanted) for _ in range(3))
        for piece in pieces:
            own = steps.first_seen(piece, wanted)
            steps.update(own, piece)
            steps.update(in_turn, piece)
            steps.update(as_sparse, steps.extremes(sparse.csr_array(piece.T)))
            merged = steps.merged(merged, own)
        for seen in (in_turn, as_sparse, merged):
            assert_allclose(steps.steps(seen), expected, atol=1e-12)


def test_k_does_not_jump_where_a_block_loses_its_variance():
    rng = np.random.default_rng(0)
    x = np.linalg.qr(np.c_[np.ones(80), rng.normal(size=(80, 9))])[0][:, 1:]
    rest = x[:, 3:] @ rng.normal(0, 5, 6) + (np.eye(80) - x @ x.T) @ rng.normal(size=80)
    blocks = {"weak": ["x1", "x2", "x3"]}

    def at(signal):
        return RidgePrK(rest + signal * x[:, :3].sum(axis=1), x).fit("reml", blocks=blocks)

    low, high = 0.0, 3.0
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if np.isinf(at(middle).penalties["x1"]) else (low, middle)
    assert 0 < low < high < 3
    assert_allclose(at(high).k, at(low).k, rtol=0.005)
