"""Numbers as text, stems of labels, and functions of R's packages. The values are R's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from ridgeformula import RidgeError, RidgePrK
from ridgeformula.formula.operators import in_r_notation

TABLE = pd.DataFrame(
    {"x": [1e5, 1e-4, 1.2e7] * 4, "g": ["1e+05", "a", "b"] * 4, "y": np.arange(12.0) ** 1.5}
)


def model(term):
    return RidgePrK.from_formula(f"y ~ {term}", TABLE, check_data=False)


@pytest.mark.parametrize(
    "text", ["1e+05", "123456", "1e-04", "0.001", "0.00012", "1e+15", "1200000", "1.2e+07"]
)
def test_a_number_is_written_as_r_does(text):
    assert in_r_notation(float(text)) == text


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ('I(x == "1e+05")', [1, 0, 0]),
        ('I("1e-04" != x)', [1, 0, 1]),
        ('isin(x, c("1.2e+07", "1e-04"))', [0, 1, 1]),
        ("I(g == 1e5)", [1, 0, 0]),
        ("I(g == x)", [1, 0, 0]),
        ("isin(g, c(100000, 3))", [1, 0, 0]),
        ('factor(x, levels=c("1e+05", "1.2e+07", "1e-04"))', [0, 1, 0]),
        ('relevel(factor(x), ref="1.2e+07")', [1, 0, 0]),
    ],
)
def test_scientific_notation_matches_its_number(term, expected):
    assert_array_equal(np.asarray(model(term).exog)[:3, -1], expected)


@pytest.mark.parametrize("options", ['labels="L"', 'labels=c("L")', 'c("b", "a", "1e+05"), "L"'])
def test_one_label_is_numbered(options):
    names = model(f"factor(g, {options})").fit(k=1).params.index
    assert [name[-6:] for name in names[1:]] == ["[T.L2]", "[T.L3]"]


@pytest.mark.parametrize(
    ("term", "ours"),
    [("rcs(x, 4)", "ns"), ("pspline(x)", "ns"), ("ti(x, x)", "ns"), ("lsp(x, 2)", "bs")],
)
def test_another_packages_spline_names_ours(term, ours):
    with pytest.raises(RidgeError, match=rf"Write {ours}\("):
        model(term)
