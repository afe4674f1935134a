"""A constant among several responses, and a k for each."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import ConstantColumnWarning, RidgeError, RidgePrK, load
from tests.helpers import mixed_table

TABLE = mixed_table(60).assign(t=np.arange(60), id=np.arange(60) // 5)


@pytest.mark.parametrize(
    ("value", "roles", "options"),
    [
        (0.1, {}, {}),
        (0, {}, {}),
        (0.1, {"weights": "w"}, {"method": "gcv"}),
        (7, {"groups": "id"}, {}),
        (7, {"time": "t"}, {}),
        (7, {}, {"method": "loocv"}),
        (7, {}, {"method": "reml"}),
        (7, {}, {"method": "ols"}),
        (7, {}, {"blocks": "terms"}),
        (7, {}, {"individual": True}),
        (7, {}, {"k": 3}),
    ],
)
def test_a_constant_response_is_its_constant(value, roles, options, tmp_path):
    table = TABLE.assign(c=value)
    with pytest.warns(ConstantColumnWarning, match="responses are constant.*c"):
        model = RidgePrK.from_formula("cbind(c, y, x) ~ u + v + g", table, **roles)
    results = model.fit(**options)
    others = RidgePrK.from_formula("cbind(y, x) ~ u + v + g", table, **roles).fit(**options)
    results.save(tmp_path / "fits")
    for each in results, load(tmp_path / "fits"):
        assert_allclose(each.params[["y", "x"]], others.params, rtol=1e-5, atol=1e-9)
        assert_allclose(each.msep, [np.nan, *others.msep], rtol=1e-5)
        assert_allclose(each.predict(table)["c"], value, atol=1e-12)
        assert_allclose(each["c"].get_prediction(table).conf_int(obs=True), value, atol=1e-12)
        assert each.summary().as_text()
        assert each["c"].summary().as_text()


def test_responses_that_are_all_constant_are_refused():
    with pytest.raises(RidgeError, match="nothing to predict"):
        RidgePrK.from_formula("cbind(a, b) ~ u", TABLE.assign(a=1, b=2))


@pytest.mark.parametrize("k", [[2, 30], {"x": 30, "y": 2}, pd.Series({"x": 30, "y": 2})])
def test_each_response_takes_its_own_k(k):
    results = RidgePrK.from_formula("cbind(y, x) ~ u + v", TABLE).fit(k=k)
    for name, own in ("y", 2), ("x", 30):
        alone = RidgePrK.from_formula(f"{name} ~ u + v", TABLE).fit(k=own)
        assert_allclose(results.params[name], alone.params)


def test_the_ks_of_a_fit_give_that_fit():
    model = RidgePrK.from_formula("cbind(y, x) ~ u + v", TABLE)
    assert_allclose(model.fit(k=model.fit().k).params, model.fit().params)


@pytest.mark.parametrize("k", [[], [1, 2, 3], {"y": 1}, pd.Series([1, 2]), [1, -1], {1, 2}])
def test_ks_that_do_not_suit_the_responses_are_refused(k):
    with pytest.raises(RidgeError, match="k"):
        RidgePrK.from_formula("cbind(y, x) ~ u + v", TABLE).fit(k=k)
