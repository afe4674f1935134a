import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK, datasets, load
from tests.helpers import DATA, arrays, fit, mixed_table

MGCV = json.loads((DATA / "effects_r.json").read_text())
NEED_NO_ROWS = [
    "y ~ u + v + g + h",
    "y ~ g / h + g:v + g:u:v",
    "y ~ ns(u, df=3) * g + log(u) + v + h",
    "y ~ u * v * g + h",
    "y ~ 0 + g + g:u + h + v",
    "y ~ C(g, Sum) * poly(u, 2) + C(h, Helmert) * u + v",
    "y ~ g * h + h:u + offset(log(u)) + v",
    "y ~ g + I(g == 'q'):v + v + I(u > 4) + u + h",
]
NEED_ROWS = [
    "y ~ I(u * v) + g + h",
    "y ~ u:v:g + h:x",
    "y ~ g * h + g:h:u",
    "y ~ u + g + h + v + offset(x * u) + offset(x)",
    "y ~ u + g + h + ifelse(g == 'p', u * v, x)",
]
each_formula = pytest.mark.parametrize("formula", NEED_NO_ROWS + NEED_ROWS)


def averaged(results, table, weights=None, **values):
    return np.average(results.predict(table.assign(**values)), weights=weights)


@each_formula
@pytest.mark.parametrize("weighted", [False, True])
def test_effects_are_predictions_averaged_over_the_rows(mixed, formula, weighted):
    w = mixed.w if weighted else None
    results, at = fit(formula, mixed, 3, weights=w), [2.0, 7.5, 3.0]
    expected = [averaged(results, mixed, w, u=u) for u in at]
    assert_allclose(results.effects("u", at=at)["effect"], expected)
    by = results.effects("u", at=at, by="g")
    assert by.index.names == ["g", "u"]
    assert_allclose(by["effect"], [averaged(results, mixed, w, g=g, u=u) for g, u in by.index])
    levels = np.array([averaged(results, mixed, w, g=g) for g in "pqrs"])
    assert_allclose(results.effects("g")["effect"], levels - levels.mean())
    for name, values in {"h": ["a", "b"], "u": at}.items():
        means = np.array(
            [[averaged(results, mixed, w, g=g, **{name: v}) for g in "pqrs"] for v in values]
        )
        ours = results.effects("g", by=name, at={name: values})["effect"]
        assert_allclose(ours, (means - means.mean(axis=1, keepdims=True)).ravel())


def test_effects_and_contrasts_have_the_errors_of_mgcv():
    wages = datasets.load("wages").head(400).assign(w=1 + np.arange(1, 401) % 3)
    formula = "log(wage) ~ ns(experience, df=3) * parttime + region * education"
    formula += " + I(education * experience)"
    results, at = fit(formula, wages, 20, weights="w", standardize="columns"), [0, 10, 25, 40]
    ours = {
        "experience": results.effects("experience", at=at),
        "experience by parttime": results.effects("experience", at=at, by="parttime"),
        "region": results.effects("region"),
        "contrast": results.contrast("region[T.west] - 2 * education"),
    }
    for name, frame in ours.items():
        assert_allclose(frame.iloc[:, 0], MGCV[name]["effect"], rtol=1e-6)
        assert_allclose(frame["std_err"], MGCV[name]["std_err"], rtol=1e-6)


@each_formula
def test_dask_gives_the_same_effects(mixed, formula):
    ours, expected = (fit(formula, t, 3, weights="w") for t in (dd.from_pandas(mixed, 3), mixed))
    for term, by in ("u", "g"), ("g", None):
        pd.testing.assert_frame_equal(ours.effects(term, by=by), expected.effects(term, by=by))


@pytest.fixture
def loaded(tmp_path):
    def save_and_load(results):
        results.save(tmp_path / "fit.ridge")
        return load(tmp_path / "fit.ridge")

    return save_and_load


@pytest.mark.parametrize("formula", NEED_NO_ROWS)
def test_most_effects_need_no_rows(mixed, formula, loaded):
    results = fit(formula, mixed, 3, weights="w")
    for term, options in ("u", {"at": [2, 5]}), ("u", {"by": "g", "at": 3}), ("h", {"by": "g"}):
        expected = results.effects(term, **options)
        pd.testing.assert_frame_equal(loaded(results).effects(term, **options), expected)


