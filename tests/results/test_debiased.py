"""Debiased tests, against the same steps on n x n matrices and against simulated truth."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.linalg import null_space

from ridgeformula import RidgeError, RidgePrK, load, summary_table


def table(n=30, p=45, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    cause = x @ rng.normal(size=p) / p**0.5
    d, e = cause + rng.normal(size=(2, n))
    y = 2 * cause + rng.normal(size=n)
    return pd.DataFrame(x).add_prefix("x").assign(d=d, e=e, y=y)


def model_of(data, free=("d",), formula="y ~ .", **options):
    return RidgePrK.from_formula(formula, data, unpenalized=list(free), **options)


def words(results):
    return " ".join(str(results.summary()).split())


def by_brute_force(data):
    """The estimate of d's effect and its error, by generalised least squares."""
    z = data.drop(columns=["d", "y"])
    contrasts = null_space(np.ones((1, len(data)))).T
    z, d, y = (contrasts @ np.asarray(v) for v in (z / z.std(ddof=0), data["d"], data["y"]))
    kernel, size = z @ z.T, len(d)
    rest = null_space(d[None])
    d2 = np.linalg.eigvalsh(rest.T @ kernel @ rest)
    ks = np.geomspace(d2[0] / 1000, d2[-1] * 1000, 200)
    prior = np.array([(k * d2 / (d2 + k) ** 2).sum() for k in ks])
    inverses = [np.linalg.inv(np.eye(size) + kernel / k) for k in ks]

    def shares(deviances):
        weights = prior * np.exp((min(deviances) - np.array(deviances)) / 2)
        return weights / weights.sum()

    first = shares([size * np.log(d @ w @ d) - np.linalg.slogdet(w)[1] for w in inverses])
    found = []
    for k in np.exp(np.interp([0.1, 0.3, 0.5, 0.7, 0.9], first.cumsum() - first / 2, np.log(ks))):
        x = np.column_stack([d, kernel @ np.linalg.solve(kernel + k * np.eye(size), d)])
        fits = []
        for w in inverses:
            bread = np.linalg.inv(x.T @ w @ x)
            b = bread @ x.T @ w @ y
            rss = (y - x @ b) @ w @ (y - x @ b)
            log_det = -np.linalg.slogdet(w)[1] - np.linalg.slogdet(bread)[1]
            fits.append([b[0], rss / (size - 2) * bread[0, 0], (size - 2) * np.log(rss) + log_det])
        b, variance, deviance = np.transpose(fits)
        found.append(np.array([b, variance + b**2]) @ shares(deviance))
    mean, square = np.mean(found, axis=0)
    return mean, (square - mean**2) ** 0.5


def test_the_steps_on_the_axes_are_those_on_the_rows():
    data = table().drop(columns="e")
    test = model_of(data).fit().t_test("d")
    assert_allclose([test.effect.item(), test.sd.item()], by_brute_force(data), rtol=0.02)
    assert test.df_denom == len(data) - 3


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({}, "independent"),
        ({"treatment": "two"}, "independent"),
        ({"treatment": "binary"}, "panel"),
        ({"confounding": "sparse"}, "series"),
    ],
)
def test_a_confounded_treatment_is_covered(options, rows, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(Path(__file__).parents[2] / "benchmarks"), *sys.path])
    from coverage_parts.treatment import Setting, measure

    assert measure(Setting(n=50, p=70, **options), rows, runs=60, seed=0)[0] >= 0.9


def test_all_members_agree_whatever_chose_the_penalties():
    model = model_of(table(), ["d", "e"])
    first = model.fit()
    assert first.pvalues.dropna().index.tolist() == ["d", "e"]
    test = first.t_test("d, e")
    assert_allclose(test.pvalue, first.pvalues.dropna())
    assert_allclose(test.tvalue, first.tvalues.dropna())
    assert_allclose(test.conf_int(), first.conf_int().dropna())
    assert_allclose(first.t_test("-2 * d = 1").tvalue, (-2 * test.effect[0] - 1) / test.sd[0] / 2)
    for options in ({"k": np.inf}, {"individual": True}, {"blocks": {"a": ["x0", "x1", "x2"]}}):
        assert_allclose(model.fit(**options).conf_int(), first.conf_int(), rtol=1e-7)


def test_a_penalised_coefficient_is_tested_as_if_it_had_no_penalty():
    data = table()
    freed = model_of(data, ["d", "x3"]).fit()
    assert_allclose(model_of(data).fit().t_test("x3").pvalue, freed.pvalues["x3"])


def test_a_levels_test_does_not_depend_on_the_reference():
    data = table().assign(g=list("abcde") * 6)
    swapped = data.assign(g=data["g"].replace({"a": "d", "d": "a"}))
    for free in ([], ["g"]):
        one, other = (model_of(each, free).fit(k=1).t_test("g[T.d]") for each in (data, swapped))
        assert_allclose([one.effect, one.sd], [-other.effect, other.sd], rtol=1e-6)


