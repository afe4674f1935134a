import math
import warnings

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK, RidgeWarning, datasets
from tests.helpers import MORE_R, fit, mixed_table


def build(formula, data, **options):
    return RidgePrK.from_formula(formula, data, eval_env=1, **options)


@pytest.mark.parametrize(
    ("formula", "meaning"),
    [
        ("y ~ .", "y ~ u + v + g"),
        ("y ~ . - v", "y ~ u + g"),
        ("y ~ .-g-1", "y ~ 0 + u + v"),
        ("log(y) ~ .", "np.log(y) ~ u + v + g"),
        ("y ~ . + u:v", "y ~ u + v + g + u:v"),
        ("y ~ .^2", "y ~ (u + v + g)**2"),
        ("y ~ (u + v)^2", "y ~ u * v"),
        ("y ~ I(u^2) + I(-v^2)", "y ~ I(u**2) + I(-(v**2))"),
        (
            "y ~ log(u) + log2(v) + log10(u) + log1p(v)",
            "y ~ np.log(u) + np.log2(v) + np.log10(u) + np.log1p(v)",
        ),
        (
            "y ~ exp(u) + sqrt(v) + abs(u - 3) + log(v, 3)",
            "y ~ np.exp(u) + np.sqrt(v) + np.abs(u - 3) + I(np.log(v) / np.log(3))",
        ),
        ("y ~ factor(v) + as.factor(g)", "y ~ C(v) + C(g)"),
        ("y ~ factor(g, levels=c('r', 'q', 'p'))", "y ~ C(g, levels=['r', 'q', 'p'])"),
        ("y ~ relevel(factor(g), ref='q')", "y ~ C(g, Treatment('q'))"),
        ("y ~ ifelse(g == 'p', u, 0)", "y ~ np.where(g == 'p', u, 0)"),
        ("y ~ poly(u, 2, raw=TRUE)", "y ~ u + I(u**2)"),
        ("y ~ scale(u, scale=FALSE)", "y ~ center(u)"),
        ("y ~ u +\n  v", "y ~ u + v"),
        ("y ~ . - Q('v')", "y ~ u + g"),
        (
            "y ~ relevel(g, ref=2) + relevel(v, '3')",
            "y ~ C(g, Treatment('q')) + C(v, Treatment(3))",
        ),
        ("y ~ isin(g, c('p')) + cut(u, c(0, 3, 9))", "y ~ I(g == 'p') + I(u > 3)"),
        ("y ~ exp(u > 2) + bs(u, knots=3)", "y ~ np.exp(1.0 * (u > 2)) + bs(u, knots=[3])"),
        ("I(y > 5) ~ u", "I(1.0 * (y > 5)) ~ u"),
        ("y ~ I((u > 2) + (v > 2))", "y ~ I(1 * (u > 2) + (v > 2))"),
    ],
)
def test_r_spellings_mean_what_they_do_in_r(d, formula, meaning):
    model, (y, x) = build(formula, d), patsy.dmatrices(meaning, d)
    assert_allclose(model.exog, x, atol=1e-14)
    assert_allclose(model.endog, y[:, 0])


def test_the_dot_leaves_out_the_weights(d):
    for weights in ("v", d.v):
        assert build("y ~ . - g", d, weights=weights).exog_names == ["Intercept", "u"]


FACTORS = [
    "u", "v", "x", "g", "h", "np.log(u)", "I(u * v)", "I(v > 0)", "center(x)", "standardize(v)",
    "C(h, Sum)", "C(g, Treatment('r'))", "C(g, Helmert)", "C(n)", "C(n // 2)", "bs(u, df=4)",
    "cr(v, 3)", "Q('w')", "cc(u, df=3, constraints='center')",
    "te(cr(u, 3), cr(v, 3), constraints='center')", "bs(x, knots=[0], degree=1)",
]  # fmt: skip


def combine(parts):
    return st.one_of(
        st.tuples(parts, st.sampled_from("+++-*/:"), parts).map(" ".join),
        parts.map("({})".format),
        st.tuples(parts, parts, st.integers(1, 3)).map(lambda p: "({} + {})**{}".format(*p)),
        st.tuples(parts, st.sampled_from(["+ 0", "- 1", "+ 1", "- 0"])).map(" ".join),
    )


@settings(max_examples=400)
@given(st.recursive(st.sampled_from(FACTORS), combine, max_leaves=6))
def test_the_design_matrix_is_patsys(terms):
    table = mixed_table(40).assign(n=np.arange(40) % 5)
    try:
        expected = patsy.dmatrices(f"y ~ {terms}", table)[1]
    except patsy.PatsyError:
        assume(False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "These columns are constant", RidgeWarning)
        model = build(f"y ~ {terms}", table)
    assert model.exog_names == expected.design_info.column_names
    assert_allclose(model.exog, expected, atol=1e-10)
    results = model.fit(k=1)
    assert_allclose(results.predict(table.iloc[[3]]), expected[3] @ results.params, atol=1e-8)