@pytest.mark.parametrize("formula", NEED_ROWS)
def test_saved_results_say_which_effects_need_the_rows(mixed, formula, loaded):
    with pytest.raises(RidgeError, match=r"'u' averages .* training rows"):
        loaded(fit(formula, mixed)).effects("u", at=3)


def test_the_default_grid_spans_the_column(mixed, loaded):
    results = fit("y ~ log(u) + v", mixed)
    for each in results, loaded(results):
        assert_allclose(each.effects("u").index, np.linspace(mixed.u.min(), mixed.u.max(), 50))
    ends = loaded(results).effects("v").index[[0, -1]]
    assert_allclose(ends, mixed.v.mean() + np.array([-2, 2]) * mixed.v.std(ddof=0))


def test_a_numeric_by_takes_its_few_values_or_three_of_many(mixed):
    results = fit("y ~ u * (v + b)", mixed.assign(b=np.arange(60) % 2))
    assert results.effects("u", by="b").index.unique("b").tolist() == [0, 1]
    assert_allclose(results.effects("u", by="v").index.unique("v"), np.sort(mixed.v)[[6, 30, 53]])


def test_a_term_stands_for_its_column_and_a_computed_factor_for_itself(mixed):
    table = mixed.assign(n=np.arange(60) % 3).rename(columns={"v": "my v"})
    results = fit("y ~ log(u) + cut(x, c(-9, 0, 9)) + C(n) + `my v`", table)
    for term, column in {"log(u)": "u", "C(n)": "n", "`my v`": "my v"}.items():
        assert_allclose(results.effects(term), results.effects(column))
    step = results.params.filter(like="cut").item()
    assert_allclose(results.effects("cut(x, c(-9, 0, 9))")["effect"], [-step / 2, step / 2])
    assert_allclose(np.diff(results.effects("x", at=[-1, 1])["effect"]), step)
    assert_allclose(results.effects("n", at=[2, 0]), results.effects("n").loc[[2, 0]])


def test_dates_and_booleans_have_effects(mixed):
    table = mixed.assign(t=pd.date_range("2020-01-01", periods=60), b=mixed.v > 0)
    results = fit("y ~ t + b * u", table)
    curve = results.effects("t")["effect"]
    assert curve.index[[0, -1]].tolist() == table.t.iloc[[0, -1]].tolist()
    assert_allclose(curve.iloc[-1], averaged(results, table, t=table.t.max()))
    gap = averaged(results, table, b=True) - averaged(results, table, b=False)
    assert_allclose(results.effects("b")["effect"], [-gap / 2, gap / 2])


def test_with_more_columns_than_rows_errors_are_those_of_the_posterior():
    x, y, _ = arrays(20, 50)
    results = RidgePrK(y, x).fit(k=4)
    rows = np.r_[1, x.mean(axis=0)] * np.ones((2, 1))
    rows[:, 3] = 0, 9
    expected = np.sqrt(np.diag(rows @ results.cov_params().to_numpy() @ rows.T))
    assert_allclose(results.effects("x3", at=[0, 9])["std_err"], expected)
    assert_allclose(results.contrast(rows)["std_err"], expected)
    assert_allclose(results.contrast(rows)["estimate"], rows @ results.params)


def test_a_contrast_has_a_row_for_each_expression(mixed):
    results = fit("y ~ u + v", mixed)
    table, (_, u, v) = results.contrast("u - 2 * v + 1, v"), results.params
    assert table.index.tolist() == ["u - 2 * v + 1", "v"]
    assert_allclose(table["estimate"], [u - 2 * v + 1, v])
    assert_allclose(table.loc["v", ["lower", "upper"]], results.credible_int().loc["v"])
    assert results.contrast(["2*u", "v"]).index.tolist() == ["2*u", "v"]


@pytest.mark.parametrize(
    ("term", "options", "message"),
    [
        ("uu", {}, "Did you mean 'u'"),
        ("u:g", {}, "by="),
        ("Intercept", {}, "Name a column"),
        ("u", {"by": "log(u)"}, "another column"),
        ("u", {"at": ["a"]}, "finite"),
        ("u", {"at": [np.nan]}, "finite"),
        ("u", {"at": []}, "no values"),
        ("u", {"at": [-1]}, r"log\(u\)"),
        ("u", {"at": {"g": "p"}}, "only 'u'"),
        ("g", {"at": "z"}, "no level 'z'"),
    ],
)
def test_a_mistake_is_named(term, options, message):
    with pytest.raises(RidgeError, match=message):
        fit("y ~ u * g + log(u)", mixed_table(60)).effects(term, **options)
