import runpy

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ridgeformula import KFold, PrK, RidgeError, RidgePrK, compare
from ridgeformula.simulation import _draw
from tests.helpers import ROOT, r_model


def _split(scheme, n, test_size, rng):
    """The rows of a draw."""
    if scheme == "holdout":
        held = rng.permutation(n) < round(n * test_size)
        return np.flatnonzero(~held), np.flatnonzero(held)
    train = np.sort(rng.integers(n, size=n))
    return train, np.setdiff1d(np.arange(n), train)


@pytest.mark.parametrize("scheme", ["e0", "holdout"])
def test_a_draw_is_a_refit_on_its_training_rows_alone(mixed, scheme):
    formula, methods = "y ~ g + u + v", {"gcv": "gcv", "fixed": {"k": 5}}
    comparison = compare(
        RidgePrK.from_formula(formula, mixed, weights="w"), methods, scheme=scheme, n_draws=1
    )
    train, test = (mixed.iloc[rows] for rows in _split(scheme, 60, 1 / 3, np.random.default_rng(0)))
    assert len(train) == (60 if scheme == "e0" else 40)
    assert sorted({*train.index} ^ {*test.index}) == list(range(60))
    model = RidgePrK.from_formula(formula, train, weights="w")
    variance = mixed.w @ (mixed.y - np.average(mixed.y, weights=mixed.w)) ** 2 / 59
    for label, results in [("gcv", model.fit("gcv")), ("fixed", model.fit(k=5))]:
        loss = np.mean(test.w * (test.y - results.predict(test)) ** 2) / variance
        assert_allclose(comparison.losses.loc[0, label], loss)
        assert_allclose(comparison.ks.loc[0, label], results.k)


def test_methods_share_their_draws_and_ties_share_a_win(model):
    comparison = compare(model, {"a": "prk", "b": PrK()}, n_draws=6)
    assert comparison.losses["a"].equals(
        compare(model, ["gcv", "prk"], n_draws=6).losses["prk"].rename("a")
    )
    assert comparison.summary_frame()["wins"].tolist() == [0.5, 0.5]
    assert [label.get_text() for label in comparison.plot().get_xticklabels()] == ["a", "b"]


def test_lost_levels_and_impossible_methods_are_counted(mixed):
    mixed.loc[0, "g"] = "a"
    folds = KFold(folds=np.arange(60) % 3)
    comparison = compare(
        RidgePrK.from_formula("y ~ g + u", mixed), ["ols", "prk", folds], scheme="e0", n_draws=30
    )
    rng, lost = np.random.default_rng(0), 0
    for _ in range(30):
        lost += 0 not in _split("e0", 60, 0, rng)[0]
        rng.integers(2**63)
    assert comparison.lost_levels == lost > 0
    assert comparison.losses.notna().all().all()
    assert f"In {lost} draws" in str(comparison.summary())
    wide = compare(r_model("gasoline")[0], ["hkb", "ols"], scheme="holdout", n_draws=3)
    assert wide.summary_frame()["failed"].tolist() == [3, 0]
    assert wide.singular == {"ols": 3}
    assert "hkb failed in 3 draws" in str(wide.summary())


def test_bad_arguments_are_named(model):
    for call, message in [
        (lambda: compare(model.fit(), ["ols"]), "RidgePrK"),
        (lambda: compare(model, []), "at least one"),
        (lambda: compare(model, [PrK(5), PrK(6)]), "label"),
        (lambda: compare(model, ["ols"], scheme="cv"), "holdout"),
    ]:
        with pytest.raises(RidgeError, match=message):
            call()


def test_the_simulated_data_have_the_stated_condition_and_noise():
    x, signal, y = _draw(200_000, 5, 50, 3, 2, np.random.default_rng(0))
    assert_allclose([np.linalg.cond(x), signal.std() / (y - signal).std()], [50, 3], rtol=0.02)


def test_the_example_script_reproduces_the_tables_of_the_paper(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    found = runpy.run_path(str(ROOT / "examples" / "reproduce_paper.py"))
    assert "Table 4" in capsys.readouterr().out
    assert (tmp_path / "figure1.pdf").read_bytes().startswith(b"%PDF")
    ols, gcv, prk = found["medians"]["ours, 800 draws, e0"]
    assert abs(prk - 0.489) < 0.03
    assert prk < gcv < ols
    study = found["study"]
    plt.close("all")
    logrel, k = study.effects("logrel"), study.effects("k")
    assert len(study.runs) == 3 * 1600
    assert_allclose(
        logrel.loc[["Intercept", "colx", "rowx"], "ols"], [0.240, 0.178, 0.177], atol=0.03
    )
    assert logrel.loc["Intercept", "prk-paper"] < logrel.loc["Intercept", "gcv-paper"] < 0.045
    assert k.loc["Intercept", "prk-paper"] > k.loc["Intercept", "gcv-paper"]
    for method in ("gcv-paper", "prk-paper"):
        assert np.sign(k.loc[["sn", "colx", "rowx"], method]).tolist() == [1, 1, -1]
    assert study.pvalues("logrel").loc["colx", "ols"] < 0.001
    assert "prk-paper" in str(study.summary())
    assert len(study.plot().get_xticklabels()) == 3
