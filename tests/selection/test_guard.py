"""A k or a pilot that the observed errors refute is not used."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from ridgeformula import RidgePrK


def difference(n, idle=30, seed=0):
    """y is the difference of two similar columns, plus errors of variance 1."""
    rng = default_rng(seed)
    x, d = rng.normal(size=(n + 500, idle + 2)), rng.normal(size=n + 500)
    x[:, 1] = x[:, 0] + 0.01 * d
    table = pd.DataFrame(x).add_prefix("x").assign(y=3 * d + rng.normal(size=n + 500))
    return table[:n], table[n:]


def error(results, new):
    return np.mean((new.y - results.predict(new)) ** 2)


def left_out_error(results):
    return np.mean(results.get_influence().summary_frame()["loo_resid"] ** 2)


@pytest.mark.parametrize(("n", "idle"), [(100, 30), (400, 120), (900, 280)])
@pytest.mark.parametrize("options", [{}, {"blocks": {"a": ["x2", "x3"]}}, {"individual": True}])
def test_a_difference_of_similar_columns_is_not_shrunk_away(n, idle, options):
    table, new = difference(n, idle)
    model = RidgePrK.from_formula("y ~ .", table)
    results = model.fit(**options)
    assert np.log(error(results, new) / error(model.fit("loocv"), new)) < 0.1
    assert 0.7 < results.rmsep**2 / error(results, new) < 1.4


def test_the_summary_says_that_the_rows_refuted_the_pilot():
    model = RidgePrK.from_formula("y ~ .", difference(100)[0])
    assert "observed errors refuted" in " ".join(str(model.fit().summary()).split())


def test_the_msep_of_ols_is_not_that_of_a_refuted_pilot():
    results = RidgePrK.from_formula("y ~ .", difference(100)[0]).fit("ols")
    assert_allclose(results.rmsep**2, left_out_error(results))


def test_sparse_dask_and_several_responses_are_guarded_alike():
    table = difference(900, 280)[0]
    x, k = table.drop(columns="y"), RidgePrK.from_formula("y ~ .", table).fit().k
    assert_allclose(RidgePrK(table.y, csr_array(x)).fit().k, k, rtol=1e-5)
    assert_allclose(RidgePrK.from_formula("y ~ .", dd.from_pandas(table, 2)).fit().k, k, rtol=1e-5)
    both = pd.DataFrame({"noise": default_rng(1).normal(size=900), "y": table.y})
    assert_allclose(RidgePrK(both, x).fit().k["y"], k, rtol=1e-5)


@pytest.mark.parametrize("n", [60, 300, 600, 1500])
def test_the_msep_is_never_below_the_observed_error(n):
    logs = default_rng(n).normal(size=(n, 5))
    table = pd.DataFrame(np.exp(logs)).add_prefix("x").assign(y=logs.sum(axis=1))
    model = RidgePrK.from_formula("y ~ .^2", table)
    for results in (model.fit(), model.fit("gcv"), model.fit(k=1), model.fit(blocks="terms")):
        assert results.rmsep**2 >= left_out_error(results) * (1 - 1e-9)
