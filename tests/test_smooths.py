"""``s(x)`` and ``smooth=``, against the penalised least squares that they stand for."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline
from scipy.optimize import minimize_scalar

from ridgeformula import RidgeError, RidgePrK, load

LAGS = [f"lag{j}" for j in range(8)]
BOTH = "y ~ s(x, k=8) + g + " + " + ".join(LAGS)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 8)) * np.linspace(1, 2, 8), columns=LAGS)
    mean = table @ np.exp(-np.arange(8) / 3) / 4
    table = table.assign(x=rng.uniform(1, 4, 150), g=rng.choice(list("pqr"), 150))
    table["noise"] = rng.normal(size=150) / 2
    table["y"] = mean + np.sin(2 * table.x) + table.noise
    return table.assign(count=rng.poisson(np.exp(table.y)), few=np.arange(150) % 3, two=table.x > 2)


def both(data, formula=BOTH, **options):
    return RidgePrK.from_formula(formula, data, smooth={"ads": LAGS}, **options)


def splines(x, size):
    knots = x.min() + np.ptp(x) * np.arange(-3, size + 1) / (size - 3)
    return BSpline(knots, np.eye(size), 3)(x)


def by_reml(x, differences, y):
    """The fitted values and edf under the penalty ``||differences @ b||^2``, with REML's weight."""
    rank, df = len(differences), len(y) - x.shape[1] + len(differences)

    def solve(log):
        matrix = x.T @ x + np.exp(log) * differences.T @ differences
        hat = x @ np.linalg.solve(matrix, x.T)
        return df * np.log(y @ (y - hat @ y)) + np.linalg.slogdet(matrix)[1] - rank * log, hat

    best = minimize_scalar(lambda log: solve(log)[0], bounds=(-8, 12), options={"xatol": 1e-9})
    hat = solve(best.x)[1]
    return hat @ y, hat.trace()


def row_of(results, name):
    return next(row for row in results.summary().tables[-1].rows if row[0] == name)


def test_a_spline_is_eilers_and_marxs(data):
    results = RidgePrK.from_formula("y ~ s(x, k=12)", data, unpenalized="s(x,k=12)").fit("reml")
    fitted, edf = by_reml(splines(data.x.values, 12), np.diff(np.eye(12), 2, 0), data.y.values)
    assert_allclose(results.fittedvalues, fitted, atol=1e-5)
    assert row_of(results, "s(x, k=12)")[1:3] == ["11", f"{edf - 1:.2f}"]
    assert "s(x, k=12)[0]" not in str(results.summary())


@pytest.mark.parametrize("standardize", [True, "columns", False])
def test_columns_in_order_have_a_penalty_on_their_differences(data, standardize):
    order = LAGS[::-1]
    options = {"smooth": {"ads": order}, "unpenalized": "ads", "standardize": standardize}
    results = RidgePrK(data.y, data[sorted(LAGS, key=lambda n: int(n[-1]) % 3)], **options)
    x = np.column_stack([np.ones(150), data[order]])
    fitted, _ = by_reml(x, np.diff(np.eye(9)[1:], axis=0), data.y.values)
    assert_allclose(results.fit("reml").fittedvalues, fitted, atol=1e-5)


def test_the_line_is_penalised_like_a_column(data):
    """The bends are uncorrelated with it, so each slope is shrunk by n / (n + its penalty)."""
    results = RidgePrK.from_formula("y ~ s(x)", data).fit()
    shrunk = np.polyfit(data.x, data.y, 1)[0] * 150 / (150 + results.penalties.iloc[1])
    assert_allclose(results.params.iloc[1], shrunk)


def test_a_line_stays_straight_beside_a_wiggly_curve(data):
    x = splines(data.lag0.values, 20)
    noise = data.noise - x @ np.linalg.lstsq(x, data.noise)[0]  # with no bend by chance
    table = data.assign(y=data.lag0 + 3 * np.sin(7 * data.x) + noise / 5)
    results = RidgePrK.from_formula("y ~ s(lag0) + s(x) + g + few", table).fit(blocks="terms")
    assert row_of(results, "s(lag0)")[2] == "1.00"
    assert np.std(results.fittedvalues - (table.y - noise / 5)) < 0.08


def test_it_goes_on_straight_and_a_missing_value_gives_none(data):
    results, top = RidgePrK.from_formula("y ~ s(x)", data).fit(), data.x.max()
    found = results.predict({"x": [top - 1e-6, top, top + 1, top + 50, np.nan]}).to_numpy()
    assert_allclose(np.diff(found[:4]) / [1e-6, 1, 49], found[2] - found[1], rtol=1e-4)
    assert np.isnan(found[4])


