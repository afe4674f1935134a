"""fit(blocks=) learns a penalty for each block. With REML that is the fit of lme4 and mgcv."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from ridgeformula import RidgeError, RidgePrK, load
from tests.algebra import COMPONENTS_R, crossed_fit, predictions, ridge, variances

each_lme4_case = pytest.mark.parametrize("case", COMPONENTS_R["lme4"])
each_mgcv_case = pytest.mark.parametrize("case", COMPONENTS_R["mgcv"])
TABLE = pd.DataFrame(COMPONENTS_R["tables"]["blocks"])
STRONG, WEAK = [f"a{j}" for j in range(1, 6)], [f"b{j}" for j in range(1, 21)]
BLOCKS = {"strong": STRONG, "weak": WEAK}


def numeric_model(case="plain"):
    formula = "y ~ " + " + ".join(["t", *STRONG, *WEAK])
    weights = "w" if case == "weighted" else None
    return RidgePrK.from_formula(formula, TABLE, unpenalized="t", weights=weights)


def simulated(n, sizes, spreads, seed):
    """Training and test rows whose blocks have coefficients of the given spreads."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n + 1000, sum(sizes)))
    y = x @ rng.normal(scale=np.repeat(spreads, sizes)) + rng.normal(size=len(x))
    names = np.split(np.array([f"x{j + 1}" for j in range(sum(sizes))]), np.cumsum(sizes)[:-1])
    blocks = {f"block {at}": part.tolist() for at, part in enumerate(names)}
    return x[:n], y[:n], x[n:], y[n:], blocks


@each_lme4_case
def test_crossed_factors_give_the_fit_of_lme4(case):
    results, expected = crossed_fit(case), COMPONENTS_R["lme4"][case]
    slope = "home_ice" if case == "hockey" else "x"
    assert_allclose(results.fittedvalues, expected["fitted"], atol=1e-4)
    assert_allclose(results.params[slope], expected["slope"], atol=1e-4)
    assert_allclose(results.bse[slope], expected["slope_se"], rtol=1e-3)
    assert_allclose(results.edf, expected["edf"], rtol=1e-3)


@each_lme4_case
def test_the_variance_components_are_those_of_lme4(case):
    components = crossed_fit(case).variance_components
    expected = pd.Series(COMPONENTS_R["lme4"][case]["variances"])
    assert list(components.index) == list(expected.index)
    assert list(components.columns) == ["variance", "share"]
    if case == "weighted":  # the residual variance depends on the weight that it is quoted for
        components, expected = components.drop("residual"), expected.drop("residual")
    else:
        assert_allclose(components["share"], expected / expected.sum(), rtol=1e-3)
    assert_allclose(components["variance"], expected, rtol=1e-3)


@each_lme4_case
def test_level_effects_are_those_of_lme4_with_the_errors_of_mgcv(case):
    results = crossed_fit(case)
    for term, expected in COMPONENTS_R["lme4"][case]["effects"].items():
        effects = results.effects(term)
        assert sorted(effects.index) == sorted(expected["level"])
        effects = effects.loc[expected["level"]]
        assert_allclose(effects["effect"], expected["effect"], atol=1e-4)
        assert_allclose(effects["std_err"], expected["std_err"], rtol=1e-3)
        assert_allclose(effects["upper"] - effects["effect"], 1.96 * effects["std_err"], rtol=0.02)
        assert_allclose(effects["lower"] + effects["upper"], 2 * effects["effect"], atol=1e-10)


@each_mgcv_case
def test_numeric_blocks_give_the_fit_of_mgcv(case):
    results, expected = numeric_model(case).fit("reml", blocks=BLOCKS), COMPONENTS_R["mgcv"][case]
    assert_allclose(results.fittedvalues, expected["fitted"], atol=1e-4)
    assert_allclose(results.params[1:], expected["slopes"], atol=1e-4)
    assert_allclose(results.bse[1:], expected["slopes_se"], rtol=1e-3)
    assert_allclose(results.penalties[2:], np.repeat(expected["sp"], [5, 20]), rtol=1e-3)
    assert_allclose([results.edf, results.scale], [expected["edf"], expected["scale"]], rtol=1e-3)


