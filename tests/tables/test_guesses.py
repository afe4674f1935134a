"""What is taken for a misread table, what is not, and whether the advice mends it."""

import io
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK
from ridgeformula.errors import ConstantColumnWarning, DroppedRowsWarning, MisreadDataWarning
from tests.helpers import fit, mixed_table

MANY = [f"{value:.2f}" for value in np.linspace(2, 9, 29)]


def holding(values):
    return mixed_table(60)[["y", "u"]].assign(x=(list(values) * 60)[:60])


def read_again(table, **options):
    return pd.read_csv(io.StringIO(table.to_csv(index=False)), **options)


@pytest.mark.parametrize(
    "levels",
    [
        ["0", "1", "2", "3+"],
        [0, 1, 2, "3+"],
        ["<5", "5-10", ">10"],
        ["<5", ">5"],
        ["10%", "20%", "control"],
        ["4", "6", "8", "rotary"],
        ["1A", "2B"],
        [f"{number}{letter}" for number in range(1, 6) for letter in "ABC"],
        ["50:50", "70:30"],
        ["2010-11", "2011-12", "2012-13"],
        ["-", "+", "++"],
        [f"({low},{low + 5}]" for low in range(15)],
        [f"{code:05}" for code in range(2139, 42139, 2000)],
    ],
    ids=lambda levels: str(levels[-1]),
)
def test_ordinary_levels_are_a_factor(levels):
    table = holding(levels)
    expected = fit("y ~ u + C(x)", table).fittedvalues
    assert_allclose(fit("y ~ .", table).fittedvalues, expected)
    assert_allclose(RidgePrK(table.y, table[["u", "x"]]).fit(k=1).fittedvalues, expected)


@pytest.mark.parametrize("label", ["3+", "rotary"])
@pytest.mark.filterwarnings("ignore::ridgeformula.DroppedRowsWarning")
def test_a_label_makes_a_factor_even_if_its_rows_are_dropped(label):
    table = holding(["1", label, "2"])
    table.loc[table.x == label, "u"] = np.nan
    assert fit("y ~ .", table).params.index[1] == "x[T.2]"


def test_one_stray_cell_among_few_numbers_gets_a_warning():
    table = holding("123")
    table.loc[7, "x"] = "about 2"
    with pytest.warns(MisreadDataWarning, match="only because row 7 holds 'about 2'"):
        fit("y ~ .", table)
    mended = table.assign(x=pd.to_numeric(table.x.replace("about 2", "2")))
    assert_allclose(fit("y ~ .", mended).params, fit("y ~ .", holding([1, 2, 3])).params)


def test_a_footnote_does_not_make_a_factor():
    table = pd.concat([holding("123"), pd.DataFrame({"x": ["Source: a survey"]})])
    with pytest.raises(RidgeError, match="left out holds 'Source: a survey'"):
        fit("y ~ .", table)


def test_declared_categories_are_a_factor():
    table = holding(map(str, range(10115, 10135))).astype({"x": "category"})
    assert len(fit("y ~ .", table).params) == 21


def test_text_can_be_tested_against_any_text():
    for values in (["<5", "5-10", ">10"], ["<5", *MANY]):
        table = holding(values)
        expected = fit("y ~ z", table.assign(z=(table.x == "<5") & (table.u > 2))).params
        assert_allclose(fit("y ~ I((x == '<5') & (u > 2))", table).params, expected)


# The values, the first advice, how a user follows it, and the numbers that they should get.
ADVICE = [
    (
        ["1", "?", "3"],
        "Read it with na_values='?'",
        lambda t: read_again(t, na_values="?"),
        [1, np.nan, 3],
    ),
    (
        ["1", "?", "3", "-", "4"],
        "na_values=['?', '-']",
        lambda t: read_again(t, na_values=["?", "-"]),
        [1, np.nan, 3, np.nan, 4],
    ),
    (
        ["1.5", "2"],
        "Convert it with pd.to_numeric",
        lambda t: t.assign(x=pd.to_numeric(t.x)),
        [1.5, 2],
    ),
    (
        ["1,5", "2"],
        "Read it with decimal=','",
        lambda t: t.assign(x=read_again(t, decimal=",").x),
        [1.5, 2],
    ),
    (["1,500", "2"], "thousands=", lambda t: read_again(t, thousands=","), [1500, 2]),
    (
        ["5%", "-2%"],
        "Strip the symbols",
        lambda t: t.assign(x=pd.to_numeric(t.x.str.strip("%"))),
        [5, -2],
    ),
    (
        ["<1.5", *MANY],
        "Replace such values",
        lambda t: t.assign(x=pd.to_numeric(t.x.replace("<1.5", "0.75"))),
        [0.75, *map(float, MANY)],
    ),
    (
        ["1970-01-03", "1970-02-01"],
        "Convert it with pd.to_datetime",
        lambda t: t.assign(x=pd.to_datetime(t.x)),
        [2, 31],
    ),
    (
        ["12:00:00", "06:00:00"],
        "pd.to_timedelta",
        lambda t: t.assign(x=pd.to_timedelta(t.x)),
        [0.5, 0.25],
    ),
]


