import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from ridgeformula import ConstantColumnWarning, KFold, RidgeError, RidgePrK, datasets


def assert_same(ours, expected):
    first, second = ours.fit(), expected.fit()
    assert_allclose([first.nobs, first.k, first.msep], [second.nobs, second.k, second.msep], 1e-6)
    pd.testing.assert_series_equal(first.params.sort_index(), second.params.sort_index())
    pd.testing.assert_series_equal(first.pvalues.sort_index(), second.pvalues.sort_index())


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("y ~ u + v + g", ". ~ . - u + log(u)", "y ~ v + g + log(u)"),
        ("y ~ u + v", "~ .^2", "y ~ u + v + u:v"),
        ("y ~ u * g", ".~.-u:g", "y ~ u + g"),
        ("u ~ v + g", "log(.) ~ .", "log(u) ~ v + g"),
        ("y ~ . - w - x - h", ". ~ . - g", "y ~ u + v"),
        ("y ~ 0 + g + u", ". ~ . * g", "y ~ 0 + g + u + u:g"),
        ("y ~ u - 1", ". ~ . + 1", "y ~ u"),
        ("y ~ u + v", ". ~ -1 + .", "y ~ 0 + u + v"),
        ("y ~ u + v", ". ~ v", "y ~ v"),
        ("y ~ u + g + offset(v)", ". ~ .^2", "y ~ u + g + u:g + offset(v)"),
        ("y ~ u + offset(v)", ". ~ . - offset(v) + v", "y ~ u + v"),
        ("y ~ g:h + bs(u, df=4)", ". ~ . - bs(u,df = 4) + I(u^2)", "y ~ g:h + I(u^2)"),
    ],
)
def test_the_new_formula_is_that_of_r(mixed, old, change, new):
    model = RidgePrK.from_formula(old, mixed).update(change)
    assert model.formula == new
    assert_same(model, RidgePrK.from_formula(new, mixed))


def test_the_old_dot_does_not_take_up_new_columns(mixed):
    model = RidgePrK.from_formula("y ~ .", mixed[["y", "u", "v"]]).update(". ~ . + x", mixed)
    assert model.formula == "y ~ u + v + x"
    assert RidgePrK.from_formula("y ~ 1", mixed).update(". ~ . + x", mixed).formula == "y ~ x"


