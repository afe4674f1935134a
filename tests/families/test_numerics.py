"""The fits of families, against statsmodels, scikit-learn, R and refits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor

from ridgeformula import KFold, RidgeError, RidgePrK

R = json.loads((Path(__file__).parents[1] / "data" / "families_r.json").read_text())
X, NAMES = np.array(R["x"]), ["binomial", "poisson", "gamma"]
Y = {name: np.array(R[name]["y"], float) for name in NAMES}
F, LINKS = sm.families, sm.families.links
MODELS = {"binomial": F.Binomial(), "poisson": F.Poisson(), "gamma": F.Gamma(LINKS.Log())}
each_family = pytest.mark.parametrize("name", NAMES)


def raw(y, x, family, **options):
    return RidgePrK(y, x, family=family, standardize=False, check_data=False, **options)


def newton(name, y, z, penalties):
    """The penalised fit of all the columns of z, by Fisher scoring."""
    family = MODELS[name]
    eta = family.link(family.starting_mu(y))
    for _ in range(40 if name == "gamma" else 10):
        mean = family.fitted(eta)
        zw, working = z.T * family.weights(mean), eta + (y - mean) * family.link.deriv(mean)
        b = np.linalg.solve(zw @ z + np.diag(penalties), zw @ working)
        eta = z @ b
    return b


def refitted(name, folds, k):
    """The left-out deviance."""
    y, z, eta = Y[name], sm.add_constant(X), np.zeros(len(X))
    for fold in np.unique(folds):
        train = folds != fold
        eta[~train] = z[~train] @ newton(name, y[train], z[train], [0, k, k, k, k])
    return MODELS[name].deviance(y, MODELS[name].fitted(eta))


def simulated(name, n, p, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    eta = x @ rng.normal(size=p) / p**0.5
    if name == "binomial":
        return rng.binomial(1, expit(eta)).astype(float), x
    return rng.poisson(np.exp(eta)) * 1.0 if name == "poisson" else rng.gamma(3, np.exp(eta)), x


@pytest.mark.parametrize(
    ("name", "family"),
    [
        *MODELS.items(),
        ("binomial", F.Binomial(LINKS.Probit())),
        ("binomial", F.Binomial(LINKS.CLogLog())),
        ("binomial", F.Binomial(LINKS.Cauchy())),
        ("poisson", F.Poisson(LINKS.Sqrt(), check_link=False)),
        ("poisson", F.NegativeBinomial(alpha=0.3)),
        ("poisson", F.Tweedie(var_power=1.5)),
        ("gamma", F.InverseGaussian(LINKS.Log())),
        ("gamma", F.Gaussian(LINKS.Log())),
    ],
)
@pytest.mark.filterwarnings("ignore:The Sqrt link function does not respect")
def test_k_zero_is_statsmodels_with_weights_and_an_offset(name, family):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(X, columns=list("abcd"))
    y = Y[name] + 3 * isinstance(family.link, LINKS.Sqrt)  # which needs means well above 0
    table = table.assign(y=y, w=rng.uniform(0.5, 2, 80), o=rng.normal(0, 0.2, 80))
    fit = RidgePrK.from_formula("y ~ a + b + offset(o)", table, family=family, weights="w").fit(k=0)
    glm = sm.GLM(table.y, sm.add_constant(X[:, :2]), family, table.o, var_weights=table.w)
    glm = glm.fit(scale=None if name == "binomial" else "X2", tol=1e-12, tol_criterion="params")
    assert_allclose(fit.params, glm.params, atol=1e-6)
    assert_allclose(fit.bse, glm.bse, rtol=1e-6)


def test_shares_with_trials_are_statsmodels():
    trials = np.arange(80) % 9 + 1
    events = np.random.default_rng(0).binomial(trials, expit(X[:, 0]))
    fit = raw(events / trials, X, "binomial", weights=trials).fit(k=0)
    glm = sm.GLM(np.c_[events, trials - events], sm.add_constant(X), F.Binomial()).fit(tol=1e-13)
    assert_allclose([fit.params, fit.bse], [glm.params, glm.bse], atol=1e-6)
    assert_allclose(fit.pvalues, glm.pvalues, atol=1e-6)


@each_family
def test_a_given_k_is_scikit_learn_glmnet_and_mgcv(name):
    k, options = R["k"], {"solver": "newton-cholesky", "tol": 1e-12}
    theirs = {
        "binomial": LogisticRegression(C=1 / k, **options),
        "poisson": PoissonRegressor(alpha=k / 80, **options),
        "gamma": GammaRegressor(alpha=k / 80, **options),
    }[name].fit(X, Y[name])
    fit = raw(Y[name], X, name).fit(k=k)
    assert_allclose(fit.params, np.append(theirs.intercept_, theirs.coef_), atol=1e-6)
    assert_allclose(fit.params, R[name]["glmnet"] or R[name]["params"], atol=1e-6)
    assert_allclose(fit.bse, R[name]["bse"], rtol=1e-6)


@pytest.mark.parametrize(("name", "rtol"), [("binomial", 1e-3), ("poisson", 1e-3), ("gamma", 0.1)])
def test_reml_is_mgcvs(name, rtol):
    """For the gamma, mgcv has the exact likelihood and the observed information."""
    assert_allclose(raw(Y[name], X, name).fit("reml").k, R[name]["reml"], rtol=rtol)


@each_family
@pytest.mark.parametrize("cov_type", ["HC3", "cluster", "HAC"])
def test_robust_tests_are_sandwichs(name, cov_type):
    model = raw(Y[name], X, name, groups=np.arange(80) // 5 if cov_type == "cluster" else None)
    fit = model.fit(k=0, cov_type=cov_type, maxlags=2 if cov_type == "HAC" else None)
    assert_allclose(fit.params / fit.tvalues, R[name][cov_type], rtol=1e-5)


@each_family
def test_approximate_leave_one_out_is_close_to_refits(name):
    fit = raw(Y[name], X, name).fit("loocv")
    expected = refitted(name, np.arange(80), fit.k) / 80
    assert_allclose(fit.selection.curve.min(), expected, rtol=0.02)


@each_family
def test_folds_and_groups_are_refits(name):
    folds, ks = np.arange(80) % 4, [0.1, 3, 100]
    curve = raw(Y[name], X, name).fit(KFold(folds=folds, ks=ks)).selection.curve
    assert_allclose(curve * 80, [refitted(name, folds, k) for k in ks], rtol=1e-5)
    msep = raw(Y[name], X, name, groups=folds).fit(k=3).msep
    assert_allclose(msep, refitted(name, folds, 3) / refitted(name, folds, 1e12), rtol=2e-3)


def test_time_is_refits_on_the_past():
    from ridgeformula.resampling.splitters import splitter_of

    y, z = Y["poisson"], sm.add_constant(X)
    model = raw(y, X, "poisson", time=np.arange(80))
    splitter = splitter_of(model._problem.source)
    parts = model._problem.source.fold(splitter.parts, np.append)

    def deviance(k):
        total = 0
        for at in range(splitter.n_splits):
            train, test = (np.flatnonzero(np.isin(parts, each)) for each in splitter.pair(at))
            assert train.max() < test.min()
            b = newton("poisson", y[train], z[train], [0, k, k, k, k])
            total += F.Poisson().deviance(y[test], np.exp(z[test] @ b))
        return total

    assert_allclose(model.fit(k=3).msep, deviance(3) / deviance(1e12), rtol=5e-3)


@each_family
def test_penalties_by_term_and_no_intercept(name):
    fit = raw(Y[name], X, name, unpenalized="x1", penalty_factor={"x2": 5}).fit(k=2)
    expected = newton(name, Y[name], sm.add_constant(X), [0, 0, 10, 2, 2])
    assert_allclose(fit.params, expected, atol=1e-6)
    fit = raw(Y[name], X, name, intercept=False).fit()
    assert_allclose(fit.params, newton(name, Y[name], X, [fit.k] * 4), atol=1e-6)


@each_family
@pytest.mark.parametrize("shape", [(30, 70), (900, 5)])
def test_wide_tall_and_sparse_tables(name, shape):
    y, x = simulated(name, *shape)
    x[np.abs(x) < 1] = 0
    dense, thin = (raw(y, each, name).fit() for each in (x, sparse.csr_array(x)))
    assert_allclose(thin.k, dense.k, rtol=1e-4)
    expected = newton(name, y, sm.add_constant(x), [0] + [2] * shape[1])
    for each in (dense, thin):
        assert_allclose(each.model.fit(k=2).params, expected, atol=1e-6)


@each_family
@pytest.mark.parametrize("roles", [{}, {"groups": "g"}])
def test_dask_gives_the_dense_fit(name, roles):
    dd = pytest.importorskip("dask.dataframe")
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=Y[name], g=np.arange(80) % 3)
    dense, lazy = (
        RidgePrK.from_formula("y ~ a + b + c + offset(d / 9)", each, family=name, **roles).fit(
            **({"k": 2} if roles else {})
        )
        for each in (table, dd.from_pandas(table, 2))
    )
    for figure in ("k", "params", "bse", "pvalues", "msep"):
        assert_allclose(getattr(lazy, figure), getattr(dense, figure), rtol=1e-4, atol=1e-9)


@each_family
def test_copies_add_no_evidence(name):
    y, x = Y[name][:48], X[:48]  # few enough rows that all copies are merged
    once, twice = raw(y, x, name).fit(), raw(np.tile(y, 2), np.tile(x, (2, 1)), name).fit()
    assert_allclose(twice.k, 2 * once.k, rtol=1e-3)
    for figure in ("params", "bse", "tvalues", "msep"):
        assert_allclose(getattr(twice, figure), getattr(once, figure), rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "intercept", "slope"),
    [("binomial", -3, 6), ("binomial", -3.2, 0), ("poisson", -3.2, 0)],
)
def test_replicates_that_mostly_agree_are_not_copies(name, intercept, slope):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.integers(2, size=(400, 9)) * 1.0
        mean = MODELS[name].fitted(intercept + slope * x[:, 0])
        y = rng.binomial(1, mean) if name == "binomial" else rng.poisson(mean)
        fit = raw(y * 1.0, x, name).fit(k=1)
        assert fit.df_resid > 385


def test_default_tests_of_counts_allow_for_any_variance():
    fit = raw(Y["poisson"], X, "poisson").fit(k=1)
    assert_allclose(fit.model.fit(k=0).params / fit.tvalues, R["poisson"]["HC3"], rtol=1e-5)


@each_family
def test_blocks_shrink_the_noise_more(name):
    y, x = simulated(name, 200, 3)
    x = np.c_[x, np.random.default_rng(1).normal(size=(200, 12))]
    fit = raw(y, x, name).fit(blocks={"signal": ["x1", "x2", "x3"]})
    penalties = np.asarray(fit.penalties)[-15:]
    assert penalties[0] < penalties[-1]
    expected = newton(name, y, sm.add_constant(x), np.r_[0, penalties.clip(max=1e14)])
    assert_allclose(fit.params, expected, atol=1e-6)


@each_family
def test_the_mean_alone(name):
    expected = MODELS[name].link(Y[name].mean())
    assert_allclose(raw(Y[name], X, name).fit(k=np.inf).params, [expected, 0, 0, 0, 0], atol=1e-7)
    model = RidgePrK.from_formula("y ~ 1", pd.DataFrame({"y": Y[name]}), family=name)
    for method in ("prk", "loocv", "kfold", "reml"):
        fit = model.fit(method)
        assert_allclose([*fit.params, fit.msep], [expected, 1], atol=1e-3)


@each_family
def test_edf_is_met(name):
    assert_allclose(raw(Y[name], X, name).fit(edf=2.5).edf, 2.5, atol=1e-5)


@pytest.mark.parametrize("method", ["prk", "loocv", "kfold", "reml"])
@pytest.mark.parametrize("kind", ["complete", "quasi", "zeros"])
def test_separation_leaves_a_finite_fit_and_no_tests(kind, method):
    name = "poisson" if kind == "zeros" else "binomial"
    y, x = Y[name].copy(), X.copy()
    if kind == "complete":
        y = (x[:, 0] > 0) * 1.0
    else:
        x[:, 0], y[:8] = np.arange(80) < 8, 0
    fit = raw(y, x, name).fit(method)
    assert np.isfinite([*fit.params, *fit.bse, fit.msep]).all()
    assert fit.pvalues.isna().all()
    with pytest.raises(RidgeError, match="separate"):
        fit.t_test("x1")
    with pytest.raises(RidgeError, match="predictors separate"):
        fit.model.fit(k=0)
    with pytest.raises(RidgeError, match="unpenalised terms separate"):
        raw(y, x, name, unpenalized="x1").fit(method)


def test_a_fold_without_events_is_refused():
    with pytest.raises(RidgeError, match="0 in all 60 training rows"):
        raw((np.arange(80) < 5) * 1.0, X, "binomial").fit(KFold(folds=np.arange(80) // 20))


def test_an_unpenalised_level_that_is_separated_only_in_a_fold():
    y, level = Y["binomial"].copy(), np.arange(80) % 20 == 0
    y[level] = [1, 0, 0, 0]
    fit = raw(y, np.c_[level, X], "binomial", unpenalized="x1", groups=np.arange(80) // 20).fit()
    assert np.isfinite([*fit.params, fit.msep]).all()


@pytest.mark.parametrize(
    ("name", "unit"), [("poisson", 1e12), ("poisson", 1e-9), ("gamma", 1e-30), ("gamma", 1e30)]
)
def test_the_unit_of_the_response_moves_only_the_intercept(name, unit):
    plain, scaled = (raw(Y[name] * each, X, name).fit() for each in (1, unit))
    assert_allclose(scaled.params - plain.params, [np.log(unit), 0, 0, 0, 0], atol=1e-4)
    assert_allclose([*scaled.bse, scaled.msep], [*plain.bse, plain.msep], rtol=1e-3)


@each_family
def test_a_huge_offset_moves_only_the_intercept(name):
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=Y[name])
    plain, moved = (
        RidgePrK.from_formula(f"y ~ a + b + offset(d + {by})", table, family=name).fit()
        for by in (0, 800)
    )
    assert_allclose(plain.params - moved.params, [800, 0, 0], atol=1e-4)


@pytest.mark.parametrize("name", ["poisson", "gamma"])
@pytest.mark.parametrize("weight", [1e-9, 1e9])
def test_scaled_weights_scale_only_k(name, weight):
    plain, scaled = (raw(Y[name], X, name, weights=np.full(80, w)).fit() for w in (1, weight))
    assert_allclose([scaled.k / weight, *scaled.bse], [plain.k, *plain.bse], rtol=1e-3)


@pytest.mark.parametrize("name", ["poisson", "gamma"])
@pytest.mark.parametrize("method", ["prk", "loocv", "reml"])
def test_an_exact_fit_is_found(name, method):
    fit = raw(np.exp(1 + X[:, 0]), X, name).fit(method)
    assert_allclose(fit.params, [1, 1, 0, 0, 0], atol=1e-3)


def test_a_zero_count_with_a_vanishing_mean_has_no_say():
    y, x = np.append(Y["poisson"], 0), np.vstack([X, [-300, 0, 0, 0]])
    far, plain = raw(y, x, "poisson").fit(k=3), raw(Y["poisson"], X, "poisson").fit(k=3)
    assert_allclose(far.params, plain.params, atol=1e-6)
    assert_allclose(far.bse, plain.bse, rtol=0.02)  # it adds a residual df


@pytest.mark.parametrize("seed", range(6))
def test_a_very_skewed_gamma_response_converges(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(1.5, size=(60, 3))
    y = rng.gamma(0.1, np.exp(x[:, 0].clip(-10, 10)))
    b, z = raw(y, x, "gamma").fit(k=5).params.to_numpy(), sm.add_constant(x)
    score = z.T @ (y / np.exp(z @ b) - 1) - 5 * np.r_[0, b[1:]]
    assert_allclose(score / np.linalg.norm(z, axis=0), 0, atol=1e-3)


def test_three_events_in_many_rows():
    x = np.random.default_rng(0).normal(size=(2000, 5))
    fit = raw((np.arange(2000) < 3) * 1.0, x, "binomial").fit()
    assert abs(fit.params.iloc[0] - np.log(3 / 1997)) < 0.5
    assert 0.9 < fit.msep < 1.1


def test_a_fit_that_cannot_converge_says_why():
    y = (X[:, 0] > -0.5) * 1.0
    with pytest.raises(RidgeError, match=r"did not converge.*default link"):
        raw(y, X, F.Binomial(LINKS.Log())).fit(k=1e-3)


@each_family
@pytest.mark.parametrize("method", ["prk", "loocv", "reml"])
def test_row_order_and_a_ninth_digit_do_not_show(name, method):
    rng = np.random.default_rng(0)
    order, nudged = rng.permutation(80), X * (1 + 1e-9 * rng.normal(size=X.shape))
    first = raw(Y[name], X, name).fit(method)
    second = raw(Y[name][order], nudged[order], name).fit(method)
    for figure in ("k", "params", "bse", "msep"):
        assert_allclose(getattr(second, figure), getattr(first, figure), rtol=1e-4)
