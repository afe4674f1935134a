"""Tables and columns from polars, Arrow and Dask, and matrices with a column of ones."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from ridgeformula import RidgeError, RidgePrK
from tests.helpers import fit, mixed_table

TABLE = mixed_table(60)[["y", "u", "w"]]
CODES = np.arange(60) % 3


def dictionary(levels):
    column = pa.DictionaryArray.from_arrays(2 - CODES, levels)
    return pa.table({"y": TABLE.y, "g": column})


@pytest.mark.parametrize("levels", [["z", "m", "a"], [8, 4, 6]])
def test_enums_and_dictionaries_are_factors_in_their_declared_order(levels):
    arrow = dictionary(levels)
    tables = [arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype), {"y": TABLE.y, "g": arrow["g"]}]
    if levels[0] == "z":
        enum = pl.Series("g", arrow["g"].to_pylist(), pl.Enum(levels))
        tables += [pl.DataFrame({"y": TABLE.y.to_numpy(), "g": enum}), {"y": TABLE.y, "g": enum}]
    expected = fit("y ~ g", TABLE.assign(g=pd.Categorical.from_codes(2 - CODES, levels)))
    for table in tables:
        results = fit("y ~ g", table)
        pd.testing.assert_series_equal(results.params, expected.params)
        assert_allclose(results.predict(table), expected.fittedvalues)


def test_only_the_columns_in_use_are_converted():
    union = pa.UnionArray.from_sparse(pa.array([0] * 60, pa.int8()), [pa.array(range(60))])
    table = pa.Table.from_pandas(TABLE).append_column("odd", union)
    with pytest.raises(pa.ArrowNotImplementedError):
        table.to_pandas()
    results = fit("y ~ u", table, weights="w")
    assert_allclose(results.predict(table), fit("y ~ u", TABLE, weights="w").fittedvalues)


def test_an_arrow_table_keeps_the_index_that_it_had_in_pandas():
    labelled = TABLE.set_axis([f"row {at}" for at in range(60)])
    results = fit("y ~ .", pa.Table.from_pandas(labelled))
    pd.testing.assert_series_equal(results.fittedvalues, fit("y ~ .", labelled).fittedvalues)


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pl.from_pandas])
def test_the_dot_leaves_out_a_column_that_is_passed_as_the_weights(convert):
    table, expected = convert(TABLE), fit("y ~ u", TABLE, weights="w").params
    pd.testing.assert_series_equal(fit("y ~ .", table, weights=table["w"]).params, expected)


@pytest.fixture
def files(tmp_path):
    for at in range(3):
        TABLE[20 * at : 20 * at + 20].to_csv(tmp_path / f"{at}.csv", index=False)
    return dd.read_csv(tmp_path / "*.csv")


def test_dask_weights_and_subsets_stay_with_their_rows(files):
    expected = fit("y ~ u", TABLE, weights="w", subset=TABLE.u > 3).params
    for frame in (files, files.persist(), files[files.u > 2]):
        results = fit("y ~ .", frame, weights=files.w, subset=files.u > 3)
        pd.testing.assert_series_equal(results.params, expected)


def test_dask_weights_with_known_divisions_may_have_other_partitions():
    frame, weights = dd.from_pandas(TABLE[5:50], 4), dd.from_pandas(TABLE.w, 3)
    expected = fit("y ~ u", TABLE[5:50], weights="w").params
    pd.testing.assert_series_equal(fit("y ~ .", frame, weights=weights).params, expected)


def test_dask_weights_whose_rows_have_moved_are_refused(files):
    expected = fit("y ~ u", TABLE, weights="w").params
    for frame in (files.sort_values("u"), files.repartition(npartitions=2)):
        with pytest.raises(RidgeError, match="Take it from the frame that you pass"):
            fit("y ~ u", frame, weights=files.w)
        assert_allclose(fit("y ~ u", frame, weights=frame.w).params, expected)


def test_an_ordered_category_from_parquet_can_be_compared(tmp_path):
    table = TABLE.assign(g=pd.Categorical.from_codes(CODES, ["z", "m", "a"], ordered=True))
    dd.from_pandas(table, 3).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    results = fit("y ~ u + I(g > 'm')", frame)
    expected = fit("y ~ u + top", table.assign(top=table.g == "a")).fittedvalues
    assert_allclose(results.predict(frame).compute(), expected)
    assert_allclose(results.predict(table.astype({"g": str})), expected)


def test_without_an_intercept_a_column_of_ones_is_penalised_like_any_other():
    x = np.column_stack([np.ones(60), TABLE.u, TABLE.w])
    expected = Ridge(alpha=9, fit_intercept=False).fit(x, TABLE.y)
    for exog in (x, pd.DataFrame(x, columns=["one", "u", "w"])):
        results = RidgePrK(TABLE.y, exog, intercept=False, standardize=False).fit(k=9)
        assert_allclose(results.params, expected.coef_)
        assert_allclose(results.predict(2 * exog), expected.predict(2 * x))


def test_a_column_that_is_one_only_in_the_rows_used_is_not_the_intercept():
    dummy = 1.0 * (CODES > 0)
    x = np.column_stack([dummy, TABLE.u])[::-1]
    with pytest.warns(match="constant"):
        model = RidgePrK(TABLE.y, x, weights=dummy[::-1], standardize=False)
    expected = Ridge(alpha=9).fit(x, TABLE.y, dummy[::-1])
    assert_allclose(model.fit(k=9).params, [expected.intercept_, *expected.coef_], atol=1e-12)
