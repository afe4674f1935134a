import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgePrK, datasets, load
from tests.helpers import each_case, fit, mixed_table


def outside(results, new):
    return results.get_prediction(new).summary_frame()["outside"]


@pytest.mark.parametrize(
    ("name", "formula"), [("gasoline", "octane ~ ."), ("meats", "fat ~ . - water - protein")]
)
def test_corrupted_spectra_are_outside_and_ordinary_ones_are_not(name, formula):
    table = datasets.load(name).sample(frac=1, random_state=0)
    train, new = table.iloc[len(table) // 4 :], table.iloc[: len(table) // 4]
    results = RidgePrK.from_formula(formula, train).fit()
    spectrum = new[results.params.index[1:]]
    assert not outside(results, train).any()
    assert outside(results, new).mean() < 0.07
    spiked = spectrum.copy()
    spiked.iloc[:, 50] += 0.1
    for corrupted in (
        spiked,
        spectrum * 3,
        spectrum.iloc[:, ::-1].set_axis(spectrum.columns, axis=1),
    ):
        assert outside(results, corrupted).all()


@each_case
def test_the_limits_are_those_of_rows_left_out_by_brute_force(case):
    ridge, x = 3 * np.diag(np.arange(case.z.shape[1]) >= case.m), case.z / np.sqrt(case.w)[:, None]
    others = [np.delete(case.z, at, axis=0) for at in range(case.n)]
    leverages = [
        row @ np.linalg.solve(z.T @ z + ridge, row) for row, z in zip(x, others, strict=True)
    ]
    expected = max(leverages), (x[:, 1:] ** 2).sum(axis=1).max()
    assert_allclose(case.model.fit(k=3)._record.rows.extent, expected)


@pytest.mark.parametrize("n", [200, 30_000])
def test_a_row_can_be_outside_though_each_of_its_values_is_not(n):
    table = mixed_table(n).eval("x = v + x / 20")
    new = pd.DataFrame({"v": [1, 1, 30, np.nan], "x": [1, -1, 30, 1], "g": "p"}, list("abcd"))
    for data in table, dd.from_pandas(table, 3):
        frame = fit("y ~ v + x + g", data, weights="w").get_prediction(new).summary_frame()
        assert frame["outside"].tolist() == [False, True, True, False]
    assert list(frame)[5:] == ["obs_ci_upper", "outside"]
    assert frame["outside"].dtype == bool


def test_sparse_rows_are_judged_as_dense_ones():
    table = mixed_table(3000).assign(g=lambda rows: pd.Categorical(rows.index % 150))
    results, new = fit("y ~ g + v", table), table.assign(v=table.v.mask(table.index < 5, 40))
    assert outside(results, new).tolist() == [True] * 5 + [False] * 2995
    assert outside(results, new.head(10)).tolist() == [True] * 5 + [False] * 5


def test_the_farthest_row_of_a_large_table_sets_the_limit_though_rows_are_sampled():
    n, k = 30_000, 3.0
    table = mixed_table(n)
    table.loc[10_007, "v"] = 50.0  # a prime position, which a stride through the rows skips
    columns = table[["v", "x"]].to_numpy()
    z = np.column_stack([np.ones(n), (columns - columns.mean(axis=0)) / columns.std(axis=0)])
    row, others = z[10_007], np.delete(z, 10_007, axis=0)
    leverage = row @ np.linalg.solve(others.T @ others + np.diag([0, k, k]), row)
    results = fit("y ~ v + x", table, k=k)
    assert_allclose(results._record.rows.extent[0], leverage)
    assert outside(results, pd.DataFrame({"v": [50, 100], "x": 0})).tolist() == [False, True]


@pytest.mark.parametrize("kind", ["dense", "sparse", "dask"])
def test_one_wild_value_among_many_columns_is_outside(kind, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(500, 200))).add_prefix("x")
    table = table.where(table.abs() > 1, 0.0).assign(y=rng.normal(size=500))
    train, new = table[:300], table[300:].copy()
    for at in range(100):
        new.iloc[at, at] = 3 * (train.iloc[:, at].max() if at % 2 else train.iloc[:, at].min())
    if kind == "sparse":
        train, new = (rows.astype(pd.SparseDtype(float, 0)) for rows in (train, new))
    results = fit("y ~ .", dd.from_pandas(train, 2) if kind == "dask" else train, k=1e4)
    results.save(tmp_path / "fit")
    for each in results, load(tmp_path / "fit"):
        assert outside(each, new).tolist() == [True] * 100 + [False] * 100


@pytest.mark.parametrize("term", ["year", "log(year)", "g:year", "ns(year, 3)", "I(year > 1950)"])
def test_a_mistyped_year_is_outside_though_another_column_has_an_outlier(term):
    table = mixed_table(2000).assign(year=lambda rows: 1880 + rows.index % 130)
    table.loc[0, "v"] = 1e4
    new = table[1:3].assign(year=[1096, 2015])
    assert outside(fit(f"y ~ v + {term}", table), new).tolist() == [True, False]


def test_few_rows_of_many_columns_raise_few_alarms():
    rng = np.random.default_rng(0)
    results = RidgePrK(rng.normal(size=15), rng.normal(size=(15, 2000))).fit(k=100)
    assert outside(results, rng.normal(size=(200, 2000))).mean() < 0.04