@pytest.mark.parametrize(("values", "advice", "follow", "numbers"), ADVICE)
@pytest.mark.filterwarnings("ignore::ridgeformula.errors.MisreadDataWarning")
@pytest.mark.filterwarnings("ignore::ridgeformula.DroppedRowsWarning")
def test_each_advice_about_misread_text_gives_a_fit(values, advice, follow, numbers):
    table = holding(values)
    with pytest.raises(RidgeError, match=rf"{re.escape(advice)}.*C\(x\).*check_data=False"):
        fit("y ~ .", table)
    assert_allclose(fit("y ~ u + x", follow(table)).params, fit("y ~ .", holding(numbers)).params)
    declared = fit("y ~ u + C(x)", table).params
    assert_allclose(fit("y ~ . + C(x)", table).params, declared)
    for data in (table, dd.from_pandas(table, 3)):
        assert_allclose(fit("y ~ .", data, check_data=False).params, declared)


def test_the_advice_for_arrays_names_no_formula():
    for values in (
        ["1", "2"],
        [f"name {at}x" for at in range(60)],
        pd.date_range("2020", periods=3),
    ):
        table = holding(values)
        with pytest.raises(RidgeError, match=r"astype\('category'\)") as caught:
            RidgePrK(table.y, table[["u", "x"]])
        assert not re.search(r"C\(|`|formula", str(caught.value))
        results = RidgePrK(table.y, table[["u", "x"]].astype({"x": "category"})).fit(k=1)
        assert_allclose(results.params, fit("y ~ u + C(x)", table).params)


def test_one_error_names_every_column_at_fault():
    table = holding(["1", "?", "2"]).assign(
        name=[f"person {at}x" for at in range(60)], day=pd.date_range("2020", periods=60)
    )
    table["Unnamed: 0"] = range(60)
    for data in (table, dd.from_pandas(table, 2)):
        with pytest.raises(RidgeError) as caught:
            fit("y ~ .", data)
        named = re.findall(r"Column '(.*?)'", str(caught.value))
        assert named == ["Unnamed: 0", "x", "name", "day"]
    assert fit("y ~ . + `Unnamed: 0` - x - name + day", table).nobs == 60
    wide = holding("12").join(pd.DataFrame({f"c{at}": ["1", "2"] * 30 for at in range(30)}))
    with pytest.raises(RidgeError, match="'c28', 'c29'"):
        fit("y ~ .", wide)


def test_a_date_is_days_if_it_is_named_and_an_error_through_the_dot():
    table, expected = holding(pd.to_datetime([3, 10, 40], unit="D")), holding([3, 10, 40])
    params = fit("y ~ u * x", expected).params
    for dates in (table.x, table.x.dt.date, table.x.dt.to_period("D"), table.x - pd.Timestamp(0)):
        dated = table.assign(x=dates)
        results = fit("y ~ u * x", dated)
        pd.testing.assert_series_equal(results.params, params)
        assert_allclose(results.predict(dated), results.fittedvalues)
        with pytest.raises(RidgeError, match=r"holds dates.*`\+ x`"):
            fit("y ~ .", dated)
        assert_allclose(fit("y ~ . + x", dated).params, fit("y ~ .", expected).params)
        assert_allclose(fit("y ~ .", dated, check_data=False).params, fit("y ~ .", expected).params)
    with pytest.raises(RidgeError, match="was date in the fit"):
        results.predict(expected)


@pytest.mark.parametrize(
    "levels",
    [
        ["caf\u00e9", "cafe\u0301", "tea"],
        ["a b", "a\u00a0b", "c"],
        ["a b", "a  b ", "c"],
        ["tea", "\ufefftea", "c"],
        ["North", "north ", "c"],
    ],
)
def test_levels_that_look_alike_get_a_warning_with_the_code_that_merges_them(levels):
    table = holding(levels)
    with pytest.warns(MisreadDataWarning, match="check_data=False") as caught:
        fit("y ~ x", table)
    code = str(caught[0].message).partition("merge them with ")[2].removesuffix(".")
    assert len(fit("y ~ x", table.assign(x=eval(f"table.x{code}"))).params) == 2


def test_check_data_turns_the_warnings_off_too():
    table = holding(["AA", "Aa", "aa", "?"])
    with pytest.warns(MisreadDataWarning, match="check_data=False") as caught:
        fit("y ~ x", table)
    assert len(caught) == 2
    assert len(fit("y ~ x", table, check_data=False).params) == 4
    assert len(RidgePrK(table.y, table[["x"]], check_data=False).exog_names) == 4


def test_each_cause_has_its_class_of_warning():
    with pytest.warns(ConstantColumnWarning):
        fit("y ~ u + x", holding("a"))
    with pytest.warns(DroppedRowsWarning):
        fit("y ~ u + x", holding([1, 2, np.nan, np.nan, np.nan]))


def with_totals(table):
    return pd.concat([table, table.sum().to_frame().T], ignore_index=True)


def test_a_doubling_series_is_no_row_of_totals():
    dose = 2.0 ** np.arange(12)
    table = pd.DataFrame({"y": np.sin(dose), "dose": dose, "cost": 3 * dose})
    assert fit("y ~ .", table).nobs == 12


@pytest.mark.parametrize("partitions", [0, 1, 4, 61])
def test_only_the_tables_last_row_can_be_its_totals(partitions):
    def spread(table):
        return dd.from_pandas(table, partitions) if partitions else table

    table = mixed_table(60)[["y", "u", "w"]]
    with pytest.raises(RidgeError, match=r"Row 60 is the total.*check_data=False"):
        fit("y ~ .", spread(with_totals(table)))
    assert fit("y ~ .", spread(with_totals(table)), check_data=False).nobs == 61
    parts = [with_totals(table[:30]), with_totals(table[30:])]
    assert fit("y ~ .", dd.concat([dd.from_pandas(part, 1) for part in parts])).nobs == 62