@pytest.mark.parametrize("by_name", [True, False])
@pytest.mark.parametrize("data", ["none", "all", "shuffled", "new column"])
def test_every_option_is_kept(mixed, by_name, data):
    table = mixed.assign(site=np.arange(60) % 10, t=np.arange(60) // 2)
    table.loc[5, "v"] = np.nan
    roles = {"weights": "w", "groups": "site", "time": "t"}
    options = roles if by_name else {role: table[name].to_numpy() for role, name in roles.items()}
    options |= {"horizon": 2, "standardize": "columns", "subset": (table.u > 1.5).to_numpy()}
    old = RidgePrK.from_formula(
        "y ~ u + v + g + h", table, unpenalized=["g", "u"], penalty_factor={"v": 9}, **options
    )
    tables = {
        "all": table,
        "shuffled": table.sample(frac=1, random_state=0),
        "new column": table[["x"]],
    }
    added = "log(u)" if data == "none" else "x"
    new = old.update(f". ~ . - u + {added}", tables.get(data))
    expected = RidgePrK.from_formula(
        f"y ~ v + g + h + {added}", table, unpenalized="g", penalty_factor={"v": 9}, **options
    )
    assert_same(new, expected)
    assert "Rows dropped: 1 with missing" in str(new.fit().summary())
    assert_same(new.update(". ~ . + I(v^2)", table), expected.update(". ~ . + I(v^2)"))


def test_rows_come_back_only_from_a_table(mixed):
    table = mixed.assign(u=mixed.u.mask(mixed.index < 7))
    model = RidgePrK.from_formula("y ~ u + v", table)
    assert [model.update(". ~ . - u", data).nobs for data in (None, table)] == [53, 60]


def test_a_subset_of_labels_is_kept(mixed):
    model = RidgePrK.from_formula("y ~ u", mixed, subset=list(range(59, -1, -1)))
    assert model.update(". ~ . + v", mixed).nobs == 60


def test_the_users_table_is_not_read_again(mixed):
    expected = RidgePrK.from_formula("y ~ u + log(u)", mixed)
    model = RidgePrK.from_formula("y ~ u", mixed)
    mixed["u"] = 1.0
    assert_same(model.update(". ~ . + log(u)"), expected)
    assert_same(pickle.loads(pickle.dumps(model)).update(". ~ . + log(u)"), expected)
    with pytest.raises(RidgeError, match=r"no column 'v'.*data="):
        model.update(". ~ . + log(v)")
    with pytest.raises(RidgeError, match="Did you mean 'v'"):
        model.update(". ~ . + V", mixed)


def test_the_callers_functions_keep_their_meaning(mixed):
    def build():
        def bend(x):
            return np.minimum(x, 4)

        return RidgePrK.from_formula("y ~ bend(u) + v", mixed)

    power = 3  # noqa: F841
    model = build().update(". ~ . + bend(v) + I(u ** power)")
    assert_allclose(model.exog[:, 1:], np.c_[mixed.u.clip(None, 4), mixed.v, mixed.v, mixed.u**3])


def test_columns_keep_their_types_and_odd_names(mixed):
    table = mixed[["y", "u"]].assign(
        **{"a b": mixed.v, "class": mixed.x > 0, "n": np.arange(60) % 3},
        size=pd.Categorical(mixed.g, list("srqp"), ordered=True),
        day=pd.date_range("2020-01-01", periods=60),
        thin=pd.arrays.SparseArray(np.arange(60) % 7 == 0, dtype=float, fill_value=0.0),
    )
    model = RidgePrK.from_formula("y ~ . + day", table, unpenalized=["a b", "day"])
    expected = RidgePrK.from_formula("y ~ . + day - n + C(n)", table, unpenalized=["a b", "day"])
    assert_same(model.update(". ~ . - n + C(n)"), expected)
    cars = RidgePrK.from_formula("mpg ~ cyl", datasets.load("mtcars"))
    assert cars.update(". ~ C(cyl)").exog_names[1] == "C(cyl)[T.6]"


def test_several_responses_are_kept_and_added_to(mixed):
    model = RidgePrK.from_formula("y + x ~ u + v", mixed)
    assert model.update(". ~ . - v").formula == "cbind(y, x) ~ u"
    assert model.update("cbind(., v) ~ . - v").endog_names == ["y", "x", "v"]


@pytest.mark.parametrize("convert", [lambda t: dd.from_pandas(t, 3), pl.from_pandas])
def test_dask_and_polars_are_updated(mixed, convert):
    table = convert(mixed)
    for weights in "w", table["w"] * 1:
        model = RidgePrK.from_formula("y ~ u + g", table, weights=weights, subset=table["v"] > -1)
        for added, data in ("log(u)", None), ("x", table):
            formula = f"y ~ u + g + {added}"
            expected = RidgePrK.from_formula(formula, mixed, weights="w", subset=mixed.v > -1)
            ours = model.update(f". ~ . + {added}", data)
            assert_allclose(ours.fit(k=2).params, expected.fit(k=2).params)


def test_folds_are_still_found_by_name(mixed):
    table = mixed.assign(u=mixed.u.mask(mixed.index < 7))
    ours = RidgePrK.from_formula("y ~ u + v", table).update(". ~ u").fit(KFold(folds="g"))
    assert_allclose(ours.k, RidgePrK.from_formula("y ~ u", table).fit(KFold(folds="g")).k)


def test_a_model_of_arrays_and_a_change_without_a_tilde_are_refused(mixed):
    with pytest.raises(RidgeError, match="from_formula"):
        RidgePrK(mixed.y, mixed[["u"]]).update(". ~ .")
    with pytest.raises(RidgeError, match="no ~"):
        RidgePrK.from_formula("y ~ u", mixed).update("+ v")


def test_a_column_is_still_constant_to_its_own_precision(mixed):
    u = mixed.u.astype("float32")
    table = mixed.assign(one=np.sin(u) ** 2 + np.cos(u) ** 2)
    with pytest.warns(ConstantColumnWarning):
        model = RidgePrK.from_formula("y ~ one + v + x", table)
    with pytest.warns(ConstantColumnWarning, match="one"):
        assert model.update(". ~ . - x").fit(k=1).params["one"] == 0
