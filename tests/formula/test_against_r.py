"""Each spelling in the manual, and each built-in function, gives what R gives."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ridgeformula import RidgeError, RidgePrK, RidgeWarning, load
from ridgeformula.errors import ExtrapolationWarning
from ridgeformula.formula.functions import HELPERS
from tests.helpers import DATA

R = json.loads((DATA / "formulas.json").read_text())
CASES = R["cases"]


def table(name):
    frame = pd.DataFrame(R[name])
    return frame.assign(t=pd.to_datetime(frame.t))


def build(right):
    cars = table("cars")
    cars = cars[["mpg", "u", "hp", "g"]] if right.startswith(".") else cars
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*constant")  # tied knots give a column of zeros
        warnings.simplefilter("ignore", ExtrapolationWarning)
        return RidgePrK.from_formula(f"mpg ~ {right}", cars)


def least_squares(right):
    model = build(right)
    with warnings.catch_warnings(action="ignore", category=RidgeWarning):  # some are singular
        return model.fit(k=0)


each_case = pytest.mark.parametrize("right", CASES)
pytestmark = pytest.mark.filterwarnings("ignore::ridgeformula.errors.ExtrapolationWarning")


@each_case
@pytest.mark.filterwarnings("ignore::ridgeformula.DroppedRowsWarning")
def test_the_rows_and_columns_are_those_of_r(right):
    ours, theirs = np.asarray(build(right).exog).T, np.array(CASES[right]["columns"])
    if any(
        mark in right for mark in (" * g", "g / ", "g + ", "^2", " + h", " + is")
    ) or right.startswith("."):
        # patsy puts the terms in another order.
        ours, theirs = (
            sorted(m.tolist(), key=lambda c: np.round(c, 6).tolist()) for m in (ours, theirs)
        )
    assert_allclose(ours, theirs, rtol=1e-10, atol=1e-11)


@each_case
@pytest.mark.filterwarnings("ignore::ridgeformula.DroppedRowsWarning")
def test_fitted_values_are_those_of_r(right):
    fitted = least_squares(right).fittedvalues
    assert fitted.index.tolist() == CASES[right]["rows"]
    assert_allclose(fitted, CASES[right]["fitted"], rtol=1e-8)


@pytest.mark.parametrize("right", [right for right in CASES if "new" in CASES[right]])
@pytest.mark.filterwarnings("ignore::ridgeformula.DroppedRowsWarning")
def test_predictions_are_those_of_r(right):
    results, new = least_squares(right), table("new")
    expected = np.array(CASES[right]["new"], float)
    assert_allclose(results.predict(new), expected, rtol=1e-8)
    alone = [results.predict(row).iloc[0] for row in new.to_dict("records")]
    assert_allclose(alone, expected, rtol=1e-8)


@pytest.mark.parametrize("right", [right for right in CASES if "beyond" in CASES[right]])
def test_splines_continue_beyond_their_range_as_in_r(right):
    assert_allclose(
        least_squares(right).predict(table("beyond")), CASES[right]["beyond"], rtol=1e-7
    )


def test_only_bs_warns_beyond_its_range():
    with pytest.warns(ExtrapolationWarning, match="1.2 is outside"):
        least_squares("bs(wt)").predict(table("beyond"))
    results = least_squares("ns(wt, df=4)")
    with warnings.catch_warnings(action="error"):
        results.predict(table("beyond"))


def test_halves_round_as_in_r():
    x, digits, rounded = map(np.array, R["rounding"].values())
    assert_array_equal(HELPERS["round"](x, digits), rounded)


def test_every_built_in_of_r_has_a_case():
    patsys = {"cr", "cc", "te", "center", "standardize", "ContrastMatrix", "Diff", "np"}
    words = {word for right in CASES for word in pd.Series([right]).str.findall(r"[\w.]+")[0]}
    assert HELPERS.keys() - words - patsys == {"s"}  # whose columns are ours, and not mgcv's


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("I(cyl == 'four')", "no row could match"),
        ("I(cyl == '4.0')", "no row could match"),
        ("isin(cyl, c('4', 'six'))", "no row could match"),
        ("I(b == 'True')", "no row could match"),
        ("I(cyl > '4')", "without quotes"),
        ("I(cut(hp, c(0, 100, 400)) == '(0,100]')", "labels="),
        ("I(t > '01/03/2020')", "year, month and day"),
        ("sqrt(wt, drat)", "takes 1 positional"),
        ("np.maximum(log(wt), log(drat), log(carb))", "pmax"),
        ("ifelse(log(wt - 3) > 0, 1, 0)", "nan in row 0"),
        ("I(sqrt(wt - 3) > 1)", "no value in row 0"),
        ("ifelse(am, factor(g), 'x')", "between factors"),
        ("cut(hp, c(100, 200, 400))", "no value in row 2"),
        ("cut(hp, 3)", "c\\(...\\)"),
        ("factor(cyl, labels=c('a', 'b'))", "2 labels for the 3 levels"),
        ("C(relevel(g, 'q'), Sum)", "levels="),
        ("log(factor(cyl))", "a factor"),
        ("ns(top, df=5)", "smaller df"),
        ("bs(wt, df=2)", "df must be"),
        ("bs(wt, knots=c(9))", "Boundary.knots"),
        ("poly(wt, hp, 2)", "name the degree"),
        ("wt:offset(hp)", "cannot be crossed"),
    ],
)
def test_what_would_not_have_the_value_of_r_is_an_error(right, message):
    with pytest.raises(RidgeError, match=message):
        build(right)


def test_the_differences_that_the_manual_lists():
    cars = table("cars")

    def model(right, data):
        return RidgePrK.from_formula(f"mpg ~ {right}", data)

    letters = cars.assign(g=cars.g.map({"p": "a", "q": "B", "r": "c"}))
    assert model("g", letters).exog_names[1:] == ["g[T.a]", "g[T.c]"]
    ranked = cars.assign(g=pd.Categorical(cars.g, ["r", "q", "p"], ordered=True))
    assert model("g", ranked).exog_names[1:] == ["g[T.q]", "g[T.p]"]
    assert model("I((wt > 3) * (am > 0))", cars).exog_names[1].endswith("[T.True]")
    assert_allclose(np.asarray(model("scale(wt) + u", cars).exog)[:, 1].mean(), 0, atol=1e-14)
    noon = cars.assign(t=(cars.t + pd.Timedelta("13h")).dt.tz_localize("Etc/GMT-1"))
    assert_allclose(np.asarray(model("t", noon).exog)[:, 1], np.add(CASES["t"]["columns"][1], 0.5))
    assert len(model(". + factor(g)", cars[["mpg", "g"]]).exog_names) == 3


@pytest.mark.parametrize(
    "right",
    [
        "t",
        "t.dt.month",
        "I(t > '2020-03-01')",
        "ns(wt, df=4)",
        "wt + offset(log(hp))",
        "poly(wt, hp, degree=2)",
        "factor(cyl, labels=c('z', 'm', 'a'))",
        "factor(cyl, ordered=TRUE)",
        "cut(hp, c(52, 110, 335), include.lowest=TRUE)",
    ],
)
def test_a_saved_fit_predicts_as_r_does(right, tmp_path):
    least_squares(right).save(tmp_path / "fit.ridge")
    assert_allclose(load(tmp_path / "fit.ridge").predict(table("new")), CASES[right]["new"])
