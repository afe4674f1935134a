"""Whatever can be saved passes the checks on loading, however odd the fit."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from ridgeformula import KFold, RidgeError, RidgePrK, load
from tests.helpers import arrays, mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::ridgeformula.RidgeWarning")
TABLE = mixed_table(40).assign(one=1.0, only="a", school=np.arange(40) // 5, day=np.arange(40) // 2)
X, Y, W = arrays(12, 30)


def formula(text, table=TABLE, **options):
    return lambda: (RidgePrK.from_formula(text, table, **options), TABLE)


MODELS = {
    "intercept only": formula("y ~ 1"),
    "offset only": formula("y ~ offset(u)"),
    "one level": formula("y ~ only + only:u + v"),
    "constant": formula("y ~ one"),
    "exact": formula("I(2 * w) ~ u + z", TABLE.assign(z=TABLE.w)),
    "singular": formula("y ~ u + I(2 * u) + g", unpenalized=["u", "I(2 * u)"], groups="school"),
    "all unpenalised": formula("y ~ u + g", unpenalized=["u", "g"], time="day"),
    "no intercept": formula("log(y + 9) ~ 0 + u + u:g", weights="w"),
    "spanned constant": formula("y ~ 0 + cr(u, df=4)", standardize=False),
    "cells": formula("y ~ 0 + g:h + poly(u, v, degree=2)", standardize="columns"),
    "group as a term": formula("y ~ u + C(school)", groups="school", time="day"),
    "two rows": formula("y ~ u", TABLE.head(2)),
    "three rows": formula("sqrt(y + 9) ~ u + v", TABLE.head(3)),
    "tiny weights": formula("y ~ u + g", weights=np.full(40, 1e-160)),
    "huge weights": formula("y ~ u + g", weights=TABLE.w * 1e200),
    "several": formula("cbind(y, log(w)) ~ u + g + v", groups="school"),
    "dask": formula("log(y + 9) ~ ns(u, 2) * h", dd.from_pandas(TABLE, 2), groups="school"),
    "wide": lambda: (RidgePrK(Y, X, weights=W, groups=np.arange(12) // 2), X),
    "copies": lambda: (RidgePrK(np.tile(Y, 2), np.tile(X, (2, 1))), X),
    "sparse": lambda: (
        RidgePrK(mixed_table(300).y, x := sparse.random(300, 100, 0.03, "csr", random_state=0)),
        x,
    ),
}
FITS = {
    "default": {},
    "k=0": {"k": 0, "cov_type": "HC3"},
    "k=inf": {"k": np.inf, "cov_type": "nonrobust"},
    "folds": {"method": KFold(3, ks=[0, 1, np.inf])},
    "individual": {"method": "gcv", "individual": True},
    "blocks": {"method": "reml", "blocks": "terms"},
}


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_fit_loads_with_the_same_summary_and_predictions(name, tmp_path):
    (model, new), saved = MODELS[name](), 0
    new = new.assign(z=new.w) if isinstance(new, pd.DataFrame) else new
    for options in FITS.values():
        try:
            results = model.fit(**options)
        except RidgeError:
            continue
        results.save(tmp_path / "fit")
        loaded, saved = load(tmp_path / "fit"), saved + 1
        np.testing.assert_allclose(loaded.predict(new), results.predict(new), atol=1e-10)
        if name != "exact":  # its figures are rounding errors
            assert str(loaded.summary()) == str(results.summary())
    assert saved >= 2
