import io
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import statsmodels.api as sm
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK, RidgeWarning, datasets
from tests.helpers import fit, folder

FORMULA = "y ~ u + I(u^2) + g + b"


def with_gaps(d):
    extra = pd.DataFrame(
        {"y": [1, 4, 5], "u": [np.nan, 2, 3], "g": ["p", None, "q"], "b": [True, False, None]}
    )
    return pd.concat(
        [d[["y", "u", "g"]].assign(b=d.v > 3).astype({"b": object}), extra], ignore_index=True
    )


def decimals(column):
    return pd.Series([None if np.isnan(v) else Decimal(v) for v in column], dtype=object)


FORMS = {
    "nullable": lambda t: t.astype({"y": "Float64", "u": "Int64", "g": "string", "b": "boolean"}),
    "arrow-backed": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "float32": lambda t: t.astype({"u": "float32"}),
    "sparse": lambda t: t.astype({"u": pd.SparseDtype(float)}),
    "objects": lambda t: t.astype(object),
    "decimal": lambda t: t.assign(u=decimals(t.u)),
    "arrow decimal": lambda t: t.assign(u=decimals(t.u).astype(pd.ArrowDtype(pa.decimal128(9, 2)))),
    "blank among numbers": lambda t: t.assign(u=t.u.astype(object).where(t.u.notna(), "")),
    "two-level index": lambda t: t.set_axis(pd.MultiIndex.from_product([range(3), range(3)])),
    "category": lambda t: t.assign(g=pd.Categorical(t.g, ["o", "p", "q", "r", "s"])),
    "blank text": lambda t: t.assign(g=t.g.fillna("  ")),
    "polars": pl.from_pandas,
    "polars categorical": lambda t: pl.from_pandas(t[::-1]).cast({"g": pl.Categorical}),
    "arrow": pa.Table.from_pandas,
    "masked": lambda t: dict(t.items()) | {"u": np.ma.masked_equal(t.u.fillna(-9).to_numpy(), -9)},
    "lists": lambda t: t.to_dict("list"),
    "empty rows": lambda t: t.reindex(range(11)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("ignore::ridgeformula.DroppedRowsWarning")
def test_every_form_of_a_table_gives_the_clean_fit(d, form):
    clean, table = fit(FORMULA, d.assign(b=d.v > 3)), FORMS[form](with_gaps(d))
    results = fit(FORMULA, table)
    pd.testing.assert_series_equal(results.params, clean.params)
    assert_allclose(sorted(results.predict(table).dropna()), sorted(clean.fittedvalues))


def test_a_boolean_response_is_0_and_1(d):
    assert_allclose(
        fit("y ~ u", d.assign(y=d.y > 5)).params, fit("y ~ u", d.assign(y=1.0 * (d.y > 5))).params
    )


def test_integers_do_not_overflow_and_keep_their_labels(d):
    model = RidgePrK.from_formula("y ~ I(u^2) + C(u)", d.assign(u=np.int32([50000, 1] * 3)))
    assert model.exog[0, -1] == 2.5e9
    assert "C(u)[T.50000]" in model.exog_names


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["3.5", "1", "2"], "to_numeric"),
        (["3,5", "1,25", "2"], "row 0 holds '3,5'.*decimal="),
        (["1,000", "20", "3"], "thousands="),
        (["1 000", "20", "3"], "thousands="),
        (["12%", "5%", "1%"], "symbols"),
        (["$5", "$1,000.50", "($3)"], "symbols"),
        (["1", "?", "3"], r"4 of its 6 values are numbers; row 1 holds '\?'.*na_values='\?'"),
        ([1.5, "n/a", 3], "na_values='n/a'"),
        (["2024-01-31", "2024-02-01", "2024-03-05"], "dates"),
        (["31.01.2024", "1.2.2024", "05.03.2024"], "dates"),
        (["Jan 5, 2024", "5-Feb-24", "1/2/2024 10:30"], "dates"),
    ],
)
def test_misread_columns_are_refused_unless_declared_factors(d, values, message):
    table = d.assign(x=list(values) * 2)
    for formula in ("y ~ .", "y ~ u:x", "y ~ log(x)", "y ~ I(x * 2)"):
        with pytest.raises(RidgeError, match=f"'x'.*{message}.*C\\(x\\)"):
            fit(formula, table)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*marks a missing value")
        assert_allclose(fit("y ~ C(x)", table).predict(table), fit("y ~ g", d).fittedvalues)


