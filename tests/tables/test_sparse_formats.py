"""Each sparse format gives the dense result, with each role, on both sides of each switch."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from ridgeformula import RidgeError, RidgePrK


def repeated(kind):
    """Every entry stored as two halves, out of order."""

    def build(x):
        once = kind(x)
        spans = zip(once.indptr[:-1], once.indptr[1:], strict=True)
        at = np.concatenate([np.tile(np.arange(a, b)[::-1], 2) for a, b in spans])
        return kind((once.data[at] / 2, once.indices[at], 2 * once.indptr), once.shape)

    return build


FORMATS = {
    f"{name}_{kind}": getattr(sparse, f"{name}_{kind}")
    for name in ("csr", "csc", "coo", "dok", "lil", "bsr")
    for kind in ("array", "matrix")
} | {"repeated csr": repeated(sparse.csr_array), "repeated csc": repeated(sparse.csc_matrix)}
# Sparse columns from 201 rows, sparse products from 81 rows and columns, and a root from 801 rows.
SHAPES = [(200, 5), (201, 5), (800, 5), (801, 5)]
WIDE = [(80, 90), (81, 90), (201, 81), (201, 82), (201, 210), (800, 90), (801, 90)]
ROLES = {
    "none": lambda n: {},
    "weights": lambda n: {"weights": np.arange(n) % 4.0},
    "groups": lambda n: {"groups": np.arange(n) % 20},
    "time": lambda n: {"time": np.arange(n)},
}


def counts(n, p):
    rng = np.random.default_rng(n + p)
    x = rng.integers(1, 5, (n, p)) * (rng.random((n, p)) < 0.3) * 1.0
    x[:, 1] = 1
    return x[:, 0] - x[:, 2] + rng.normal(size=n), x


def assert_same(ours, theirs):
    assert list(ours.params.index) == list(theirs.params.index)
    assert_allclose(ours.params, theirs.params, rtol=1e-6, atol=1e-9)
    assert_allclose(ours.bse, theirs.bse, rtol=1e-6)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("n", [200, 201])
def test_every_format_fits_and_predicts_as_dense(name, n):
    y, x = counts(n, 5)
    ours, theirs = (RidgePrK(y, given).fit(k=3) for given in (FORMATS[name](x), x))
    assert list(ours.params.index) == ["x1", "const", "x2", "x3", "x4"]
    assert_same(ours, theirs)
    for rows in (x, x[:1]):
        assert_allclose(ours.predict(FORMATS[name](rows)), theirs.predict(rows))


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("shape", SHAPES + WIDE, ids=str)
def test_every_role_on_both_sides_of_every_switch(role, shape):
    y, x = counts(*shape)
    frame = pd.DataFrame(x).add_prefix("v")
    name = list(FORMATS)[(sum(shape) + list(ROLES).index(role)) % len(FORMATS)]
    pair = (FORMATS[name](x), x)
    if shape[0] <= 81 or role == "none":
        pair = (frame.astype(pd.SparseDtype(float, 0)), frame)
    assert_same(*(RidgePrK(y, given, **ROLES[role](len(y))).fit(k=3) for given in pair))


@pytest.mark.parametrize("name", ["repeated csr", "repeated csc"])
def test_the_callers_repeated_entries_are_left_alone(name):
    y, x = counts(201, 5)
    given, kept = FORMATS[name](x), FORMATS[name](x)
    RidgePrK(y, given).fit(k=3).predict(given)
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(given, part), getattr(kept, part))


@pytest.mark.parametrize("n", [200, 201])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_any_dtype_is_numbers(dtype, n):
    y, x = counts(n, 5)
    x = x.astype(dtype)
    ours, theirs = (RidgePrK(y, m).fit(k=3) for m in (sparse.csr_array(x), x.astype(float)))
    assert_same(ours, theirs)
    assert_allclose(ours.predict(sparse.csr_array(x[:3])), theirs.fittedvalues[:3])


@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.dok_array])
def test_a_sparse_vector_is_a_row_a_column_a_response_or_weights(kind):
    y, x = counts(201, 5)
    results = RidgePrK(y, x).fit(k=3)
    assert_allclose(results.predict(kind(x[3])), results.predict(x[3:4]))
    w = x[:, 3] + 1
    ours = RidgePrK(kind(y), kind(x[:, 0]), weights=kind(w[:, None])).fit(k=3)
    assert_same(ours, RidgePrK(y, x[:, 0], weights=w).fit(k=3))
    both = np.column_stack([y, y**2])
    assert_allclose(*(RidgePrK(given, x).fit(k=3).params for given in (kind(both), both)))
    with pytest.raises(RidgeError, match="named columns"):
        RidgePrK.from_formula("y ~ x", kind(x))


@pytest.mark.parametrize("n", [200, 201])
def test_a_fill_value_of_nan_is_refused_by_name(n):
    y, x = counts(n, 5)
    dense = pd.DataFrame(x).add_prefix("v")
    gaps = dense.where(dense != 0).astype(pd.SparseDtype(float, np.nan))
    results = RidgePrK(y, dense).fit(k=3)
    for call in (
        lambda: RidgePrK(y, gaps),
        lambda: RidgePrK(gaps["v0"].rename("y"), dense),
        lambda: RidgePrK(y, dense, weights=gaps["v0"]),
        lambda: RidgePrK(y, dense, groups=gaps["v0"]),
        lambda: RidgePrK(y, dense, time=gaps["v0"]),
        lambda: RidgePrK.from_formula("y ~ C(v0) + log1p(v2)", gaps.assign(y=y)),
        lambda: results.predict(gaps),
    ):
        with pytest.raises(RidgeError, match="fill value is NaN"):
            call()
    with pytest.raises(RidgeError, match="fill value is NaN"):  # however few the zeros are
        RidgePrK(y, (dense + 1).mask(np.eye(n, 5) == 1).astype(pd.SparseDtype(float, np.nan)))
    mended = gaps.fillna(0).astype(pd.SparseDtype(float, 0))
    assert_same(RidgePrK(y, mended).fit(k=3), results)
