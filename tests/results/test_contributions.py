"""Each term's part of the linear predictor."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgePrK, load


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("terms", ["g * u + ns(v, 3) + offset(x / 9)", "0 + g + u", "0 + u + v"])
def test_a_term_adds_its_columns_times_their_params(mixed, terms, family, tmp_path):
    model = RidgePrK.from_formula(f"abs(y) ~ {terms}", mixed, family=family)
    results = model.fit(k=3)
    results.save(tmp_path / "fit")
    new = mixed.assign(u=mixed.u.mask(mixed.index == 4))
    for found in (results.contributions(), load(tmp_path / "fit").contributions(mixed)):
        for term, at in model.design_spec.terms.items():
            assert_allclose(found[term], model.exog[:, at] @ results.params.iloc[at], atol=1e-12)
        assert_allclose(found.sum(axis=1), results.predict(scale="link"))
    assert results.contributions(new).loc[4].isna().all()
    lazy = results.contributions(dd.from_pandas(new, 2)).compute(scheduler="synchronous")
    assert_allclose(lazy, results.contributions(new))


def test_an_unseen_level_adds_the_mean_of_the_levels(mixed):
    results = RidgePrK.from_formula("y ~ g + u", mixed).fit()
    found = results.contributions({"g": "new", "u": 0}, unknown="average")
    assert_allclose(found["g"], np.sum(results.params.filter(like="g[")) / 4)


def test_the_row_of_a_new_nested_level_adds_up(mixed):
    results = RidgePrK.from_formula("y ~ g / h + u", mixed).fit("reml", blocks="terms")
    new = {"g": ["p", "new"], "h": ["new", "a"], "u": [1, 2]}
    found = results.contributions(new, unknown="average").sum(axis=1)
    assert_allclose(found, results.predict(new, unknown="average"))