def test_identifiers_are_refused():
    with pytest.raises(
        RidgeError, match=r"'model' is text in which most rows have their own value.*- model"
    ):
        fit("mpg ~ .", datasets.load("mtcars").reset_index())


def test_levels_that_differ_in_case_or_spaces_get_a_warning(d):
    with pytest.warns(RidgeWarning, match="'North', 'North ', 'north'") as caught:
        fit("y ~ g", d.assign(g=["North", "north", "North "] * 2))
    assert caught[0].filename.endswith("helpers.py")  # the caller's line, not the package's


def test_rows_are_dropped_before_anything_is_learnt(mixed):
    formula = "y ~ center(u) + poly(v, 2) + bs(x, df=4) + g"
    table = mixed.assign(w=np.nan)  # a column that is not used costs no rows
    table.loc[0, ["y", "u", "v", "x", "g"]] = [np.nan, 99, 99, 99, "gone"]
    results = fit(formula, table)
    pd.testing.assert_series_equal(results.params, fit(formula, mixed.iloc[1:]).params)
    assert "1 with missing values" in str(results.summary())
    with pytest.raises(RidgeError, match=r"'y' has 1 missing.*row 0"):
        fit(formula, table, missing="raise")


def test_losing_most_rows_warns_and_losing_all_is_an_error(mixed):
    with pytest.warns(RidgeWarning, match=r"40 of the 60 rows.*'v' \(40\)"):
        fit("y ~ u + v", mixed.assign(v=mixed.v[:20]))
    for formula in ("y ~ u + v", "y ~ g + poly(v, 2)"):
        with pytest.raises(RidgeError, match=r"No rows are left.*'v'"):
            fit(formula, mixed.assign(v=np.nan))
        with pytest.raises(RidgeError, match="no rows"):
            fit(formula, mixed.head(0))


@pytest.mark.parametrize("rows", [6, 3000])
def test_constant_columns_get_one_warning_and_no_effect(d, rows):
    table = d.loc[np.arange(rows) % 6].assign(
        c=0.1, near=np.resize([0.3, 0.1 + 0.2], rows), h="only"
    )
    for formula, message in [("y ~ u + c + near", "'c', 'near'"), ("y ~ u + h", "only the level")]:
        with pytest.warns(RidgeWarning, match=message) as caught:
            results = fit(formula, table)
        assert len(caught) == 1
        assert_allclose(
            results.params, np.r_[fit("y ~ u", table).params, 0, 0][: len(results.params)]
        )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"u": [1, 2, np.inf, 4, 5, 6]}, {}, "'u' is inf in row 2"),
        ({"u": [1e200, 2, 3, 4, 5, 6]}, {}, "beyond"),
        ({"u": [1j] * 6}, {}, "complex"),
        ({"u": [[1]] * 6}, {}, "neither numbers nor labels"),
        ({"y": 0.1}, {}, "nothing to predict"),
        ({}, {"weights": [1, 1, -1, 1, 1, 1]}, "row 2 has -1"),
        ({}, {"weights": [1, None, 1, 1, 1, 1]}, "row 1 has nan"),
        ({}, {"weights": [0] * 6}, "every weight is zero"),
        ({}, {"weights": [1, 2]}, "2 values"),
        ({}, {"weights": "g"}, "must be numbers"),
        ({}, {"weights": pd.Series(1.0, range(1, 7))}, "no row 0"),
    ],
)
def test_bad_values_are_named(d, change, options, message):
    with pytest.raises(RidgeError, match=message):
        fit("y ~ u", d.assign(**change), **options)


def test_zero_weights_and_subsets_leave_rows_out(mixed):
    formula, keep = "y ~ poly(u, 2) + g", mixed.g != "p"
    expected = RidgePrK.from_formula(formula, mixed[keep]).fit()
    for options in (
        {"weights": keep * 1},
        {"subset": keep[::-1]},
        {"subset": keep.tolist()},
        {"subset": mixed.index[keep]},
    ):
        results = RidgePrK.from_formula(formula, mixed, **options).fit()
        pd.testing.assert_series_equal(results.fittedvalues, expected.fittedvalues)
        assert results.nobs == 45


