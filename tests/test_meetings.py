"""Figures that two or three features each have a hand in."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from ridgeformula import RidgePrK


def table(n=80):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    mean = np.sin(2 * data["a"]) - 2 * data["b"] + 0.5 * data["c"]
    return data.assign(y=mean + rng.normal(size=n), z=mean + rng.normal(size=n))


def test_what_a_bound_moves_does_not_count_as_the_luck_of_learnt_penalties():
    free, bounded = (
        RidgePrK.from_formula("y ~ s(a) + b + c + s(d)", table(), bounds=bounds).fit(k=3)
        for bounds in (None, {"b": (0, None)})
    )
    assert bounded.params["b"] == 0
    # Only the error variance differs, and no error grows by more than its root.
    assert (bounded.bse <= free.bse * (bounded.scale / free.scale) ** 0.5).all()


def test_a_bound_that_is_not_reached_changes_no_interval_of_a_curve_through_copies():
    data = pd.concat([table()] * 2, ignore_index=True)
    free, bounded = (
        RidgePrK.from_formula("y ~ s(a) + b + c + s(d)", data, bounds=bounds).fit(k=3)
        for bounds in (None, {"b": (-100, None)})
    )
    assert free.df_resid < len(table())
    assert_allclose(bounded._record.rows.spread.mse, free._record.rows.spread.mse, rtol=1e-6)


def test_a_response_with_k_0_has_the_tests_of_ols_beside_one_that_learns_a_curve():
    both, alone = (
        RidgePrK.from_formula(f"{left} ~ s(a, k=5) + b + c", table(14), penalty_factor={"b": 0})
        for left in ("y + z", "z")
    )
    assert_allclose(both.fit(k=[3, 0])["z"].conf_int(), alone.fit("ols").conf_int(), rtol=1e-6)


def test_binomial_tests_on_the_complete_rows_count_their_copies_once():
    data = table(48).eval("event = y > 0")
    complete, holed = data[:32], data[32:].assign(c=np.nan)
    formula = "event ~ a + c + d + I(a * d)"
    rows = pd.concat([complete, complete, complete, holed], ignore_index=True)
    filled = RidgePrK.from_formula(formula, rows, family="binomial", missing="impute").fit(k=1)
    once = RidgePrK.from_formula(formula, complete, family="binomial").fit(k=1)
    assert filled.df_resid < len(data)
    assert_allclose(filled.conf_int(), once.conf_int(), rtol=1e-6)
