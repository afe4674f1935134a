"""The scales of rare indicators and of interactions, and fits that are nearly saturated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ridgeformula import RidgeError, RidgePrK, datasets
from tests.algebra import ridge, variances
from tests.helpers import fit, mixed_table

METHODS = ["prk", "gcv", "loocv", "kfold", "reml"]


def indicators(n):
    """Columns of each kind, and each one's step, which is 0 where no floor applies."""
    rng = np.random.default_rng(0)

    def column(*values):  # the first value in 94% of the rows
        rare = np.resize(values[1:], n * 6 // 100)
        return rng.permutation(np.r_[rare, np.full(n - len(rare), values[0])])

    columns = [
        (column(0, 1), 1),
        (column(1, 0), 1),
        (column(10, 14), 4),
        (column(0, -1, 1), 1),
        (column(0.1, 0.2, 0.3), 0.1),
        (column(0, 1, 3), 0),
        (column(0, 1, 2, 3), 0),
        (rng.permutation(np.arange(n) % 2), 1),
        (rng.standard_t(2, n), 0),
    ]
    x, steps = np.column_stack([c for c, _ in columns]), np.array([s for _, s in columns])
    x = x.astype(float)
    y = (x / x.std(axis=0)).sum(axis=1) + rng.normal(size=n)
    return x, y, rng.uniform(0.5, 3, n), steps


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n", [100, 3000])
def test_a_column_of_two_or_three_even_values_has_a_scale_of_at_least_0_3_steps(n, weighted):
    x, y, w, steps = indicators(n)
    w = w if weighted else None
    expected = ridge(x, y, n / 5 * np.maximum(variances(x, w), (0.3 * steps) ** 2), w)
    assert_allclose(RidgePrK(y, x, weights=w).fit(k=n / 5).params, expected, rtol=1e-8)


def test_standardize_columns_keeps_every_sd():
    x, y, _, _ = indicators(100)
    results = RidgePrK(y, x, standardize="columns").fit(k=20)
    assert_allclose(results.params, ridge(x, y, 20 * variances(x)), rtol=1e-8)


def test_a_value_in_the_last_row_alone_can_make_a_column_continuous():
    x, y, _, _ = indicators(20_000)
    x = x[:, [0, 8]]
    x[-1, 0] = 0.25
    assert_allclose(RidgePrK(y, x).fit(k=5000).params, ridge(x, y, 5000 * variances(x)), rtol=1e-8)


@pytest.mark.parametrize("term", ["kind", "flag", "C(kind, Sum)", "relevel(kind, ref='rare')"])
def test_a_factor_of_two_levels_has_the_scale_of_its_indicator(mixed, term):
    flag = mixed.index < 3
    table = mixed.assign(flag=flag, kind=np.where(flag, "rare", "common"))
    x = np.column_stack([flag, table.u])
    params = ridge(x, table.y, 20 * np.array([0.3**2, variances(table.u)]))
    assert_allclose(fit(f"y ~ {term} + u", table, k=20).fittedvalues, params[0] + x @ params[1:])


@pytest.mark.parametrize("package", ["glmnet", "mass", "sklearn", "statsmodels"])
def test_a_conversion_that_the_floor_breaks_is_refused(package):
    x, y, _, _ = indicators(100)
    model = RidgePrK(y, x)
    for call in (lambda: model.k_from(package, 1.0), lambda: model.fit(k=1).k_as(package)):
        with pytest.raises(RidgeError, match=r"standardize=.columns."):
            call()


def test_common_indicators_still_convert():
    assert RidgePrK.from_formula("mpg ~ .", datasets.load("mtcars")).k_from("mass", 3.0) == 3


def test_players_who_seldom_play_are_rated_as_well_as_without_scaling():
    rng = np.random.default_rng(0)
    shares, skill = np.geomspace(0.001, 0.2, 300), rng.normal(size=300)
    x = (rng.random((15_000, 300)) < shares) * rng.choice([-1.0, 1.0], (15_000, 300))
    y = x @ skill + 20 * rng.normal(size=15_000)
    default, unscaled = (
        np.mean((RidgePrK(y, x, standardize=choice).fit().params[1:] - skill) ** 2)
        for choice in (True, False)
    )
    assert default < 1.1 * unscaled
    assert default < np.mean(skill**2)


INTERACTIONS = [
    "y ~ g * u",
    "y ~ g * h",
    "y ~ g * h * u",
    "y ~ g:u + v",
    "y ~ u + g:u",
    "y ~ g:h",
    "y ~ h / g",
    "y ~ g * poly(u, 2)",
    "y ~ 0 + g * u",
    "y ~ (g + h + u + v)^2",
]


@pytest.mark.parametrize("formula", INTERACTIONS)
@pytest.mark.parametrize("n", [90, 1500])
def test_renaming_a_level_changes_no_prediction(formula, n):
    table = mixed_table(n)
    table["g"] = table.g.mask(table.index % 5 == 0, "s")
    renamed = table.assign(g=table.g.replace("p", "z"), h=table.h.replace("a", "z"))
    before, after = (fit(formula, rows, k=n / 10, weights="w") for rows in (table, renamed))
    assert_allclose(after.fittedvalues, before.fittedvalues)
    assert_allclose(after.get_prediction().se_mean, before.get_prediction().se_mean)


@pytest.mark.parametrize("options", [{}, {"individual": True}], ids=["common", "individual"])
def test_renaming_a_level_changes_no_chosen_fit(options):
    table = mixed_table(90)
    before, after = (
        RidgePrK.from_formula("y ~ g * u + g * h + v", rows).fit(**options)
        for rows in (table, table.assign(g=table.g.replace("p", "z")))
    )
    assert_allclose(after.fittedvalues, before.fittedvalues, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("coded", ["C(g, Sum)", "C(g, Helmert)", "relevel(g, ref='r')"])
def test_the_contrast_inside_an_interaction_changes_no_prediction(mixed, coded):
    ours, expected = (fit(f"y ~ {g} * u + {g} * h", mixed, k=6) for g in (coded, "g"))
    assert_allclose(ours.fittedvalues, expected.fittedvalues)


def test_a_conversion_for_factors_in_an_interaction_is_refused(mixed):
    with pytest.raises(RidgeError, match=r"standardize=.columns."):
        fit("y ~ u + g:u", mixed).k_as("glmnet")


def test_individual_penalties_do_no_worse_than_one_k_on_scales_that_allow_for_heavy_tails():
    costs = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = np.column_stack([rng.normal(size=(1060, 10)), rng.lognormal(0, 2, (1060, 30))])
        y = x[:, :10].sum(axis=1) / 2 + rng.normal(size=1060)
        widening = np.maximum(1, stats.kurtosis(x[:60], fisher=False) / 4)
        z = x / np.sqrt(x[:60].var(axis=0) * widening)
        ours = RidgePrK(y[:60], x[:60]).fit(individual=True).predict(x[60:])
        one_k = RidgePrK(y[:60], z[:60], standardize=False).fit().predict(z[60:])
        costs.append(np.log(np.mean((y[60:] - ours) ** 2) / np.mean((y[60:] - one_k) ** 2)))
    assert np.mean(costs) < 0


def wide_rows(n, p, noise, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    return x, x.sum(axis=1) / p**0.5 + noise * rng.normal(size=n)


@pytest.mark.parametrize("copies", [2, 5, 41])
@pytest.mark.parametrize("method", METHODS)
def test_copies_of_rows_are_no_proof_that_there_is_no_noise(method, copies):
    x, y = wide_rows(130, 100, noise=1)
    results = RidgePrK(np.tile(y[:30], copies), np.tile(x[:30], (copies, 1))).fit(method)
    assert results.edf <= 28 + 1e-6
    assert_allclose(results.df_resid, 30 - results.edf)
    assert results.msep > 1e-3
    assert results.pvalues.isna().all()
    low, high = results.get_prediction(x[30:]).conf_int(obs=True).T
    assert (high - low > 0.1 * y.std()).all()


@pytest.mark.parametrize("distinct", [101, 102])
def test_copied_spectra_make_no_coefficient_significant(distinct):
    meats = datasets.load("meats").drop(columns=["water", "protein"]).drop_duplicates()
    table = pd.concat([meats.head(distinct), meats.head(110 - distinct)], ignore_index=True)
    assert not (RidgePrK.from_formula("fat ~ .", table).fit().pvalues < 1e-4).any()


def test_equal_rows_of_a_discrete_table_are_observations_like_any_other():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, (400, 3)).astype(float)
    y = x[:, 0] + rng.integers(0, 3, 400)
    assert_allclose(RidgePrK(y, x).fit(k=0).df_resid, 396)


@pytest.mark.parametrize("shape", [(42, 40), (41, 40), (20, 60)])
@pytest.mark.parametrize("method", METHODS)
def test_a_chosen_k_leaves_two_residual_degrees_of_freedom(method, shape):
    for seed in range(4):
        x, y = wide_rows(*shape, noise=0.01, seed=seed)
        assert RidgePrK(y, x).fit(method).edf <= shape[0] - 2 + 1e-6


@pytest.mark.parametrize("gap", [0, 1e-9, 1e-4])
@pytest.mark.parametrize("method", METHODS)
def test_a_near_copy_among_wide_rows_leaves_two_residual_degrees_of_freedom(method, gap):
    for seed in range(4):
        x, y = wide_rows(25, 80, noise=0.01, seed=seed)
        x[-1], y[-1] = x[0] + gap * x[-1], y[0] + 1e-4
        assert RidgePrK(y, x).fit(method).edf <= 23 + 1e-6