def test_a_numeric_block_adds_the_variance_of_its_standardised_coefficients():
    components = numeric_model().fit("reml", blocks=BLOCKS).variance_components
    scale, sp = (COMPONENTS_R["mgcv"]["plain"][name] for name in ("scale", "sp"))
    assert_allclose(components["variance"], scale * np.array([5 / sp[0], 20 / sp[1], 1]), rtol=0.02)
    assert_allclose(components["share"].sum(), 1)


def test_the_summary_shows_the_k_and_edf_of_each_block():
    text = str(numeric_model().fit("reml", blocks=BLOCKS).summary())
    expected = COMPONENTS_R["mgcv"]["plain"]
    for name, *figures in zip(BLOCKS, expected["sp"], expected["block_edf"], strict=True):
        lines = " ".join(line for line in text.splitlines() if name in line)
        shown = np.array(re.findall(r"\d+\.?\d*", lines), float)
        assert all(np.isclose(shown, figure, rtol=0.02).any() for figure in figures)


def test_with_more_columns_than_rows_the_penalties_maximise_the_restricted_likelihood():
    x, y, _, _, blocks = simulated(50, [1, 10, 70], [1, 1, 0.25], seed=3)
    del blocks["block 0"]
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    fixed = np.column_stack([np.ones(50), x[:, 0]])
    kernels = np.array([part @ part.T for part in (z[:, 1:11], z[:, 11:])])

    def deviance(log_ks):
        v = np.eye(50) + np.tensordot(np.exp(-log_ks), kernels, 1)
        information = fixed.T @ np.linalg.solve(v, fixed)
        residuals = y - fixed @ np.linalg.solve(information, fixed.T @ np.linalg.solve(v, y))
        determinants = np.linalg.slogdet(v)[1] + np.linalg.slogdet(information)[1]
        return determinants + 48 * np.log(residuals @ np.linalg.solve(v, residuals))

    best = minimize(deviance, [1, 3], method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-11})
    penalties = np.r_[0, np.repeat(np.exp(best.x), [10, 70])]
    results = RidgePrK(y, x, unpenalized="x1").fit("reml", blocks=blocks)
    assert_allclose(results.penalties[1:], penalties, rtol=1e-2)
    expected = predictions(ridge(x, y, penalties * variances(x)), x)
    assert_allclose(results.fittedvalues, expected, atol=1e-4)


def test_a_factor_whose_levels_do_not_differ_has_no_variance():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": np.repeat(list("abcdef"), 20), "b": np.resize(list("pqrs"), 120)})
    noise = pd.Series(rng.normal(size=120))
    table["y"] = (
        np.repeat(rng.normal(size=6), 20) + noise - noise.groupby(table.b).transform("mean")
    )
    results = RidgePrK.from_formula("y ~ a + b", table).fit("reml", blocks="terms")
    # In a balanced layout REML is the analysis of variance, here with b pooled into the error.
    within = table.groupby("a").y.var().mean()
    between = table.groupby("a").y.mean().var() - within / 20
    assert_allclose(results.variance_components["variance"], [between, 0, within], 1e-3, 1e-5)


def test_one_block_is_the_fit_with_one_k():
    model = numeric_model()
    results = model.fit("reml", blocks={"all": STRONG + WEAK})
    assert_allclose(results.fittedvalues, model.fit("reml").fittedvalues, atol=1e-4)


def test_the_terms_left_over_are_a_block_and_rows_follow_the_formula():
    model = numeric_model()
    results, named = (model.fit("reml", blocks=blocks) for blocks in ({"weak": WEAK}, BLOCKS))
    assert list(results.variance_components.index) == ["other", "weak", "residual"]
    assert_allclose(results.fittedvalues, named.fittedvalues, atol=1e-5)


@pytest.mark.parametrize("method", ["prk", "reml"])
def test_the_fit_is_ridge_with_the_penalties_that_it_reports(method):
    results, x = numeric_model().fit(method, blocks=BLOCKS), TABLE[["t", *STRONG, *WEAK]]
    penalties = results.penalties[1:].to_numpy()
    assert results.penalties[STRONG].max() < results.penalties[WEAK].min()
    assert_allclose(results.params, ridge(x, TABLE.y, penalties * variances(x)), rtol=1e-7)