def test_the_f_test_survives_a_gap_in_x(data):
    table = data[(data.x < 2) | (data.x > 3.2)]
    x = splines(table.x.values, 20)
    rank, rss = (
        np.linalg.matrix_rank(x),
        ((table.y - x @ np.linalg.lstsq(x, table.y)[0]) ** 2).sum(),
    )
    statistic = (table.y.var(ddof=0) * len(x) - rss) / (rank - 1) / (rss / (len(x) - rank))
    assert rank < 20
    found = row_of(RidgePrK.from_formula("y ~ s(x)", table).fit(), "s(x)")[3]
    assert_allclose(float(found), statistic, rtol=1e-3)


def test_few_values_give_a_smaller_basis(data):
    results = RidgePrK.from_formula("y ~ s(few)", data).fit(k=0)
    assert_allclose(results.fittedvalues, data.groupby("few").y.transform("mean"))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_k_the_path_and_files_give_the_same_fit(data, family, tmp_path):
    model = both(data, BOTH.replace("y", "count", 1), family=family)
    results = model.fit("loocv")
    assert_allclose(model.fit(k=results.k).params, results.params, atol=1e-7)
    assert_allclose(model.path([results.k]).iloc[0], results.params, atol=1e-7)
    results.save(tmp_path / "fit")
    for copy in load(tmp_path / "fit"), pickle.loads(pickle.dumps(results)):
        assert str(copy.summary()) == str(results.summary())
        assert_allclose(copy.predict(data), results.fittedvalues)
        assert_allclose(copy.effects("ads", scale="link"), results.effects("ads", scale="link"))


def test_dask_gives_the_same_fit(data):
    with dask.config.set(scheduler="synchronous"):
        assert_allclose(both(dd.from_pandas(data, 2)).fit().params, both(data).fit().params, 1e-5)


def test_update_keeps_the_columns_that_remain(data):
    options = {"unpenalized": "ads", "penalty_factor": {"s(x, k=8)": 0}}
    updated = both(data, **options).update(". ~ . - lag0")
    formula, smooth = BOTH.replace(" + lag0", ""), {"ads": LAGS[1:]}
    direct = RidgePrK.from_formula(formula, data, smooth=smooth, **options)
    assert_allclose(updated.fit().params, direct.fit().params)


def test_the_plot_of_columns_is_their_coefficients(data):
    results = both(data).fit()
    ax = results.plot_effect("ads", ax=Figure().subplots())
    assert_allclose(ax.lines[0].get_ydata(), results.params[LAGS])
    assert_allclose(results.effects("ads")[["lower", "upper"]], results.credible_int().loc[LAGS])


def test_the_users_own_s_is_still_theirs(data):
    own = RidgePrK.from_formula("y ~ s(x)", data, eval_env={"s": np.sqrt})
    assert_allclose(own.exog[:, 1], np.sqrt(data.x))
    mapped = RidgePrK.from_formula(
        "y ~ I(g.map(s))", data, eval_env={"s": {"p": 1, "q": 2, "r": 4}}
    )
    assert set(mapped.exog[:, 1]) == {1, 2, 4}


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("s(x):g", {}, "term of its own"),
        ("I(2 * s(x))", {}, "term of its own"),
        ("s(x, by=g)", {}, "no by="),
        ("s(x, lag0)", {}, "one column"),
        ("s(1 * two)", {}, "3 distinct values"),
        ("x + g", {"smooth": {"a": ["x", "g"]}}, "Take 'g' out"),
        ("x + few", {"smooth": {"a": ["x", "x"]}}, "twice"),
        ("x + few", {"smooth": {"a": {"x", "few"}}}, "in order"),
        ("x + few", {"smooth": {"x": ["x", "few"]}}, "Rename"),
        ("x + few", {"smooth": ["x", "few"]}, "maps a name"),
        ("x + few", {"smooth": {"a": ["x", "few"]}, "unpenalized": "x"}, "share one penalty"),
    ],
)
def test_what_cannot_be_smoothed_is_refused(data, terms, options, message):
    with pytest.raises(RidgeError, match=message):
        RidgePrK.from_formula(f"y ~ {terms}", data, **options)


def test_what_would_ignore_the_smoothness_is_refused(data):
    with pytest.raises(RidgeError, match="individual cannot"):
        both(data).fit(individual=True)
    with pytest.raises(RidgeError, match="penalty of its own"):
        both(data).k_from("glmnet", 1.0)
