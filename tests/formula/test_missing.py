"""A row is left out only if a term is missing there."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK
from tests.helpers import mixed_table


def filled(x):
    return np.where(np.isnan(x), 0, x)


def shouted(g):
    return g.map(lambda level: level.upper())


def gappy():
    table = mixed_table(60)
    table.loc[::4, ["u", "g"]] = np.nan
    return table.assign(
        b=(table.v > 0).astype("boolean").mask(table.u.isna()),
        t=pd.Series(pd.date_range("2020", periods=60, freq="9D")).mask(table.u.isna()),
    )


def build(term, table, **options):
    return RidgePrK.from_formula(f"y ~ x + {term}", table, **options)


# Each term, and the same column computed by pandas.
FILLS = {
    "C(g.fillna('none'))": lambda t: t.g.fillna("none"),
    "g.fillna('none').str.upper()": lambda t: t.g.fillna("none"),
    "C(np.where(g.isna(), 'none', g))": lambda t: t.g.fillna("none"),
    "np.nan_to_num(u)": lambda t: t.u.fillna(0),
    "np.nan_to_num(log(u), nan=-1)": lambda t: np.log(t.u).fillna(-1),
    "np.nan_to_num(center(u))": lambda t: (t.u - t.u.mean()).fillna(0),
    "np.nan_to_num(poly(u, 1, raw=TRUE))": lambda t: t.u.fillna(0),
    "ifelse(np.isnan(u), 0, u)": lambda t: t.u.fillna(0),
    "np.where(pd.notna(u), u, 0)": lambda t: t.u.fillna(0),
    "np.where(np.isfinite(u), u, 0)": lambda t: t.u.fillna(0),
    "np.select([u.isna(), u > 4], [2, 1], 0)": lambda t: (1 * (t.u > 4)).mask(t.u.isna(), 2),
    "u.where(u.notna(), v)": lambda t: t.u.fillna(t.v),
    "u.fillna(v)": lambda t: t.u.fillna(t.v),
    "np.fmax(u, v)": lambda t: t[["u", "v"]].max(axis=1),
    "center(u.fillna(0))": lambda t: t.u.fillna(0) - t.u.fillna(0).mean(),
    "u.apply(lambda a: 0 if np.isnan(a) else a)": lambda t: t.u.fillna(0),
    "filled(u)": lambda t: t.u.fillna(0),
    "b.fillna(True)": lambda t: t.b.fillna(True),
    "I(~b.fillna(True))": lambda t: ~t.b.fillna(True),
    "I((u > 4).fillna(True))": lambda t: ~(t.u <= 4),
    "t.dt.month.fillna(0)": lambda t: t.t.dt.month.fillna(0),
    "u.isna()": lambda t: t.u.isna(),
}


@pytest.mark.parametrize("term", FILLS)
def test_a_term_that_fills_missing_values_keeps_their_rows(term):
    table = gappy()
    expected = build("z", table.assign(z=FILLS[term](table))).fit(k=1)
    for data in (table, dd.from_pandas(table, 3)):
        results = build(term, data, missing="raise").fit(k=1)
        assert results.nobs == 60
        assert_allclose(sorted(results.params), sorted(expected.params))
        assert_allclose(results.predict(table), expected.fittedvalues)
    assert_allclose(results.predict(table.head(1)), expected.fittedvalues[:1])


def test_one_new_row_can_lack_what_a_term_fills():
    table = gappy()
    results = build("C(g.fillna('none')) + np.nan_to_num(u)", table).fit(k=1)
    row = {"x": table.x[0], "g": None, "u": None}
    assert_allclose(results.predict(row), results.fittedvalues[:1])


@pytest.mark.parametrize(
    "term",
    [
        "I(u > 4)",
        "I(g != 'p')",
        "np.where(u > 4, 1, 0)",
        "np.digitize(u, [3, 6])",
        "u.between(3, 6)",
        "g.str.contains('p')",
        "x.where(u > 4, 0)",
        "u.apply(lambda a: 0 if a < 4 else 0.5)",
        "shouted(g)",
        "u.fillna(0):u",
        "I(u.fillna(0) + t.dt.month)",
        "I(t > '2020-06-01')",
        "ifelse(scale(u) > 0, 1, 0)",
    ],
)
@pytest.mark.filterwarnings("ignore::ridgeformula.DroppedRowsWarning")
def test_what_is_computed_from_a_missing_value_is_missing(term):
    table = gappy()
    results = build(term, table).fit(k=1)
    assert_allclose(results.params, build(term, table.dropna()).fit(k=1).params)
    assert results.predict(table).isna().tolist() == table.u.isna().tolist()
    with pytest.raises(RidgeError, match="15 missing values, the first in row 0"):
        build(term, table, missing="raise")


@pytest.mark.parametrize("term", ["u.fillna(u.mean())", "u.bfill()", "u.fillna(np.nanmedian(u))"])
def test_filling_from_other_rows_is_refused(term):
    with pytest.raises(RidgeError, match="other rows"):
        build(term, gappy())


def test_a_fill_that_fails_is_reported_and_drops_nothing():
    with pytest.raises(RidgeError, match=r"Cannot evaluate u\.fillna"):
        build("u.fillna(0, 1, 2, 3)", gappy())
