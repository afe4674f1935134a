"""Any two features work together, in memory, saved and through Dask, or are refused by name."""

from itertools import combinations_with_replacement

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import KFold, RidgeError, RidgePrK, load

THIN = [f"s{j}" for j in range(90)]
# What each feature adds to the formula, to the model's options and to those of fit.
FEATURES = {
    "weights": ("", {"weights": "w"}, {}),
    "offset": (" + offset(v / 2)", {}, {}),
    "groups": ("", {"groups": "school"}, {}),
    "time": ("", {"time": "day", "horizon": 2}, {}),
    "factors": ("", {"penalty_factor": {"g": 3, "x": 0}}, {}),
    "blocks": ("", {}, {"blocks": {"levels": ["g"]}}),
    "individual": ("", {}, {"individual": True}),
    "folds": ("", {}, {"method": KFold(folds="fold")}),
    "robust": ("", {}, {"cov_type": "HC3"}),
    "sparse": (" + " + " + ".join(THIN), {}, {}),
    "responses": ("", {}, {}),
    "wide": (" + C(cell)", {}, {}),
    "family": ("", {"family": "poisson"}, {}),
    "bounds": ("", {"bounds": {"x": (0.05, None)}}, {}),
    "smooth": (" + s(v, k=6)", {}, {}),
    "impute": (" + holed", {"missing": "impute"}, {}),
}
REFUSED = {
    ("blocks", "individual"): "only one",
    ("blocks", "folds"): "penalty_factor",
    ("individual", "family"): "least squares",
    ("individual", "bounds"): "With bounds",
    ("individual", "smooth"): "individual cannot",
}


def table(n, cells):
    rng = np.random.default_rng(n)
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["u", "v", "x"])
    data = data.assign(g=rng.choice(list("pqrs"), n), w=rng.uniform(0.5, 2, n))
    data = data.assign(school=rng.integers(12, size=n), day=rng.integers(40, size=n))
    data = data.assign(fold=data.school % 3, cell=rng.permutation(n) % cells)
    data = data.assign(holed=(data.u + data.w).mask(data.index % 7 == 1))
    thin = pd.DataFrame(rng.normal(size=(n, 90)) * (rng.random((n, 90)) < 0.15), columns=THIN)
    y = data.u + data.v + (data.g == "q") + rng.normal(size=12)[data.school] + thin.s0
    return data.join(thin).assign(
        y=np.abs(y + 3 + rng.normal(size=n)), z=data.x + rng.normal(size=n)
    )


def fitted(names, data, left):
    terms, options, arguments = "u * g + x", {}, {}
    for name in dict.fromkeys(names):
        more, model_options, fit_options = FEATURES[name]
        terms, options, arguments = terms + more, options | model_options, arguments | fit_options
    return RidgePrK.from_formula(f"{left} ~ {terms}", data, **options).fit(**arguments)


def figures(results, new):
    intervals = results.get_prediction(new).summary_frame().iloc[:, 1:6].to_numpy().ravel()
    errors = results.k, results.msep, results.durbin_watson
    return np.concatenate([errors, results.params, results.bse, results.tvalues, intervals])


@pytest.mark.parametrize("names", list(combinations_with_replacement(FEATURES, 2)), ids="-".join)
def test_two_features_give_one_answer_however_the_rows_come(names, tmp_path):
    # Refits on the splits take hundreds of passes, which only the rows of a small table are spared.
    refits = {"groups", "time"} & set(names) and {"family", "bounds"} & set(names)
    data = table(100, 95) if "wide" in names else table(200 if refits else 900, 1)
    if names == ("responses", "family"):
        with pytest.raises(RidgeError, match="one response"):
            fitted(names, data, "y + z")
        return
    if names in REFUSED:
        with pytest.raises(RidgeError, match=REFUSED[names]):
            fitted(names, data, "y")
        return
    new, plain = data.head(3), fitted(names, data, "y")
    expected, left = figures(plain, new), "y + z" if "responses" in names else "y"
    assert np.isfinite(expected[:3]).all()

    def check(fits):
        results = fits["y"] if "responses" in names else fits
        assert_allclose(figures(results, new), expected, rtol=2e-4, atol=1e-7)
        assert_allclose(
            np.asarray(fits.predict(new)).reshape(3, -1)[:, 0], plain.predict(new), 1e-5
        )
        assert "Ridge" in str(fits.summary())
        assert len(results.k_distribution) == 200

    fits = fitted(names, data.astype(dict.fromkeys(THIN, pd.SparseDtype(float, 0.0))), left)
    check(fits)
    fits.save(tmp_path / "fit")
    check(load(tmp_path / "fit"))
    with dask.config.set(scheduler="synchronous"):
        frame = dd.from_pandas(data if "sparse" in names else data.drop(columns=THIN), 2)
        if {"folds", "impute"} & set(names):
            with pytest.raises(RidgeError, match="Dask"):
                fitted(names, frame, left)
        else:
            check(fitted(names, frame, left))