WORDS = [
    *"yuvg.~+-*/:^(),`'\"[]=|%!@\\ 012", "**", "9^9^9", "1e999", "I(", "C(", "Q(", "log(", "poly(",
    "bs(", "cr(", "te(", "scale(", "center(", "ifelse(", "relevel(", "c(", "np.", "Sum", "TRUE",
    "df=", "levels=", "lambda", "if", "é", "\0", "\n", "None",
]  # fmt: skip
ARGUMENTS = st.sampled_from(
    [
        *"uvg0129",
        "-1",
        "'p'",
        "[]",
        "[1, 2]",
        "None",
        "TRUE",
        "2.5",
        "df=4",
        "Sum",
        "log",
        "u > 2",
        "10^9",
    ]
)
CALLS = st.recursive(
    ARGUMENTS,
    lambda inner: st.tuples(
        st.sampled_from([w for w in WORDS if len(w) > 1 and w.endswith("(")]),
        st.lists(inner, max_size=3),
    ).map(lambda call: call[0] + ", ".join(call[1]) + ")"),
    max_leaves=4,
)


@settings(max_examples=1000)
@given(
    st.sampled_from(["y ~ ", "y ~ u + ", ""]),
    st.lists(st.sampled_from(WORDS), max_size=9).map("".join) | st.text() | CALLS,
)
def test_any_text_gives_a_model_or_a_ridge_error(start, rest):
    table = mixed_table(12)
    with warnings.catch_warnings(action="ignore", category=RidgeWarning):
        try:
            results = build(start + rest, table).fit(k=1)
        except RidgeError:
            return
    assert np.isfinite(results.params).all()


@pytest.mark.parametrize(
    ("term", "key"),
    [
        ("poly(wt, 3)", "poly"),
        ("scale(wt)", "scale"),
        ("scale(wt, center=FALSE)", "scale_uncentred"),
    ],
)
def test_poly_and_scale_are_those_of_r(term, key):
    results = fit(f"mpg ~ {term}", datasets.load("mtcars"))
    assert_allclose(results.model.exog[:, 1:].ravel("F"), MORE_R[key], rtol=1e-10)
    if f"{key}_new" in MORE_R:
        rows = np.column_stack([np.ones(3), np.reshape(MORE_R[f"{key}_new"], (3, -1), order="F")])
        assert_allclose(results.predict({"wt": MORE_R["new"]}), rows @ results.params, rtol=1e-10)


def test_the_callers_functions_and_constants_work_as_they_were(d):
    power, knots = 2, [3.0]  # noqa: F841
    log, C = math.log, 1.0  # noqa: F841

    def scale(x):
        return x / 10

    results = build(
        "y ~ I(u^power) + scale(v) + log(u) + bs(u, knots=knots, degree=1) + C(g)", d
    ).fit(k=1)
    assert_allclose(results.model.exog[:, 3:6], np.column_stack([d.u**2, d.v / 10, np.log(d.u)]))
    knots[0] = 4.0
    assert_allclose(results.predict(d), results.fittedvalues)
    assert RidgePrK.from_formula("y ~ I(u * a)", d, eval_env={"a": 3}).exog[1, 1] == 6
    with pytest.raises(RidgeError, match="no column 'power'"):
        RidgePrK.from_formula("y ~ I(u^power)", d, eval_env=-1)


def test_the_callers_stateful_transform_keeps_its_state(d):
    shifted = patsy.stateful_transform(patsy.state.Center)  # noqa: F841
    assert_allclose(fit("y ~ shifted(u)", d).predict(d.head(2)), fit("y ~ u", d).predict(d.head(2)))


@pytest.mark.parametrize(
    "name",
    [
        "Sepal.Length",
        "house price",
        "class",
        "µg",
        "2020",
        2020,
        0,
        "x.1",
        "a:b",
        "C",
        "I",
        "Q",
        "log",
        "np",
        "_0",
        "__import__('os').abort()",
    ],
)
def test_any_name_works_and_is_shown_as_written(d, name):
    table, expected = d[["y", "u", "g"]].rename(columns={"u": name}), fit("y ~ g + u", d)
    bare = [f"y ~ g + {name}"] * str(name).replace(".", "_").isidentifier()
    for formula in ["y ~ .", f"y ~ g + `{name}`", *bare]:
        results = fit(formula, table)
        assert results.params.index[-1] == str(name)
        assert_allclose(results.predict(table), expected.fittedvalues)
    written = name if bare else f"`{name}`"
    results = fit(f"y ~ C(g) + log({written}) + I({written}^2) + np.sqrt(Q({name!r}))", table)
    assert results.params.index[3] == f"log({written})"
    assert_allclose(results.params, fit("y ~ g + log(u) + I(u^2) + sqrt(u)", d).params)