def study(sizes, spreads, runs):
    """For each run: log test error against one k's, and reported over true error."""
    rows = []
    for seed in range(runs):
        x, y, new_x, new_y, blocks = simulated(80, sizes, spreads, seed)
        model = RidgePrK(y, x)
        fits = model.fit(blocks=blocks), model.fit()
        ours, common = (np.mean((new_y - fit.predict(new_x)) ** 2) for fit in fits)
        rows.append([np.log(ours / common), fits[0].rmsep ** 2 / ours])
    return np.transpose(rows)


def test_blocks_that_differ_predict_better_than_one_k():
    cost, honesty = study([5, 60], [1, 0.05], 15)
    assert cost.mean() < -0.2
    assert 0.8 < np.median(honesty) < 1.25


def test_blocks_that_are_alike_cost_little_and_the_error_pays_for_them():
    cost, honesty = study([10] * 4, [0.25] * 4, 30)
    assert cost.mean() <= 0.02
    assert 0.85 < np.median(honesty) < 1.2


def test_a_saved_fit_keeps_its_components_and_effects(tmp_path):
    results = crossed_fit("plain")
    results.save(tmp_path / "fit.ridge")
    loaded = load(tmp_path / "fit.ridge")
    pd.testing.assert_frame_equal(loaded.variance_components, results.variance_components)
    pd.testing.assert_frame_equal(loaded.effects("a"), results.effects("a"))
    assert str(loaded.summary()) == str(results.summary())


def test_the_error_for_a_random_intercept_gives_the_call_that_fits_it(mixed):
    with pytest.raises(RidgeError, match=r"(?s)reml.*blocks="):
        RidgePrK.from_formula("y ~ u + (1|g)", mixed)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"blocks": {"first": ["a1", "height"]}}, "height"),
        ({"blocks": {"first": ["a1", "a2"], "second": ["a2"]}}, "a2"),
        ({"blocks": {"first": ["t"]}}, "(?i)penal"),
        ({"blocks": {"first": []}}, "first"),
        ({"blocks": "columns"}, "terms"),
        ({"blocks": BLOCKS, "method": "hkb"}, "(?i)reml"),
    ],
)
def test_blocks_that_cannot_be_learnt_are_refused(options, named):
    with pytest.raises(RidgeError, match=named):
        numeric_model().fit(**options)


@pytest.fixture
def treated():
    """An unpenalised treatment without effect, last among more columns than rows."""
    x, y, *_ = simulated(40, [150, 1], [0.3, 0], seed=0)
    table = pd.DataFrame(x, columns=[*(f"gene{j}" for j in range(150)), "treatment"]).assign(y=y)
    return table, RidgePrK.from_formula("y ~ .", table, unpenalized="treatment").fit(k=20)


def test_a_truncated_summary_shows_an_unpenalised_term_with_its_debiased_interval(treated):
    table, results = treated
    design = np.column_stack([np.ones(40), table.drop(columns="y")])
    penalty = 20 * np.diag(np.r_[0, design[:, 1:-1].var(axis=0), 0])
    variance = results.scale * np.linalg.inv(design.T @ design + penalty)[-1, -1]
    assert_allclose(results.bse["treatment"] ** 2, variance)
    lines = str(results.summary(max_rows=10)).splitlines()
    row = next(line for line in lines if line.strip().startswith("treatment"))
    shown = np.array(re.findall(r"-?\d+\.\d+", row), float)
    for end in results.conf_int().loc["treatment"]:
        assert np.isclose(shown, end, rtol=0.01, atol=0.006).any()


@pytest.mark.parametrize("test", ["t_test", "f_test"])
def test_a_test_that_ols_cannot_make_says_why(treated, test):
    results = treated[1]
    assert np.isnan(results.pvalues["gene0"])
    with pytest.raises(RidgeError, match="OLS"):
        getattr(results, test)("gene0 = gene1")