def test_series_are_aligned_by_label(mixed):
    expected = fit("y ~ u + v", mixed, weights="w").params
    assert_allclose(fit("y ~ u + v", mixed, weights=mixed.w[::-1]).params, expected)
    model = RidgePrK(mixed.y[::-1], mixed[["u", "v"]], weights=mixed.w.sort_values())
    assert_allclose(model.fit(k=1).params, expected)


def test_the_callers_data_is_neither_shared_nor_edited(mixed):
    values, weights = mixed[["y", "u", "v"]].to_numpy(copy=True), mixed.w.to_numpy(copy=True)
    values[3, 1] = np.nan
    original = values.copy()
    frame = pd.DataFrame(values, columns=["y", "u", "v"], copy=False)
    expected = fit("y ~ .", frame.copy(), weights=weights.copy())
    results = fit("y ~ .", frame, weights=weights)
    assert_allclose(values, original)
    values[:], weights[:] = 0, 1
    assert_allclose(
        results.get_influence().summary_frame(), expected.get_influence().summary_frame()
    )
    assert_allclose(
        *(one.get_prediction().summary_frame().astype(float) for one in (results, expected))
    )


@pytest.mark.filterwarnings("ignore::ridgeformula.DroppedRowsWarning")
def test_arrays_in_any_form_give_the_formulas_fit(mixed):
    expected, x = fit("y ~ u + v", mixed), mixed[["u", "v"]].to_numpy()
    for exog in (
        x,
        x.tolist(),
        x.astype(object),
        scipy.sparse.csr_array(x),
        sm.add_constant(x),
        pl.DataFrame(x),
    ):
        for endog in (
            mixed.y,
            mixed[["y"]],
            mixed.y.tolist(),
            mixed[["y"]].to_numpy(),
            pl.Series(mixed.y.to_numpy()),
        ):
            results = RidgePrK(endog, exog).fit(k=1)
            assert_allclose(results.params, expected.params)
        assert_allclose(results.predict(exog), expected.fittedvalues)
    last = RidgePrK(mixed.y, sm.add_constant(x, prepend=False)).fit(k=1)
    assert last.params.index.tolist() == ["x1", "x2", "const"]
    assert_allclose(last.bse, np.roll(expected.bse, -1))
    assert_allclose(last.predict(x[0]), expected.fittedvalues[0])
    masked = np.ma.masked_array(x, np.arange(120).reshape(60, 2) == 0)
    assert_allclose(RidgePrK(mixed.y, masked).fit(k=1).params, fit("y ~ u + v", mixed[1:]).params)
    assert_allclose(
        RidgePrK(mixed.y, mixed[["g", "u"]]).fit(k=1).params, fit("y ~ g + u", mixed).params
    )
    assert_allclose(
        RidgePrK(mixed.y, x, intercept=False).fit(k=1).params, fit("y ~ 0 + u + v", mixed).params
    )
    for endog, exog, message in [
        (mixed.y, mixed, "column of exog"),
        (x[1:, 0], x, "59 values"),
    ]:
        with pytest.raises(RidgeError, match=message):
            RidgePrK(endog, exog)


def pad(text):
    header, rows = text.split("\n", 1)
    return header + "\n" + rows.replace(",", ", ")


def with_totals(table):
    return pd.concat([table, table.sum(numeric_only=True).to_frame().T]).to_csv(index=False)