def test_5000_terms_work():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 5001))).add_prefix("x")
    terms = " + ".join(table.columns[1:])
    for formula in (f"x0 ~ {terms}", f"x0 ~ ({terms})"):
        assert_allclose(build(formula, table).exog[:, 1:], table.iloc[:, 1:])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ u + u^2", r"I\(u\^2\)"),
        ("y ~ u**2", r"I\(u\^2\)"),
        ("y ~ lo(u)", r"ns\(x"),
        ("y ~ as.numeric(g)", "to_numeric"),
        ("y ~ C(g, contr.sum)", "Sum"),
        ("y ~ poly(u, 2, raw=T)", "TRUE"),
        ("y ~ I(g %in% c('p'))", "isin"),
        ("y ~ u + (1 | g)", r"u \+ C\(g\).*blocks="),
        ("y ~ d$u", "pass its table"),
        ("y ~ I(u > 1 & v < 3)", "parentheses"),
        ("y ~ I(u > 1 & (v < 3))", "parentheses"),
        ("y ~ ifelse(g, u, 0)", "is text"),
        ("y ~ splines::bs(u)", "package"),
        ("y ~ I(u * I(9)^I(9)^I(9))", "too large"),
        ("y ~ I(u * len('a' * 1000000000))", "only numbers"),
        ("factor(v) ~ u", "is a factor"),
        ("y ~ u + y", "both sides"),
        ("log(y) ~ u:y", "both sides"),
        ("poly(y, 2) ~ u", "one at a time"),
        ("~ u", "no response"),
        ("u + v", "no response"),
        ("g ~ u", "response must be numbers.*row 0 holds 'p'"),
        ("y ~ uu", "Did you mean 'u'"),
        ("y ~ . - V", "Did you mean 'v'"),
        ("y ~ log(U)", "Did you mean 'u'"),
        ("y ~ lgo(u)", "no function 'lgo'.*'log'"),
        ("y ~ 2 * u", "inside I"),
        ("y ~ 'u'", "not in quotes"),
        ("y ~ log(u", "brackets"),
        ("y ~ u +", "lacks a term"),
        ("y ~ u v", "Join terms"),
        ("y ~ I(u - u.mean())", "other rows.*center"),
        ("y ~ u.shift(1)", "other rows"),
        ("y ~ u.rank()", "other rows"),
        ("y ~ np.cumsum(u)", "other rows"),
        ("y ~ I(u / max(u))", "other rows"),
        ("y ~ I(u > np.median(u))", "other rows"),
        ("y ~ pd.qcut(u, 2)", "other rows"),
        ("y ~ center(u.rank())", "other rows"),
        ("y ~ I(u * [1, 2, 3, 4, 5, 6])", "only numbers"),
        ("y ~ log(u - 1)", r"log\(u - 1\) is -inf in row 0"),
        ("y ~ log(6 - u)", "nan in row 5"),
        ("y ~ center(log(7 - u))", "-inf in row 5"),
        ("y ~ poly(u, 6)", "below the 6 distinct"),
        ("y ~ C(g, Treatment('zz'))", "zz"),
        ("y ~ C(g, levels=['p', 'q'])", "'r' is not among"),
        ("y ~ " + "(" * 500 + "u" + ")" * 500, "nests"),
        ("y ~ " + "log(" * 500 + "u" + ")" * 500, "nests"),
        ("y ~ I(u" + " + u" * 5000 + ")", "limit"),
        ("y ~ " + "u:" * 5000 + "v", "nests"),
        ("y ~ I(u * 9^9^9)", "too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_formula_says_how_to_mend_it(d, formula, message):
    with pytest.raises(RidgeError, match=message):
        build(formula, d)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unpenalized": "U"}, "Did you mean 'u'"),
        ({"weights": "vv"}, "Did you mean 'v'"),
        ({"subset": [9]}, "not in the index"),
    ],
)
def test_a_misspelt_name_in_an_option_gets_the_nearest(d, options, message):
    with pytest.raises(RidgeError, match=message):
        build("y ~ u + g", d, **options)


def test_odd_headers_are_explained(d):
    for header, message in [("u ", "Did you mean 'u '"), ("U", "Did you mean 'U'")]:
        with pytest.raises(RidgeError, match=message):
            build("y ~ u", d.rename(columns={"u": header}))
    twice = d.rename(columns={"v": "u"})
    with pytest.raises(RidgeError, match="more than one column named 'u'"):
        build("y ~ u", twice)
    assert build("y ~ g", twice).nobs == 6
    with pytest.raises(RidgeError, match="`u-1` in backticks"):
        build("y ~ u-1", d.rename(columns={"u": "u-1"}))


def test_the_callers_variable_is_never_a_column(d):
    z = np.arange(6.0)  # noqa: F841
    for formula in ("y ~ z", "y ~ log(z + 1)", "y ~ I(u * z)"):
        with pytest.raises(RidgeError, match=r"no column 'z'|outside the table"):
            build(formula, d)


def test_unpenalized_takes_terms_in_any_spelling(mixed):
    results = fit("y ~ g + u:v + I(x ** 2) + h", mixed, unpenalized=["g", "v : u", "I(x**2)"])
    assert results.penalties[results.penalties > 0].index.tolist() == ["h[T.b]"]
