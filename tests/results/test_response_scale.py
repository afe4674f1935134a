from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK, RidgeResults, load
from tests.helpers import fit

SHIFT = 2.5
INVERSES = {
    "log(z)": np.exp,
    "np.log(z)": np.exp,
    "log1p(z)": np.expm1,
    "np.log1p(2 * z)": lambda t: np.expm1(t) / 2,
    "log2(z)": np.exp2,
    "log10(z + 1)": lambda t: 10**t - 1,
    "log(z, base=3)": lambda t: 3**t,
    "log(SHIFT + z)": lambda t: np.exp(t) - SHIFT,
    "log(500 - z)": lambda t: 500 - np.exp(t),
    "I(1 - 100 * log(z))": lambda t: np.exp((1 - t) / 100),
    "sqrt(z)": np.square,
    "I((z + 3/8)^0.5)": lambda t: t**2 - 3 / 8,
    "np.cbrt(z)": lambda t: t**3,
}


@pytest.fixture
def positive(mixed):
    return mixed.assign(z=np.exp(mixed.y / 4 + 1))


@pytest.mark.parametrize("response", INVERSES)
def test_for_ols_the_mean_is_duans_and_the_ends_are_transformed(positive, response):
    results, back = fit(f"{response} ~ u + g", positive, 0, weights="w"), INVERSES[response]
    linear = results.get_prediction(positive).summary_frame()

    def smeared(values):
        return back(np.add.outer(np.asarray(values), results.resid.to_numpy())).mean(axis=-1)

    ours = results.get_prediction(positive, scale="response").summary_frame()
    for mean in ours["mean"], *(results.predict(new, scale="response") for new in (positive, None)):
        assert_allclose(mean, smeared(linear["mean"]))
    assert_allclose(ours.iloc[:, 2:4], np.sort(smeared(linear.iloc[:, 2:4])))
    assert_allclose(ours.iloc[:, 4:6], np.sort(back(linear.iloc[:, 4:6])))
    step = 1e-4 * linear["mean_se"]
    rise = smeared(linear["mean"] + step) - smeared(linear["mean"] - step)
    assert_allclose(ours["mean_se"], abs(rise) / 2e-4, rtol=1e-5)


@pytest.mark.parametrize("response", ["z", "I(z / 1000 - 1)"])
def test_a_linear_response_needs_no_smearing(positive, response):
    ours = fit(f"{response} ~ u", positive, weights="w").get_prediction(scale="response")
    expected = fit("z ~ u", positive, weights="w").get_prediction()
    pd.testing.assert_frame_equal(ours.summary_frame(), expected.summary_frame())


def skewed(rng, n, slopes):
    x = rng.normal(size=(n, len(slopes)))
    return pd.DataFrame(x).add_prefix("x").assign(y=np.exp(x @ slopes + rng.gamma(4, 0.2, n)))


@pytest.mark.parametrize(("n", "p", "draws"), [(2000, 5, 10), (150, 300, 160)])
def test_with_skewed_errors_the_mean_is_within_2_percent_and_intervals_cover(n, p, draws):
    rng, ratios, covered = np.random.default_rng(0), [], []
    for _ in range(draws):
        slopes = rng.normal(size=p) * 0.5 / p**0.5
        results, new = (
            RidgePrK.from_formula("log(y) ~ .", skewed(rng, n, slopes)).fit(),
            skewed(rng, 2000, slopes),
        )
        frame = results.get_prediction(new, scale="response").summary_frame()
        truth = np.exp(new.iloc[:, :-1] @ slopes) * 0.8**-4  # the gamma's mean of exp
        ratios.append(frame["mean"].mean() / truth.mean())
        covered.append(new.y.between(frame.obs_ci_lower, frame.obs_ci_upper).mean())
    assert abs(np.mean(ratios) - 1) < 0.02
    assert 0.93 < np.mean(covered) < 0.97


def test_a_root_has_no_negative_end(positive):
    results = fit("sqrt(z) ~ u", positive)
    assert results.get_prediction({"u": -99}, scale="response").conf_int(obs=True)[0, 0] == 0


@pytest.mark.parametrize(
    "response", ["exp(v)", "I(1 / z)", "log(z / u)", "log(log(z + 1))", "log2(z)", "I(z > 6)"]
)
def test_an_unknown_transform_is_an_error(positive, response):
    model = RidgePrK.from_formula(f"{response} ~ x", positive, eval_env={"log2": lambda z: z**2})
    for call in model.fit().predict, model.fit().get_prediction:
        with pytest.raises(RidgeError, match="cannot undo"):
            call(positive, scale="response")
        with pytest.raises(RidgeError, match="scale must be"):
            call(positive, scale="original")


def test_another_k_has_its_own_smearing(positive):
    ours = fit("log(z) ~ u + v", positive, 1).predict(k=90, scale="response")
    assert_allclose(ours, fit("log(z) ~ u + v", positive, 90).predict(scale="response"))


def test_dask_and_several_responses_give_the_same_means(positive):
    lazy, right = dd.from_pandas(positive, 3), "~ u + g + offset(x / 9)"
    expected = {
        name: fit(f"{name} {right}", positive).predict(scale="response")
        for name in ("log(z)", "v", "sqrt(w)")
    }
    assert_allclose(
        fit(f"log(z) {right}", lazy).predict(scale="response").compute(), expected["log(z)"]
    )
    several = fit(f"cbind(log(z), v, sqrt(w)) {right}", positive)
    for ours in (
        several.predict(scale="response"),
        several.predict(lazy, scale="response").compute(),
    ):
        pd.testing.assert_frame_equal(ours, pd.DataFrame(expected))


@pytest.mark.parametrize("response", ["log(z + SHIFT)", "sqrt(z)"])
def test_saved_results_give_the_same_frame(positive, response, tmp_path):
    results, new = fit(f"{response} ~ u + g", positive), positive.assign(u=positive.u**1.5)
    results.save(tmp_path / "fit.ridge")
    ours, expected = (
        r.get_prediction(new, scale="response").summary_frame()
        for r in (load(tmp_path / "fit.ridge"), results)
    )
    pd.testing.assert_frame_equal(ours, expected)
    assert 0 < ours["outside"].sum() < 60


def test_results_of_format_1_say_what_they_lack(positive):
    results = fit("log(z) ~ u", positive)
    record = results._record.without_rows()
    old = RidgeResults(
        results.model, replace(record, rows=replace(record.rows, smearing={}, extent=None))
    )
    with pytest.raises(RidgeError, match="save again"):
        old.predict(positive, scale="response")
    assert old.get_prediction(positive).summary_frame()["outside"].isna().all()
