"""Whenever a conversion returns a number, the other package gives our fitted values with it."""

import json

import numpy as np
import patsy
import pytest
import statsmodels.api as sm
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from ridgeformula import RidgeError, RidgePrK, datasets
from tests.helpers import DATA, mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::ridgeformula.errors.ConstantColumnWarning")
R = json.loads((DATA / "conversion_r.json").read_text())
CARS = datasets.load("mtcars").assign(one=1.0, rare=lambda cars: (cars.carb == 8) * 1.0)
TABLE = mixed_table(48).assign(one=1.0, rare=np.arange(48) // 46 * 1.0)
TERMS = ["u", "v", "np.log(w)", "g", "h", "C(g, Sum)", "g:h", "g:u", "h:v", "u:v", "one", "rare"]
TERMS += ["center(x):v"]
# The formulas that R codes or penalises in another way, whatever the scaling.
APART = [
    "mpg ~ factor(cyl) + wt - 1",
    "mpg ~ factor(am):factor(vs)",
    "mpg ~ wt:hp + wt:factor(cyl)",
]


def their_fit(package, formula, penalty, weights, scaled):
    """On patsy's columns, as the manual tells a user of that package to fit."""
    y, x = patsy.dmatrices(formula, TABLE, return_type="dataframe")
    intercept = "Intercept" in x
    x, y = x.drop(columns="Intercept", errors="ignore").to_numpy(), y.to_numpy()[:, 0]
    if scaled:
        x = StandardScaler().fit_transform(x, sample_weight=weights)
    if package == "sklearn":
        return Ridge(penalty, fit_intercept=intercept, solver="svd").fit(x, y, weights).predict(x)
    alphas = np.r_[[0.0] * intercept, np.full(x.shape[1], penalty)]
    x = np.c_[np.ones(len(x)), x] if intercept else x
    model = sm.OLS(y, x) if weights is None else sm.WLS(y, x, weights)
    return x @ model.fit_regularized(alpha=alphas, L1_wt=0).params


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    package=st.sampled_from(["sklearn", "statsmodels"]),
    terms=st.lists(st.sampled_from(TERMS), min_size=1, max_size=4, unique=True),
    ending=st.sampled_from(["", "", " - 1"]),
    standardize=st.sampled_from([True, "columns", False]),
    weights=st.sampled_from([None, TABLE.w.to_numpy(), np.resize([0.0, 1, 2, 5, 1], 48)]),
    factor=st.sampled_from([1, 1, 1, 1, 0, 3]),
    k=st.floats(0.1, 100),
)
def test_scikit_learn_and_statsmodels_give_our_fit_at_any_penalty_that_converts(
    package, terms, ending, standardize, weights, factor, k
):
    formula = f"y ~ {' + '.join(terms)}{ending}"
    model = RidgePrK.from_formula(
        formula, TABLE, weights=weights, standardize=standardize, penalty_factor={terms[0]: factor}
    )
    try:
        per_unit = model.k_from(package, 1.0)
    except RidgeError:
        assume(False)
    results = model.fit(k=k)
    assert_allclose(results.k_as(package) * per_unit, k)
    expected = their_fit(package, formula, results.k_as(package), weights, bool(standardize))
    assert_allclose(results.predict(TABLE), expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("mass", {}),
        ("glmnet", {}),
        ("unscaled", {"standardize": False}),
        ("weighted", {"weights": np.resize([1, 0, 3, 2], 32)}),
    ],
)
@pytest.mark.parametrize("formula", R["formulas"])
def test_mass_and_glmnet_give_our_fit_at_any_lambda_that_converts(formula, key, options):
    package, expected = "mass" if key == "mass" else "glmnet", R["formulas"][formula][key]
    impossible = formula in APART or expected is None or (key != "mass" and "- 1" in formula)
    impossible |= key == "weighted" and "poly" in formula  # R's learns from rows of weight 0
    refusals = []
    for standardize in (True, "columns"):
        model = RidgePrK.from_formula(formula, CARS, **{"standardize": standardize} | options)
        try:
            results = model.fit(k=model.k_from(package, 3))
        except RidgeError as error:
            refusals.append(str(error))
            continue
        assert_allclose(results.predict(CARS), expected, rtol=1e-6)
        assert_allclose(results.k_as(package), 3)
    assert (len(refusals) == 2) == impossible
    assert impossible or all("standardize='columns'" in refusal for refusal in refusals)


@pytest.mark.parametrize(
    ("case", "formula", "options"),
    [
        ("constant", "wt + one + hp + qsec", {"penalty_factor": {"wt": 0, "one": 5, "hp": 2}}),
        ("factor", "factor(cyl) + wt + hp", {"unpenalized": "factor(cyl)"}),
    ],
)
def test_glmnets_penalty_factor_converts_both_ways(case, formula, options):
    model = RidgePrK.from_formula(f"mpg ~ {formula}", CARS, **options)
    results = model.fit(k=model.k_from("glmnet", 3))
    assert_allclose(results.fittedvalues, R["penalty.factor"][case], rtol=1e-6)
    assert_allclose(results.k_as("glmnet"), 3)


COLUMNS = {"standardize": "columns"}


@pytest.mark.parametrize("package", ["glmnet", "mass", "sklearn", "statsmodels"])
@pytest.mark.parametrize(
    ("terms", "options", "advice", "mended", "changes"),
    [
        ("g + u - 1", {}, "every level of g.*keep the intercept.*'columns'", "g + u", COLUMNS),
        ("g:h", COLUMNS, r"'g:h'.*writing \* for the colon", "g*h", COLUMNS),
        ("g + u", {}, "factor's dummies.*'columns'", "g + u", COLUMNS),
        ("rare + u", {}, "rare indicator.*'columns'", "rare + u", COLUMNS),
        ("center(u) * v", {"weights": TABLE.index % 4}, "drop those rows", "center(u) * v", {}),
        ("u + v", {"unpenalized": ["u", "v"]}, "unpenalized=", "u + v", {}),
    ],
)
def test_following_a_refusal_gives_a_number(package, terms, options, advice, mended, changes):
    model = RidgePrK.from_formula(f"y ~ {terms}", TABLE, **options)
    for call in (lambda: model.k_from(package, 1), lambda: model.fit(k=1).k_as(package)):
        with pytest.raises(RidgeError, match=advice):
            call()
    assert RidgePrK.from_formula(f"y ~ {mended}", TABLE, **changes).k_from(package, 1) > 0
