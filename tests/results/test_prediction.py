import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import ExtrapolationWarning, RidgeError, RidgePrK
from tests.helpers import fit


def test_columns_are_matched_by_name(d):
    for results in (fit("y ~ u + v", d), RidgePrK(d.y, d[["u", "v"]]).fit(k=1)):
        expected = results.params.iloc[0] + d[["u", "v"]] @ results.params.iloc[1:]
        for new in (d[["v", "u"]], d.assign(y=np.nan, extra="?")):
            pd.testing.assert_series_equal(results.predict(new), expected)


def test_a_missing_column_is_not_taken_from_the_caller(d):
    v = d.v  # noqa: F841
    for formula in ("y ~ u + v", "y ~ I(u * v)"):
        with pytest.raises(RidgeError, match="no column 'v'"):
            fit(formula, d).predict(d[["u", "g"]])


def test_missing_values_give_nan_in_their_place(d):
    results, new = fit("y ~ center(u)", d), pd.DataFrame({"u": [1, np.nan, 3]}, index=[0, 0, 1])
    expected = pd.Series([results.fittedvalues[0], np.nan, results.fittedvalues[2]], [0, 0, 1])
    pd.testing.assert_series_equal(results.predict(new), expected)
    frame = results.get_prediction(new).summary_frame()
    assert frame.iloc[:, :6].isna().all(axis=1).tolist() == [False, True, False]
    assert fit("y ~ u + g", d).predict({"u": 1, "g": None}).isna().all()


def test_new_values_that_cannot_be_predicted_are_named(d):
    for formula, new, message in [
        ("y ~ g", {"g": "zz"}, "'zz'.*'p', 'q', 'r'"),
        ("y ~ u", {"u": "3,5"}, "decimal="),
        ("y ~ I(u == 1)", {"u": "one"}, "must be numbers"),
        ("y ~ I(g == 'p')", {"g": 1}, "was text"),
        ("y ~ ifelse(b, u, 0)", {"b": "False", "u": 1}, "was boolean"),
        ("y ~ log(u)", {"u": 0}, "-inf in row 0"),
        ("y ~ u", np.ones((2, 1)), "named columns"),
    ]:
        with pytest.raises(RidgeError, match=message):
            fit(formula, d.assign(b=d.v > 3)).predict(new)


def test_a_b_spline_warns_beyond_its_range(d):
    with pytest.warns(ExtrapolationWarning, match="1 to 7"):
        fit("y ~ bs(u, df=4)", d).predict({"u": 8})


@pytest.mark.parametrize("categories", [["r", "q", "p"], ["q"], ["a", "q", "zz"]])
def test_categories_are_recoded_by_label(d, categories):
    results = fit("y ~ g + C(v)", d)
    new = pd.DataFrame({"g": pd.Categorical(["q"], categories), "v": [1.0]})
    assert_allclose(results.predict(new), results.fittedvalues[1])


def test_ordered_categories_keep_their_order_in_new_rows(d):
    results = fit("y ~ I(g > 'q')", d.assign(g=pd.Categorical(d.g, ["r", "q", "p"], ordered=True)))
    assert_allclose(results.predict(d), fit("y ~ I(g == 'p')", d).fittedvalues)


@pytest.mark.parametrize(
    "formula", ["y ~ u + g", "y ~ center(u) + poly(v, 2) + bs(u, df=4) + g.str.upper()", "y ~ u"]
)
def test_one_row_in_any_form_or_none(d, formula):
    results, row = fit(formula, d), d.iloc[2]
    for new in (row, row.to_dict(), row.to_frame().T, [row.to_dict()], d.iloc[[2]]):
        assert_allclose(results.predict(new), [results.fittedvalues[2]])
    for new in (d.head(0), []):
        assert len(results.predict(new)) == len(results.get_prediction(new).summary_frame()) == 0


def test_new_observations_default_to_their_column_or_the_mean_weight(mixed):
    results = fit("y ~ u", mixed, weights="w")
    for new, weights in [(mixed, mixed.w), (mixed[["u"]], mixed.w.mean())]:
        prediction = results.get_prediction(new, errors="normal")
        assert_allclose(prediction.se_obs**2 - prediction.se_mean**2, results.scale / weights)