# Each way of saving a table, and the message that it must get, or None for the clean result.
SAVED = {
    "semicolons": (lambda t: t.to_csv(index=False, sep=";"), "sep=';'"),
    "tabs": (lambda t: t.to_csv(index=False, sep="\t"), r"sep='\\t'"),
    "decimal commas": (lambda t: t.to_csv(index=False, decimal=","), "decimal="),
    "title": (
        lambda t: "Survey" + "," * (t.shape[1] - 1) + "\n" + t.to_csv(index=False),
        "skiprows=",
    ),
    "bare title": (lambda t: "Survey\n" + t.to_csv(index=False), "skiprows="),
    "blank rows": (lambda t: t.reindex([-1, *t.index, -2]).to_csv(index=False) + "\n\n", None),
    "spaces": (lambda t: pad(t.to_csv(index=False)), "na_values=|to_numeric"),
    "row numbers": (lambda t: t.to_csv(), "index_col=0"),
    "two headers": (lambda t: t.to_csv(index=False) * 2, "repeat the header"),
    "totals": (with_totals, "total of the rows"),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("name", ["hitters", "prestige", "possum", "concrete"])
def test_a_spreadsheets_file_gives_the_clean_result_or_its_cause(name, way):
    if name == "hitters":
        table = datasets.load(name).rename(columns={"salary": "y"})
    else:
        table = pd.read_csv(folder("RIDGEFORMULA_SUITE") / f"{name}.csv.gz")
    save, message = SAVED[way]
    saved = pd.read_csv(io.StringIO(save(table)))
    if way == "spaces" and name != "hitters":
        message = None
    if way == "totals" and name == "hitters":
        message = None  # the row lacks the factors, so it is dropped
    if message is None:
        assert_allclose(fit("y ~ .", saved).fittedvalues, fit("y ~ .", table).fittedvalues)
    else:
        with pytest.raises(RidgeError, match=message):
            fit("y ~ .", saved)


def test_numbers_read_as_categories_are_refused(mixed):
    with pytest.raises(RidgeError, match="values are numbers"):
        fit("y ~ u", mixed.assign(u=mixed.u.astype(str).astype("category")))


def test_a_series_beside_unlabelled_rows_is_never_reordered(mixed):
    shuffled = mixed.sample(frac=1, random_state=0)
    model = RidgePrK(shuffled.y.to_numpy(), shuffled[["u"]].to_numpy(), weights=shuffled.w)
    assert_allclose(model.fit(k=1).params, fit("y ~ u", mixed, weights="w").params)
    with pytest.raises(RidgeError, match="to_numpy"):
        fit("y ~ u", pl.from_pandas(shuffled), weights=shuffled.w)


def test_parts_of_dates_can_be_terms(mixed):
    days = pd.Series(pd.date_range("2024", periods=60, freq="5D"))
    expected = fit("y ~ month", mixed.assign(month=days.dt.month))
    assert_allclose(fit("y ~ day.dt.month", mixed.assign(day=days)).params, expected.params)


def test_a_totals_row_is_found_among_missing_values_and_unsummed_columns():
    table = datasets.load("hitters")[["salary", "hits", "walks", "years"]]
    totals = table.sum().round(-1).to_frame().T.assign(years=7)
    table = pd.concat([table, totals], ignore_index=True)
    with pytest.raises(RidgeError, match="Row 322 is the total"):
        RidgePrK(table.salary, table.drop(columns="salary"))


@pytest.mark.parametrize("form", ["${}M", "{} sq ft", "{}*", '="{}"'])
def test_numbers_with_any_decoration_are_refused(mixed, form):
    with pytest.raises(RidgeError, match="values are numbers"):
        fit("y ~ z", mixed.assign(z=[form.format(i % 20 + 0.5) for i in range(60)]))


def test_levels_that_only_start_like_a_month_are_levels(d):
    assert_allclose(
        fit("y ~ g", d.assign(g=["Junior 1", "Junior 2", "Marketing 1"] * 2)).params,
        fit("y ~ g", d).params,
    )


def test_traces_of_a_bad_header_are_pointed_out(d):
    header, rows = d.assign(y=d.y + 0.5).to_csv(index=False, lineterminator="\n").split("\n", 1)
    with pytest.warns(RidgeWarning, match="index_col=False"):
        fit("y ~ u", pd.read_csv(io.StringIO(header + "\n" + rows.replace("\n", ",\n"))))
    with pytest.raises(RidgeError, match="a second 'y'"):
        fit("y ~ .", pd.read_csv(io.StringIO(d[["y", "u", "y"]].to_csv(index=False))))
    with pytest.raises(RidgeError, match="Did you mean 'v '"):
        RidgePrK.from_formula("y ~ I(u * v)", d.rename(columns={"v": "v "}), eval_env={"v": 3})


def test_a_dict_of_series_is_aligned_by_label(mixed):
    model = RidgePrK(mixed.y.sort_values(), {"u": mixed.u, "v": mixed.v})
    assert_allclose(model.fit(k=1).params, fit("y ~ u + v", mixed).params)
