"""Whose function a name means, and how contrasts read a factor's levels."""

import math

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK


def last_column(formula, data, **options):
    return np.asarray(RidgePrK.from_formula(formula, data, **options).exog)[:, -1]


def test_a_function_in_eval_env_takes_the_place_of_a_built_in(d):
    assert_allclose(last_column("y ~ log(u)", d, eval_env={"log": np.log10}), np.log10(d.u))
    table = d.assign(u=[0.15, 0.25, 0.35, 0.45, 0.65, 1.15])
    rounded = last_column("y ~ round(u, 1)", table, eval_env={"round": np.round})
    assert_allclose(rounded, np.round(table.u, 1))


def test_a_librarys_function_under_a_built_ins_name_is_meant_and_its_namesake_is_not(d):
    log, sqrt, poly = np.log10, math.sqrt, np.poly  # noqa: F841
    model = RidgePrK.from_formula("y ~ log(u) + sqrt(u) + poly(v, 1, raw=TRUE)", d)
    assert_allclose(np.asarray(model.exog)[:, 1:].T, [np.log10(d.u), np.sqrt(d.u), d.v])


@pytest.mark.parametrize("contrast", ["Treatment(2)", "Treatment(-1)", "Sum(0)", "Poly", "Poly()"])
@pytest.mark.filterwarnings("ignore:.*constant")
def test_contrasts_that_go_by_position_count_unused_categories_as_patsy_does(mixed, contrast):
    table = mixed.assign(g=pd.Categorical(mixed.g, ["p", "unused", "q", "r", "s", "last"]))
    formula = f"y ~ C(g, {contrast})"
    model, expected = RidgePrK.from_formula(formula, table), patsy.dmatrices(formula, table)[1]
    assert model.exog_names == expected.design_info.column_names
    assert_allclose(model.exog, expected, atol=1e-12)


def test_labels_may_be_whole_in_some_rows_and_not_in_others(mixed):
    column = last_column("y ~ C(v.apply(lambda a: 0 if a < 0 else 0.5))", mixed)
    assert_allclose(column, mixed.v >= 0)


@pytest.mark.parametrize("lag", ["y.shift(1)", "log(y.shift(2))", "lag(y)", "u.shift(1)"])
def test_the_advice_for_a_lag_is_to_make_a_column(mixed, lag):
    with pytest.raises(RidgeError, match="lag column"):
        RidgePrK.from_formula(f"y ~ {lag}", mixed)
    assert RidgePrK.from_formula("y ~ lag", mixed.assign(lag=mixed["y"].shift(1))).nobs == 59


@pytest.mark.parametrize(
    ("refused", "advice", "mended"),
    [
        ("u^2", "I(u^2)", "I(u^2)"),
        ("lo(u)", "ns(x, df=5)", "ns(u, df=5)"),
        ("as.numeric(u > 2)", "I(1 * x)", "I(1 * (u > 2))"),
        ("as.integer(u)", "trunc(x)", "trunc(u)"),
        ("as.character(g)", "C(x)", "C(g)"),
        ("ordered(g)", "factor(x, ordered=TRUE)", "factor(g, ordered=TRUE)"),
        ("interaction(g, h)", "a:b", "g:h"),
        ("I(u - mean(u))", "center(x)", "center(u)"),
        ("I(u / sd(u))", "scale(x)", "scale(u)"),
        ("C(g, contr.sum)", "Sum", "C(g, Sum)"),
        ("poly(u, 2, raw=T)", "TRUE", "poly(u, 2, raw=TRUE)"),
        ("I(g %in% c('p'))", "isin(g, c(...))", "isin(g, c('p'))"),
        ("I(u %% 2)", "a % b", "I(u % 2)"),
        ("I(u %/% 2)", "a // b", "I(u // 2)"),
        ("I(!(u > 2))", "~(a)", "I(~(u > 2))"),
        ("I(u > 2 && v > 0)", "(a) & (b)", "I((u > 2) & (v > 0))"),
        ("splines::ns(u)", "Leave out", "ns(u)"),
        ("(1 | g)", "C(g)", "C(g)"),
        ("-u", "I(-v)", "I(-u)"),
        ("I(offset(u))", "of its own", "v + offset(u)"),
        ("I(u > '4')", "without quotes", "I(u > 4)"),
        ("np.maximum(u, v, x)", "pmax()", "pmax(u, v, x)"),
        ("poly(u, v, 2)", "degree=2", "poly(u, v, degree=2)"),
        ("cut(u, 2)", "c(...)", "cut(u, c(0, 5, 9))"),
        ("I(cut(u, c(0, 5, 9)) == 'a')", "labels=", "I(cut(u, c(0, 5, 9), c('a', 'b')) == 'a')"),
        ("C(g, levels=c('p', 'q', 'r'))", "Add it", "C(g, levels=c('p', 'q', 'r', 's'))"),
        ("ns(pmin(u, 6), df=4)", "smaller df", "ns(pmin(u, 6), df=2)"),
        ("bs(u, knots=1)", "Boundary.knots=", "bs(u, knots=1, Boundary.knots=c(0, 9))"),
        ("log(floor(u - 1))", "log1p", "log1p(floor(u - 1))"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*constant")
def test_following_the_advice_about_a_formula_gives_a_fit(mixed, refused, advice, mended):
    with pytest.raises(RidgeError) as caught:
        RidgePrK.from_formula(f"y ~ {refused}", mixed)
    assert advice in str(caught.value)
    assert RidgePrK.from_formula(f"y ~ {mended}", mixed).fit(k=1).nobs == 60
