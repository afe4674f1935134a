"""Weights, groups, time, folds and subset get the care that a term gets, in every library."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from ridgeformula import (
    DroppedRowsWarning,
    KFold,
    MisreadDataWarning,
    RidgeError,
    RidgePrK,
    UndefinedRowsWarning,
)
from tests.helpers import fit, mixed_table

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug"]
LIBRARIES = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "arrow dtypes": lambda t: pa.Table.from_pandas(t).to_pandas(types_mapper=pd.ArrowDtype),
    "dask": lambda t: dd.from_pandas(t, 3),
    "categorize": lambda t: dd.from_pandas(t, 3).categorize(["firm", "h"]),
}


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture
def panel():
    table = mixed_table(48).assign(t=np.arange(48) // 6, firm=list("abcdef") * 8)
    month = pd.Categorical.from_codes(table.t, MONTHS, ordered=True)
    return table.assign(month=month, keep=table.u > 2, n=np.arange(48) % 6 + 7)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("role", "name"),
    [("weights", "w"), ("groups", "firm"), ("time", "t"), ("time", "month"), ("subset", "keep")],
)
def test_each_library_gives_the_pandas_result_with_each_role(panel, library, role, name):
    panel.loc[5, "v"] = np.nan
    data, formula = LIBRARIES[library](panel), "y ~ u + v + h"
    if (library, name) == ("polars", "month"):
        data = data.with_columns(pl.col(name).cast(pl.String).cast(pl.Enum(MONTHS)))
    plain = panel["t" if role == "time" else name]
    expected = RidgePrK.from_formula(formula, panel, **{role: plain}).fit("loocv")
    for given in [data[name]] + [name] * (role != "subset"):
        found = RidgePrK.from_formula(formula, data, **{role: given}).fit("loocv")
        assert_allclose(found.params, expected.params, rtol=1e-5)


def test_a_categorized_frame_can_be_filtered_and_predicted(panel):
    data = LIBRARIES["categorize"](panel)
    results = fit("y ~ u + h", data[data.keep], weights="w")
    expected = fit("y ~ u + h", panel[panel.keep], weights="w").predict()
    assert_allclose(results.predict(data[data.keep]).compute(), expected)


def test_partitions_with_their_own_order_of_time_are_refused(panel):
    data = dd.from_pandas(panel, 3)
    data["t"] = data.t.astype("category").cat.as_ordered()
    with pytest.raises(RidgeError, match="different categories"):
        fit("y ~ u", data, time="t")


@pytest.mark.parametrize(
    ("trained", "given"),
    [("{:03}".format, 9), (int, "9"), (int, "009"), (str, 9.0), ("f{}".format, "F9 ")],
)
def test_a_known_group_in_another_spelling_is_not_new(panel, trained, given):
    results = fit("y ~ u + C(id)", panel.assign(id=panel.n.map(trained)), groups="id")
    for predict in (results.predict, results.get_prediction):
        with pytest.raises(RidgeError, match="type and spelling"):
            predict({"u": 1, "id": given})
    known = results.predict({"u": [1] * 6, "id": list(map(trained, range(7, 13)))})
    assert_allclose(results.predict({"u": 1, "id": trained(99)}), known.mean())


def test_labels_that_look_alike_are_pointed_out_in_each_role(panel):
    panel["firm"] += np.where(panel.t > 3, " ", "")
    panel["month"] = panel.month.cat.rename_categories({"Feb": "Jan "})
    calls = [
        lambda **o: fit("y ~ u", panel, groups="firm", **o),
        lambda **o: fit("y ~ u", dd.from_pandas(panel, 2), groups="firm", **o),
        lambda **o: fit("y ~ u", panel, time="month", **o),
        lambda **o: RidgePrK(panel.y, panel.u, groups=list(panel.firm), **o),
        lambda **o: RidgePrK.from_formula("y ~ u", panel, **o).fit(KFold(folds="firm")),
    ]
    for call in calls:
        with pytest.warns(MisreadDataWarning, match="spaces"):
            call()
        call(check_data=False)


@pytest.mark.parametrize(
    "make", [pl.DataFrame, pa.table, dict, lambda c: pl.DataFrame(c).to_dicts()]
)
def test_long_ids_beside_a_null_keep_their_digits(panel, make):
    ids = [None, *(10**18 + n for n in panel.n.tolist()[1:])]
    data = make({"y": [None, *panel.y[1:]], "u": list(panel.u), "id": ids})
    expected = fit("y ~ u + C(n)", panel[1:])
    results = fit("y ~ u + C(id)", data, groups="id")
    assert_allclose(results.params, expected.params)
    assert_allclose(results.predict(data)[1:], expected.predict())
    for groups in (ids, pl.Series(ids), pa.array(ids)):
        assert fit("y ~ u", data, groups=groups).model._sample.n_groups == 6


def test_long_ids_that_came_as_floats_are_pointed_out(panel):
    with pytest.warns(MisreadDataWarning, match="too long for floats"):
        fit("y ~ u", panel, groups=1e18 + 1000 * panel.n)


@pytest.mark.parametrize("name", ["rownames", "...1", ""])
def test_saved_row_numbers_are_no_predictor(panel, name):
    table = panel[["y", "u"]].assign(**{name: range(48)})
    with pytest.raises(RidgeError, match="saved row names"):
        fit("y ~ .", table)
    assert len(fit(f'y ~ . + Q("{name}")', table).params) == 3


def test_the_warning_starts_at_a_fifth_of_the_rows():
    table = mixed_table(50)
    fit("y ~ u", table.assign(u=table.u[9:]))
    with pytest.warns(DroppedRowsWarning, match='10 of the 50.*missing="impute"'):
        fit("y ~ u", table.assign(u=table.u[10:]))


def test_two_columns_of_groups_are_refused_with_the_remedy(panel):
    for data in (panel, pl.from_pandas(panel), dd.from_pandas(panel, 2)):
        for groups in (["firm", "t"], data[["firm", "t"]], [data["firm"], data["t"]]):
            with pytest.raises(RidgeError, match=r"one level of grouping.*time="):
                fit("y ~ u", data, groups=groups)
    with pytest.raises(RidgeError, match="one level of grouping"):
        RidgePrK(panel.y, panel.u, groups=["firm", "t"])
    assert fit("y ~ u", panel, groups=["firm"]).model._sample.n_groups == 6


class Halves:
    def get_n_splits(self, x, y, groups):
        return 2

    def split(self, x, y, groups):
        self.seen = x, y, groups
        first, second = np.array_split(np.arange(len(y)), 2)
        return [(first, second), (second, first)]


def test_a_splitter_gets_the_rows_and_the_labels(panel):
    panel.loc[0, "y"] = np.nan
    splitter, used = Halves(), panel[1:]
    RidgePrK.from_formula("y ~ log(u) + h", panel, groups="firm").fit(KFold(folds=splitter))
    x, y, groups = splitter.seen
    assert x.to_dict() == used[["u", "h"]].to_dict()
    assert_array_equal(y, used.y)
    assert_array_equal(groups, used.firm)
    matrix = np.random.default_rng(0).normal(size=(210, 3))
    for form in (np.array, sparse.csr_array):
        RidgePrK(matrix[:, 0], form(matrix[:, 1:])).fit(KFold(folds=splitter))
        assert_array_equal(sparse.csr_array(splitter.seen[0]).toarray(), matrix[:, 1:])


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("u", np.inf),
        ("log(u)", 0),
        ("sqrt(u):h", -1),
        ("poly(log(u), 2)", 0),
        ("offset(log(u))", 0),
        ("cut(u, c(0, 5, 10))", 11),
    ],
)
def test_an_undefined_new_row_costs_only_itself(panel, term, value):
    results, new = fit(f"y ~ v + {term}", panel), panel[:5].set_axis(list("abcde"))
    expected = results.get_prediction(new).summary_frame().drop(["a", "c"])
    new.loc["a", "v"], new.loc["c", "u"] = np.nan, value
    with pytest.warns(UndefinedRowsWarning, match="row 'c'"):
        means, found = results.predict(new), results.get_prediction(new).summary_frame()
    assert_allclose(means, expected["mean"].reindex(new.index))
    pd.testing.assert_frame_equal(found.dropna(), expected)
    with pytest.warns(UndefinedRowsWarning):
        assert results.predict(new[2:3]).isna().all()
