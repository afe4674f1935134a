"""The forms that a family's response may take, and those that it may not."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK


def table():
    rng = np.random.default_rng(0)
    u, v, n = rng.normal(size=60), rng.normal(size=60), rng.integers(0, 6, 60)
    chance = 1 / (1 + np.exp(-u))
    y, s = rng.binomial(1, chance), rng.binomial(n, chance)
    y[0] = 1  # the event comes first, so the order of appearance is the wrong one
    columns = {"u": u, "v": v, "y": y, "s": s, "f": n - s, "n": n, "w": rng.uniform(1, 2, 60)}
    return pd.DataFrame(columns).assign(flag=y == 1, text=np.where(y, "yes", "no"), code=y + 1)


DATA = table()
KINDS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "dask": lambda frame: dd.from_pandas(frame, npartitions=2),
}


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def binomial(formula, data=DATA, **options):
    return RidgePrK.from_formula(formula, data, family="binomial", **options)


def unpenalized(model):
    return model.path([0]).iloc[0]


def glm(y, data=DATA, columns=("u", "v"), **options):
    x = sm.add_constant(data[list(columns)])
    return sm.GLM(y, x, sm.families.Binomial(), **options).fit(tol=1e-12).params


@pytest.mark.parametrize(
    ("response", "labels"),
    [
        ("y", ()),
        ("flag", ()),
        ("I(code > 1)", ()),
        ("text", ("no", "yes")),
        ("C(text)", ("no", "yes")),
        ("factor(code)", (1, 2)),
        ("C(text, levels=['yes', 'no'])", ("yes", "no")),
        ("relevel(text, 'yes')", ("yes", "no")),
    ],
)
def test_the_second_level_is_the_event(response, labels):
    model = binomial(f"{response} ~ u + offset(v)")
    assert model.design_spec.family.labels == labels
    assert_allclose(model.endog, 1 - DATA["y"] if labels[:1] == ("yes",) else DATA["y"])


@pytest.mark.parametrize("kind", KINDS)
def test_every_table_takes_labels_and_pairs(kind):
    data, tried = KINDS[kind](DATA), DATA.query("n > 0")
    assert_allclose(unpenalized(binomial("text ~ u + v", data)), glm(DATA["y"]), 1e-6)
    model = binomial("cbind(s, n - s) ~ u + v", data, weights="w")
    assert model.nobs == len(tried) < len(DATA)
    expected = glm(tried["s"] / tried["n"], tried, var_weights=tried["n"] * tried["w"])
    assert_allclose(unpenalized(model), expected, 1e-6)


def test_declared_levels_keep_their_order_and_others_are_sorted():
    declared = pd.Categorical(DATA["text"], ["yes", "unused", "no"])
    assert_allclose(binomial("text ~ u", DATA.assign(text=declared)).endog, 1 - DATA["y"])
    coded = pl.from_pandas(DATA).with_columns(pl.col("text").cast(pl.Categorical))
    assert_allclose(binomial("text ~ u", coded).endog, DATA["y"])


def test_arrays_take_the_same_responses():
    x, tried = DATA[["u", "v"]].to_numpy(), DATA.query("n > 0")
    for y in (DATA["text"].tolist(), DATA["flag"].to_numpy(), pd.Categorical(DATA["code"])):
        assert_allclose(RidgePrK(y, x, family="binomial").endog, DATA["y"])
    pair = RidgePrK(DATA[["s", "f"]].to_numpy(), x, family="binomial")
    assert_allclose(pair.fit(k=0).params, glm(tried[["s", "f"]], tried), 1e-6)


def test_a_pair_is_its_shares_with_the_trials_as_weights():
    data = DATA.assign(share=DATA["s"] / DATA["n"].clip(1), g=np.arange(60) // 6)
    pair = binomial("cbind(s, f) ~ u + v", data, groups="g").fit("reml")
    shares = binomial("share ~ u + v", data, weights="n", groups="g").fit("reml")
    assert_allclose(pair.params, shares.params)
    assert_allclose(pair.bse, shares.bse)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"weights": DATA["w"].to_numpy()}])
@pytest.mark.parametrize("response", ["text", "cbind(s, n - s)"])
def test_update_keeps_the_family_and_counts_trials_once(response, options):
    old, new = (binomial(f"{response} ~ {terms}", **options) for terms in ("u + v", "u"))
    for updated in (old.update(". ~ . - v"), old.update(". ~ . - v", DATA)):
        assert isinstance(updated.family, sm.families.Binomial)
        assert_allclose(updated.path([2]), new.path([2]))


def test_checking_a_response_takes_no_pass_of_its_own():
    def passes(formula, family):
        reads = []
        data = KINDS["dask"](DATA)
        data = data.map_partitions(lambda part: reads.append(1) or part, meta=data._meta)
        RidgePrK.from_formula(formula, data, family=family)
        return len(reads) // 2

    assert passes("y ~ u", "binomial") == passes("cbind(s, f) ~ u", "binomial") == 1
    assert passes("text ~ C(n)", "binomial") == passes("u ~ C(n)", "gaussian") == 2


@pytest.mark.parametrize("kind", ["pandas", "dask"])
@pytest.mark.parametrize(
    ("response", "family", "message"),
    [
        ("C(n)", "binomial", "two classes.*has more: 0, 1, 2"),
        ("C(0 * n)", "binomial", "one class"),
        ("I(u < 99)", "binomial", "one class"),
        ("code", "binomial", "If 1 and 2 are two classes"),
        ("n", "binomial", r"cbind\(successes, failures\)"),
        ("I(w - 0.5)", "binomial", "share between.* in row"),
        ("cbind(s, f - 1)", "binomial", "must each be 0 or more"),
        ("cbind(s, text)", "binomial", "must be numbers"),
        ("cbind(0 * s, 0 * f)", "binomial", "no row has trials"),
        ("cbind(s, f, n)", "binomial", "takes one response or the pair"),
        ("cbind(s, f)", "poisson", "takes one response, not"),
        ("I(n - 1)", "poisson", "0 or more.* is -1 in row"),
        ("n", "gamma", "above 0.* is 0 in row"),
        ("n", sm.families.InverseGaussian(), "above 0"),
        ("u", sm.families.NegativeBinomial(alpha=1), "0 or more"),
        ("u", sm.families.Tweedie(var_power=1.5), "0 or more"),
        ("n", sm.families.Tweedie(var_power=2.5), "above 0"),
        ("text", "gaussian", "family='binomial'"),
        ("C(y)", "gaussian", "family='binomial'"),
    ],
)
def test_a_bad_response_is_refused(response, family, message, kind):
    with pytest.raises(RidgeError, match=message):
        RidgePrK.from_formula(f"{response} ~ v", KINDS[kind](DATA), family=family)


def test_a_rate_with_weights_is_the_count_with_an_offset():
    rate = RidgePrK.from_formula("I(n / w) ~ u", DATA, family="poisson", weights="w")
    count = RidgePrK.from_formula("n ~ u + offset(log(w))", DATA, family="poisson")
    assert_allclose(unpenalized(rate), unpenalized(count), 1e-6)


def test_sorted_rare_events_and_growing_counts_raise_no_alarm():
    rng = np.random.default_rng(1)
    for n in range(8, 40):
        exposure = np.sort(rng.lognormal(2, 1.5, n)).round() + 1
        count = rng.poisson(0.3 * exposure)
        data = pd.DataFrame({"e": exposure, "c": count, "rare": np.arange(n) >= n - 2})
        RidgePrK.from_formula("c ~ rare + offset(log(e))", data, family="poisson")
        for codes in ((0, 1), ("0", "1"), ("-", "+"), ("N", "Y"), ("<=50K", ">50K")):
            binomial("y ~ e + c", data.assign(y=np.where(data["rare"], *codes)))