def test_a_treatment_keeps_its_test_beside_a_penalised_interaction():
    data = table().assign(g=list("ab") * 15)
    shrunk, free = (
        model_of(data, terms, "y ~ . + d:g").fit(k=1) for terms in (["d"], ["d", "d:g"])
    )
    assert_allclose(shrunk.conf_int().loc["d"], free.conf_int().loc["d"], rtol=1e-6)


def test_weights_copies_and_dask_go_through_the_same_steps():
    dd = pytest.importorskip("dask.dataframe")
    data = table().assign(w=np.arange(30) % 3 + 1.0, g=np.arange(30) // 3)
    options = {"free": ["d", "e"], "weights": "w", "groups": "g"}
    expected = model_of(data, **options).fit().conf_int().dropna()
    for same in (data.assign(w=7 * data["w"]), dd.from_pandas(data, 3)):
        assert_allclose(model_of(same, **options).fit(k=1).conf_int().dropna(), expected, rtol=1e-5)
    once, twice = (model_of(pd.concat([table()] * count)).fit() for count in (1, 2))
    assert_allclose(twice.conf_int(), once.conf_int(), rtol=1e-6)


def test_ols_keeps_its_own_tests():
    data = table(12, 2).drop(columns="e")
    ols, model = smf.ols("y ~ x0 + x1 + d", data).fit(), model_of(data)
    assert_allclose(model.fit("ols").conf_int(), ols.conf_int())
    ridge = model.fit()
    assert_allclose(ridge.conf_int().drop("d"), ols.conf_int().drop("d"))
    assert_allclose(ridge.t_test("x0").pvalue, ols.pvalues["x0"])
    assert_allclose(ridge.conf_int().loc["d"], ols.conf_int().loc["d"], atol=ols.bse["d"])
    # With one control, its direction is the one that is left unshrunk.
    single = model_of(data, formula="y ~ x0 + d").fit()
    assert_allclose(single.conf_int(), smf.ols("y ~ x0 + d", data).fit().conf_int())
    assert np.isnan(model_of(data.assign(twin=data["d"])).fit().pvalues["d"])
    assert "debiased" not in words(model_of(table(15, 2)).fit())  # ten df


def test_what_has_no_test_is_refused():
    data = table().assign(d=np.arange(30) == 4, t=np.arange(30)).astype(float)
    results = model_of(data, time="t").fit()
    with pytest.raises(RidgeError, match="rests on one block of time"):
        results.t_test("d")
    assert results.summary().as_csv().split("\nd,")[1].split("\n")[0].strip().endswith(",,")
    with pytest.raises(RidgeError, match="one coefficient at a time"):
        results.t_test("x0 = x1")
    with pytest.raises(RidgeError, match="time="):
        model_of(table()).fit(cov_type="HAC").t_test("d")


@pytest.mark.parametrize("options", [{}, {"groups": np.arange(30) // 3}])
def test_saved_results_give_the_same_tests(options, tmp_path):
    results = model_of(table(), ["d", "e"], **options).fit()
    results.save(tmp_path / "fit.ridge")
    loaded = load(tmp_path / "fit.ridge")
    assert str(loaded.summary()) == str(results.summary())
    assert loaded.conf_int().equals(results.conf_int())
    assert loaded.t_test("d").pvalue == results.t_test("d").pvalue
    with pytest.raises(RidgeError, match="needs the training rows"):
        loaded.t_test("x0")


def test_reports_say_where_each_column_comes_from():
    model = model_of(table(), groups=np.arange(30) // 3)
    results = model.fit()
    assert "allow for noise, bias, the groups and the choice of k" in words(results)
    assert "'d' are debiased, with the jackknife by group, on 9 df" in words(results)
    assert "Credible" not in words(results)
    assert "choice of k" not in words(model.fit(k=3))
    assert "mgcv's, for a given k and independent rows" in words(model_of(table()).fit(k=3))
    assert "by row" in words(model_of(table()).fit(cov_type="HC3"))
    assert "debiased interval" in " ".join(str(summary_table(results)).split())
    plot = results.plot_coefficients(kind="largest")
    assert "Debiased, 95% confidence" in plot.get_legend_handles_labels()[1]


def test_a_note_on_one_response_names_it():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(40, 6))).add_prefix("x")
    x.iloc[0] *= 30
    ys = pd.DataFrame(rng.normal(size=(40, 6))).add_prefix("y") + x.clip(-2, 2).to_numpy() * 2
    fits = RidgePrK(ys.assign(plain=x.sum(axis=1) + rng.normal(size=40)), x).fit()
    refuted = [name for name, fit in fits.items() if "refuted" in words(fit)]
    assert 0 < len(refuted) < len(fits)
    notes = [note for note in words(fits).split("PrK for ")[1:] if "refuted" in note]
    assert [name for name in fits if any(repr(name) in note for note in notes)] == refuted
