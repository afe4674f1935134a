import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

from ridgeformula import KFold, RidgeError, RidgePrK
from tests.helpers import mixed_table

FORMULA = (
    "log(y + 20) ~ g * center(u) + poly(v, 3) + bs(x, df=4) + scale(center(v)^2) + C(n)"
    " + cr(u, 3, constraints='center'):h"
)
FROM_R = (
    "y ~ ns(x, df=3) + poly(v, w, degree=2) + offset(log(u)) + day"
    " + factor(n, labels=c('z', 'm', 'a')) + ifelse(is.na(g), 0, v > 0)"
)


def table(n):
    data = mixed_table(n).assign(n=np.arange(n) * 3 // n, big=lambda t: t.x + 1e6)
    data["day"] = pd.to_datetime(np.arange(n) % 17, unit="D")
    data.loc[n - 3 :, "g"] = "a"  # a level, and the reference at that, which one partition holds
    data.loc[[5, n // 2], "u"], data.loc[9, "g"], data.loc[11, "w"] = np.nan, None, 0
    return data


def cut(data, ends):
    parts = [data.iloc[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=data.head(0))


def assert_same_fit(formula, data, frame, **options):
    ours, expected = (RidgePrK.from_formula(formula, d, **options).fit(k=3) for d in (frame, data))
    pd.testing.assert_series_equal(ours.params, expected.params, rtol=1e-9, atol=0)
    assert_allclose([*ours.bse, ours.aic], [*expected.bse, expected.aic], rtol=1e-9)
    return ours, expected


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize(
    ("n", "ends"),
    [(90, [0, 1, 40, 40]), (1500, list(range(100, 1500, 100))), (5000, [0, 2, 2500, 2500, 4990])],
)
@pytest.mark.parametrize("formula", [FORMULA, FROM_R, "y ~ u + big", "y ~ 0 + u + v"])
def test_any_partitions_give_the_in_memory_fit(formula, n, ends):
    data = table(n)
    frame = cut(data, ends)
    ours, expected = assert_same_fit(formula, data, frame, weights="w")
    usable = frame[frame.w > 0]
    assert isinstance(ours.predict(usable), dd.Series)
    assert_allclose(ours.predict(usable).compute(), expected.predict(data[data.w > 0]))
    pd.testing.assert_series_equal(ours.resid.compute(), expected.resid)


@pytest.mark.parametrize(
    "method", ["prk", "gcv", "loocv", "kfold", "reml", "hkb", "lw", "prk-paper"]
)
def test_every_method_runs_on_the_merged_factors(method):
    data = table(4000)
    ours, expected = (
        RidgePrK.from_formula("y ~ g + u + v + x", d).fit(method)
        for d in (cut(data, [1000, 2500]), data)
    )
    assert_allclose(ours.msep, expected.msep, rtol=0.002)
    if method in ("prk", "kfold", "prk-paper"):  # the groups are random, and so is k
        assert_allclose(expected.model.fit(k=ours.k).msep, expected.msep, rtol=0.002)
    else:
        assert_allclose(ours.k, expected.k, rtol=1e-6)


def test_numeric_columns_are_read_once_to_fit_and_once_for_the_observed_error():
    data, reads, starts = table(30_000).dropna(), [], [0, 10_000, 20_000]

    def read(start):
        reads.append(start)
        return data[["y", "u", "v"]].iloc[start : start + 10_000]

    frame = dd.from_map(read, starts, meta=data[["y", "u", "v"]].head(0))
    model = RidgePrK.from_formula("y ~ .", frame)
    assert model.fit("gcv").pvalues.notna().all()
    assert sorted(reads) == starts
    results = model.fit()
    assert results.msep > 0
    assert len(results.k_distribution) == 200
    assert sorted(reads) == sorted(2 * starts)
    str(results.summary())  # the Durbin-Watson statistic needs the residuals
    assert sorted(reads) == sorted(3 * starts)


def test_subsets_weights_and_categories_can_be_lazy():
    data = table(2000)
    frame = dd.from_pandas(data, 3)
    ours = RidgePrK.from_formula(
        "y ~ g + u", frame.astype({"g": "category"}), weights=frame.w, subset=frame.v > 0
    )
    expected = RidgePrK.from_formula("y ~ g + u", data, weights="w", subset=data.v > 0)
    pd.testing.assert_series_equal(ours.fit(k=3).params, expected.fit(k=3).params, rtol=1e-9)


def test_what_needs_all_rows_in_one_place_says_so():
    model = RidgePrK.from_formula("y ~ u", dd.from_pandas(table(2000), 3))
    for call in (
        model.to_ols,
        model.fit().get_influence,
        lambda: model.fit(KFold(folds=[1, 2] * 1000)),
    ):
        with pytest.raises(RidgeError, match="Dask"):
            call()


def test_a_cluster_of_processes_gives_the_in_memory_fit():
    data = table(3000)
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster), dask.config.set(scheduler="distributed"):
        ours, expected = assert_same_fit(FORMULA, data, cut(data, [0, 1000, 2990]), weights="w")
        assert_allclose(ours.fittedvalues.compute(), expected.fittedvalues)
        assert_allclose(ours.model.fit("loocv").k, expected.model.fit("loocv").k, rtol=1e-6)
