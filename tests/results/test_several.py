"""Each of several responses equals its own single fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgePrK, load
from tests.helpers import mixed_table

RESPONSES = ["y", "log(z)", "noise"]
METHODS = ["prk", "gcv", "loocv", "kfold", "reml", "hkb", "lw", "ols", "prk-paper", "gcv-paper"]
CASES = {method: ({}, {"method": method}) for method in METHODS} | {
    "k": ({}, {"k": 3}),
    "edf": ({}, {"edf": 4}),
    "individual": ({}, {"individual": True}),
    "blocks": ({}, {"blocks": {"g": "g"}}),
    "reml blocks": ({}, {"method": "reml", "blocks": "terms"}),
    "groups": ({"groups": "site"}, {}),
    "time": ({"time": "t"}, {}),
    "weights": ({"weights": "w", "unpenalized": "u"}, {}),
}


def table(n, p):
    rng, rows = np.random.default_rng(1), mixed_table(n)
    x = pd.DataFrame(rng.normal(size=(n, p)) + rows[["v"]].to_numpy()).add_prefix("c")
    z = np.exp(x.mean(axis=1) + rng.normal(size=n) / 2).mask(rows.index == 3)
    rows = rows.assign(z=z, noise=rng.normal(size=n), site=rows.index % 12, t=rows.index // 2)
    return rows.assign(y=rows.y.mask(rows.index == 8)).join(x), " + ".join(["u + g", *x])


def check(several, singles, new):
    assert list(several) == list(several.params) == RESPONSES
    lines = str(several.summary()).splitlines()
    assert "Rows dropped: 2 with missing values in any response or predictor." in lines
    predicted = several.predict(new, scale="response")
    for name, single in singles.items():
        ours = several[name]
        assert_allclose([several.k[name], several.msep[name]], [single.k, single.msep], rtol=1e-5)
        for params in several.params[name], ours.params:
            assert_allclose(params, single.params, rtol=1e-5, atol=1e-8)
        assert_allclose(predicted[name], single.predict(new, scale="response"), rtol=1e-5)
        assert_allclose(ours.pvalues, single.pvalues, rtol=1e-5)
        assert_allclose(ours.effects("g"), single.effects("g"), rtol=1e-5, atol=1e-8)
        frames = (fit.get_prediction(new).summary_frame() for fit in (ours, single))
        pd.testing.assert_frame_equal(*frames, rtol=1e-5)
        shown = next(line for line in lines if line.startswith(f"{name} ")).split()[1:]
        expected = single.k, single.edf, single.rsquared, single.msep, single.rmsep
        assert_allclose(np.array(shown, float), expected, rtol=5e-3, atol=5e-4)


@pytest.mark.parametrize(
    ("case", "n", "p"),
    [(case, 60, 4) for case in CASES]
    + [
        (case, *size)
        for case in ("prk", "individual", "groups", "weights")
        for size in [(40, 70), (900, 4)]
    ],
)
def test_each_response_equals_its_own_fit_also_when_loaded(case, n, p, tmp_path):
    (data, right), (options, fitting) = table(n, p), CASES[case]
    several = RidgePrK.from_formula(
        f"cbind({', '.join(RESPONSES)}) ~ {right}", data, **options
    ).fit(**fitting)
    singles = {
        name: RidgePrK.from_formula(f"{name} ~ {right}", data.dropna(), **options).fit(**fitting)
        for name in RESPONSES
    }
    check(several, singles, data.head(9))
    several.save(tmp_path / "fits.ridge")
    check(load(tmp_path / "fits.ridge"), singles, data.head(9))
