"""Nested factors, weights and each scaling: lme4's or statsmodels' values, or a refusal."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK, load

R = json.loads((Path(__file__).parents[1] / "data" / "nested_r.json").read_text())
ROWS, NEW = pd.DataFrame(R["rows"]), pd.DataFrame(R["new"])
CASES = [
    ("nested", "y ~ x + school/class", {}),
    ("nested", "y ~ 0 + x + school/class", {}),
    ("nested", "y ~ x + school/class", {"penalty_factor": {"school": 7}}),
    ("weighted", "y ~ x + school/class", {"weights": "w"}),
    ("boundary", "flat ~ x + school/class", {}),
    ("deep", "y ~ x + school/class/desk", {}),
    ("crossed", "y ~ x + school*class", {}),
    ("binary", "y ~ x + school*desk", {}),
    ("fixed", "y ~ x + school/class", {"unpenalized": ["x", "school"]}),
]


def reml(formula, rows=ROWS, **options):
    model = RidgePrK.from_formula(formula, rows, **{"unpenalized": "x"} | options)
    return model.fit("reml", blocks="terms")


@pytest.mark.parametrize(("case", "formula", "options"), CASES)
def test_the_fit_is_that_of_lme4(case, formula, options, tmp_path):
    results, expected = reml(formula, **options), R["cases"][case]
    assert_allclose(results.fittedvalues, expected["fitted"], atol=1e-3)
    variances = pd.Series(expected["variances"]).rename({"Residual": "residual"})
    new = NEW[NEW.school != "new"] if case == "fixed" else NEW
    results.save(tmp_path / "fit")
    for each in results, load(tmp_path / "fit"):
        assert_allclose(each.variance_components.variance[variances.index], variances, 1e-3, 1e-4)
        assert_allclose(each.predict(new, unknown="average"), expected["predicted"], atol=1e-3)


def test_intervals_for_new_classes_are_those_of_unique_labels():
    def unique(rows):
        return rows.assign(cell=rows.school + rows["class"])

    ours = reml("y ~ x + school/class").get_prediction(NEW, unknown="average")
    same = reml("y ~ x + school + cell", unique(ROWS)).get_prediction(
        unique(NEW), unknown="average"
    )
    assert_allclose(ours.se_mean, same.se_mean, rtol=0.03)


def test_several_responses_and_dask_predict_new_classes_alike():
    results = reml("cbind(y, flat) ~ x + school/class")
    expected = np.transpose([R["cases"][case]["predicted"] for case in ("nested", "boundary")])
    assert_allclose(results.predict(NEW, unknown="average"), expected, atol=1e-3)
    lazy = results.predict(dd.from_pandas(NEW, 2), unknown="average")
    assert_allclose(lazy.compute(), expected, atol=1e-3)


def test_shares_do_not_depend_on_the_units_of_the_weights():
    a, b = (reml("y ~ x + school/class", weights=ROWS.w * c).variance_components for c in (1, 50))
    assert_allclose(a.share, b.share, rtol=1e-4)
    assert_allclose(b.variance / a.variance, [1, 1, 50], rtol=1e-4)


@pytest.mark.parametrize("standardize", [False, "columns"])
@pytest.mark.parametrize("terms", ["school", "class/desk", "0 + school"])
def test_other_scalings_have_no_variance_of_levels(terms, standardize):
    results = reml(f"y ~ x + {terms}", standardize=standardize)
    with pytest.raises(RidgeError, match="standardize=True"):
        _ = results.variance_components
    assert "nan" not in str(results.summary()).lower()


@pytest.mark.parametrize("standardize", [True, False, "columns"])
def test_two_levels_have_the_variance_of_the_analysis_of_variance_under_each_scaling(standardize):
    rows = pd.DataFrame({"g": list("aaabbb"), "y": [1, 2, 3, 6, 7, 8]})
    results = reml("y ~ g", rows, unpenalized=(), standardize=standardize)
    assert_allclose(results.variance_components.variance, [(37.5 - 1) / 3, 1], rtol=1e-4)


def test_cells_without_their_margins_are_refused():
    with pytest.raises(RidgeError, match="one column"):
        _ = reml("y ~ x + school:class").variance_components


@pytest.mark.parametrize("standardize", [True, False, "columns"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3", "cluster"])
def test_weighted_nested_tests_are_those_of_statsmodels(standardize, cov_type):
    from statsmodels.formula.api import wls

    formula, clustered = "y ~ x + room/desk", cov_type == "cluster"
    rows, groups = ROWS.rename(columns={"class": "room"}), pd.factorize(ROWS.school)[0]
    expected = wls(formula, rows, weights=rows.w).fit(
        cov_type=cov_type, cov_kwds={"groups": groups} if clustered else None, use_t=True
    )
    model = RidgePrK.from_formula(
        formula, rows, weights="w", groups=groups if clustered else None, standardize=standardize
    )
    pvalues = model.fit(k=2, cov_type=cov_type).pvalues
    assert_allclose(pvalues[expected.pvalues.index], expected.pvalues, rtol=1e-6)
