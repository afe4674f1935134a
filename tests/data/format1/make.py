"""Save the files in this folder, and the figures that they gave when they were written.

    PYTHONPATH=CHECKOUT python tests/data/format1/make.py

CHECKOUT is the repository at commit c433d11, which writes format 1. The tests import `new_rows`,
`figures` and `FUNCTIONS` from here, so that they ask each file the same questions.
"""

import datetime
import gzip
import json
import warnings
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from ridgeformula import GCV, KFold, PrK, RidgeError, RidgePrK, RidgeWarning, Selection, load

HERE = Path(__file__).parent
WIDE = [f"x{j}" for j in range(1, 21)]


def plain_rows(n, seed, margin=0.0):
    """Columns that a CSV file keeps. A margin holds new rows inside the splines' ranges."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(n, 20)) + rng.normal(size=(n, 1)), columns=WIDE).assign(
        u=rng.uniform(1 + margin, 9 - margin, n),
        v=rng.uniform(-3 + margin, 3 - margin, n),
        z=rng.uniform(1 + margin, 9 - margin, n),
        w=rng.uniform(0.5, 3, n),
        # Ties at the digit that round() drops, where R and NumPy disagree.
        tie=rng.permutation(np.resize([0.15, 0.35, 1.15, 2.45, 3.15, 3.85, 4.35, 2.5], n)),
        g=rng.permutation(np.resize(list("pqrs"), n)),
        h=rng.permutation(np.resize(list("abb"), n)),
        i=rng.permutation(np.resize([4, 6, 8], n)),
        j=rng.permutation(np.resize([0, 1, 2], n)),
        rare=(np.arange(n) % 25 == 1) * 1,
    )
    signal = rows.u / 2 + rows.v + (rows.g == "q") + rows.j + rows.i / 3 + rows.x1 + rows.x2
    return rows.assign(y=15 + signal + rows.tie + rng.normal(size=n)).round(2)


def with_types(rows):
    """Add a column for each kind of level, and names that need quoting."""

    def levels(*values):
        return pd.Series([values[at] for at in rows.j], rows.index)

    days = pd.Timestamp("2024-01-30") + pd.to_timedelta(rows.j * 31, "D")
    grades = ["low", "mid", "high"]
    return rows.assign(
        flag=rows.j > 0,
        fraction=levels(0.5, 1.0, 2.25),
        endless=pd.Categorical(levels(-np.inf, 0.0, np.inf)),
        nullable=rows.j.astype("Int64"),
        text=levels("naïve", 'say "so"', "a]b[T.c"),
        digits=levels("1", "2", "3"),
        code=levels("1", "none", "other"),
        either=levels(1, "two", 3.5),
        pair=levels((1, "a"), (1, "b"), (2, "a")),
        money=levels(Decimal("0.10"), Decimal("1.50"), Decimal("20")),
        stamp=days + pd.Timedelta("90min"),
        zoned=days.dt.tz_localize("Europe/Paris"),
        date=days.dt.date,
        clock=levels(datetime.time(8), datetime.time(12, 30), datetime.time(23, 59, 59, 5)),
        wait=days - pd.Timestamp("2024-01-29 12:00"),
        month=days.dt.to_period("M"),
        quarter=levels(*pd.period_range("2023Q4", periods=3, freq="Q")),
        band=pd.cut(rows.u, [-np.inf, 3.5, 6, np.inf]),
        steps=pd.cut(rows.j, [0, 1, 2, 3], right=False),
        season=levels(*pd.interval_range(pd.Timestamp("2024-01-01"), periods=3)),
        grade=pd.Categorical(levels(*grades), grades, ordered=True),
        declared=pd.Categorical(rows.g, ["s", "unused", "q", "p", "r"]),
        const=1.0,
        twice=2 * rows.u,
        **{"house price": rows.z, "Sepal.Length": rows.x3, "2020": rows.x4},
    )


def new_rows(inputs=None):
    """The rows to predict: a table, or for a model of arrays the array of its `inputs`."""
    rows = with_types(pd.read_csv(HERE / "new.csv"))
    return rows if inputs is None else rows[inputs].to_numpy(float)


def halve(x):
    return x / 2


def tenth(x):
    return x / 10


def upper(labels):
    return labels.str.upper()


# "sign" hides a built-in function. Format 1 cannot tell the constant None from a function.
FUNCTIONS = {"halve": halve, "upper": upper, "sign": tenth, "nothing": None}
CONSTANTS = {
    "whole": 3,
    "real": 0.5,
    "yes": True,
    "word": "q",
    "endlessly": np.inf,
    "unknown": np.nan,
    "single": np.float32(1.5),
    "counter": np.int64(2),
    "listed": ["s", "r", "q", "p"],
    "paired": (4, 8),
    "knots": np.array([3.0, 6.0]),
    "breaks": np.array([0, 4, 6, 10]),
    "nested": [[1, 0], [0, 1], [-1, -1]],
    "matrix": np.array([[1.0, 0.5], [0.0, -1.0], [-1.0, 0.5]]),
    "mask": np.array([True]),
}

FORMULAS = {
    "levels-plain": "y ~ u + g + flag + C(i) + C(fraction) + C(nullable) + declared",
    "levels-text": "y ~ u + text + C(digits):v",
    "levels-objects": "y ~ C(either) + C(pair):u + C(money):v",
    "levels-infinite": "y ~ u + band + C(endless)",
    "levels-dates": "y ~ C(stamp) + C(zoned):u + C(date):v + C(clock):z",
    "levels-spans": "y ~ C(wait) + C(month):u + C(quarter):v",
    "levels-intervals": "y ~ steps + C(season):u",
    "quoted-names": 'y ~ `house price` + log(Q("house price")) + Sepal.Length + `2020`',
    "constants-scalar": (
        "y ~ I(u ** whole) + pmax(v, real) + scale(z, scale=yes) + I(g == word) + log(z, nothing)"
        " + pmin(x1, endlessly) + np.fmax(x2, unknown) + I(single * x3 + counter)"
    ),
    "constants-sequence": (
        "y ~ C(g, levels=listed) + isin(i, paired) + bs(u, knots=knots) + cut(z, breaks)"
        " + C(j, nested) + C(i, matrix):v + I(x1 * mask)"
    ),
    "logarithms": "log(y) ~ log(u) + log(z, 3) + log2(w) + log10(u + z) + log1p(z) + exp(v)",
    "elementary": "sqrt(y) ~ sqrt(u) + abs(v) + sin(pi * z) + cos(z) + floor(u) + sign(v)",
    "numpy": "y ~ np.tanh(v) + np.where(u > np.e, u, 0) + np.clip(z, 2, 7) + np.round(tie, 1)",
    "operators": (
        "I(y - v) ~ I(u^2) + I(z // 2) + I(z % 2) + I(-v / u) + I((u > 4) & (v < 1))"
        " + I((u > 4) + (v > 0)) + I(~(z > 5) | (h == 'a')) + exp(v > 0)"
    ),
    "ifelse": "y ~ ifelse(u > 5, u, 0) + ifelse(h == 'a', 'one', 'two') + ifelse(j, TRUE, FALSE)",
    "round": "y ~ round(u) + round(tie, 1) + round(10 * z, -1) + round(tie)",
    "pmax": "y ~ pmax(u, z) + pmin(v, 0) + pmax(0, x1)",
    "pmax-of-three": "y ~ pmax(log(u), log(z), exp(v)) + pmin(log(u), log(w), I(v + 0))",
    "cut": (
        "y ~ cut(u, c(0, 4, 6, 10)) + cut(i, c(4, 6, 8, 10), right=FALSE)"
        " + cut(v, c(-np.inf, 0, np.inf), labels=c('minus', 'plus'))"
    ),
    "cut-numbered": (
        "y ~ v:cut(u, c(0, 4, 6, 10), labels=FALSE) + C(cut(z, c(0, 4, 6, 10), labels=FALSE))"
    ),
    "number-against-text": (
        "y ~ ifelse(i == '4', 2 * u, u) + ifelse(i != '6', v, 0)"
        " + ifelse(isin(i, c('4', '8')), 2 * z, z)"
    ),
    "text-against-number": (
        "y ~ ifelse(code == 1, 2 * u, u) + ifelse(isin(code, c(1, 2)), 2 * z, z)"
    ),
    "isin": "y ~ u + isin(g, c('p', 'q')) + isin(i, [4, 6]) + isin(h, 'a')",
    "ordered": "y ~ grade + I(grade > 'low'):u + ifelse(grade <= 'mid', v, 0) + I(g > 'q')",
    "factor": "y ~ factor(i) + as.factor(h) + factor(g, levels=c('s', 'p', 'q', 'r')) + C(j + 1)",
    "relevel": "y ~ relevel(g, ref='q') + relevel(factor(i), ref='6') + relevel(factor(j), 3)",
    "contrasts": "y ~ C(g, Sum) + C(i, Helmert) + C(j, Poly) + C(h, Treatment('b'))",
    "contrasts-other": (
        "y ~ C(g, Diff) + C(i, Sum(omit=0)) + C(h, Treatment(1))"
        " + C(j, ContrastMatrix([[1], [0], [-2]], ['.own']))"
    ),
    "scale": (
        "y ~ center(u) + standardize(v) + scale(z) + scale(x1, center=FALSE) + scale(x2, 1, 2)"
        " + standardize(x3, ddof=1) + scale(x4, scale=FALSE) + center(scale(u) * scale(v))"
    ),
    "poly": "y ~ poly(u, 3) + poly(v, 2, raw=TRUE) + poly(z, degree=2) + poly(x1)",
    "bs": "y ~ bs(u, df=5) + bs(v, knots=c(-1, 1), degree=2) + bs(z, 4, degree=1)",
    "bs-options": (
        "y ~ bs(u, df=4, lower_bound=0, upper_bound=12) + bs(tie, df=5)"
        " + bs(v, df=4, include_intercept=TRUE)"
    ),
    "cr": "y ~ cr(u, df=4, constraints='center') + cr(x1, df=3) + cr(v, knots=c(-1, 1))",
    "cc": "y ~ cc(u, df=4, constraints='center') + cc(z, df=3, lower_bound=0, upper_bound=10)",
    "te": "y ~ te(cr(u, df=3), cr(v, df=3), constraints='center')",
    "own-functions": "y ~ halve(u) + upper(g) + sign(v) + center(halve(z))",
    "interactions": "y ~ g * h + g * u + v:z",
    "interactions-nested": "y ~ h / C(i) + C(g, Sum):poly(u, 2)",
    "interactions-alone": "y ~ g:h + h:flag:v",
    "full-factor": "y ~ u + g + h - 1",
    "full-interaction": "y ~ 0 + g:h + u",
    "no-intercept": "y ~ u + v + z - 1",
    "intercept-only": "y ~ 1",
    "logical-response": "flag ~ u + y",
    "rare-indicator": "y ~ u + rare + C(rare):v",
}
USUAL = "y ~ u + v + g + x1 + x2"
METHODS = ["prk", "gcv", "loocv", "kfold", "reml", "hkb", "lw", "ols", "prk-paper", "gcv-paper"]


class Seven:
    """A selector of the user's own."""

    def select(self, problem, rng):
        return Selection(7.0, "Seven")


def fits():
    """Each file's name, its results, and the columns of its array if it has one."""
    rows, many = with_types(plain_rows(60, 0)), plain_rows(3000, 1)
    few, wide = rows.head(14), "y ~ h + " + " + ".join(WIDE)
    quick = PrK(n_splits=3, n_reps=2)

    def model(formula=USUAL, data=rows, **options):
        return RidgePrK.from_formula(formula, data, eval_env=FUNCTIONS | CONSTANTS, **options)

    # A bound on k keeps every column's effect in the predictions.
    bounded = PrK(n_splits=3, n_reps=2, k_max=20)
    results = {name: model(formula).fit(bounded) for name, formula in FORMULAS.items()}
    results |= {f"method-{name}": model().fit(name) for name in METHODS}
    gaps = rows.assign(u=rows.u.mask(rows.index < 3), w=rows.w.mask(rows.index > 57, 0))
    results |= {
        "method-folds": model().fit(KFold(folds=rows.index % 4, ks=[0, 1, 10, 50], rule="1se")),
        "method-gcv-options": model().fit(GCV(count_intercept=False)),
        "method-median": model().fit(PrK(n_splits=4, n_reps=3, statistic="median")),
        "method-edf": model().fit(edf=5),
        "method-own": model().fit(Seven()),
        "k-zero-singular": model("y ~ u + twice + v + const").fit(k=0),
        "k-inf": model().fit(k=np.inf),
        "k-inf-unpenalized": model(unpenalized=["u", "g"]).fit(k=np.inf),
        "unpenalized": model(unpenalized=["u", "g"]).fit(quick),
        "standardize-columns": model(standardize="columns").fit(quick),
        "standardize-false": model(standardize=False).fit(quick),
        "weights": model(data=gaps, weights="w").fit(quick),
        "weights-array": model(weights=100 * rows.w.to_numpy(), unpenalized="v").fit("gcv"),
        "many-rows": model(data=many, weights="w").fit(quick),
        "wide": model(wide, few).fit(quick),
        "wide-unpenalized": model(wide, few, unpenalized=["h", "x1"], weights="w").fit("reml"),
        "wide-k-zero": model(wide, few).fit(k=0),
        "copied-rows": model(wide, pd.concat([few, few.head(4)], ignore_index=True)).fit(quick),
        "individual": model().fit(individual=True),
        "individual-gcv": model(weights="w", unpenalized="u").fit("gcv", individual=True),
        "individual-wide": model(wide, few).fit(quick, individual=True),
        "too-few-rows": model("y ~ u", rows.head(3)).fit(k=1),
        "frame": RidgePrK(rows.y, rows[["u", "g", "const", "flag"]]).fit(quick),
    }
    for name, fit in results.items():
        yield name, fit, None
    for name, inputs, options in [
        ("array", ["u", "v", "z"], {}),
        ("array-const", ["u", "const", "v"], {"weights": rows.w.to_numpy(), "unpenalized": "x1"}),
        ("array-no-intercept", ["u", "v"], {"intercept": False}),
    ]:
        arrays = rows.y.to_numpy(), rows[inputs].to_numpy()
        yield name, RidgePrK(*arrays, **options).fit(quick), inputs


def figures(results, new):
    """For each figure, a call that computes it through the public interface."""
    columns = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper"]
    last = np.eye(len(results.params))[-2:]

    def t_test():
        test = results.t_test(last.sum(axis=0, keepdims=True))
        return [np.ravel(part)[0] for part in (test.effect, test.sd, test.pvalue)]

    def f_test():
        test = results.f_test(last)
        return [np.ravel(part)[0] for part in (test.fvalue, test.pvalue, test.df_denom)]

    def curve(series):
        return None if series is None else [series.index, series]

    members = ["params", "bse", "pvalues", "tvalues", "penalties", "standardized_params", "vif"]
    members += ["k", "edf", "df_resid", "scale", "nobs", "rsquared", "msep", "k_distribution"]
    return {name: lambda name=name: getattr(results, name) for name in members} | {
        "credible_int": results.credible_int,
        "conf_int": results.conf_int,
        "t_test": t_test,
        "f_test": f_test,
        "predict": lambda: results.predict(new),
        "predict_at_3": lambda: results.predict(new, k=3),
        "get_prediction": lambda: results.get_prediction(new).summary_frame()[columns],
        "msep_curve": lambda: curve(results.msep_curve),
        "selection_curve": lambda: curve(results.selection.curve),
    }


def record(results, inputs):
    values, refused = {}, []
    for name, compute in figures(results, new_rows(inputs)).items():
        try:
            value = compute()
        except RidgeError:
            refused.append(name)
            continue
        if value is None or (name.endswith("_test") and np.isnan(value).any()):
            continue
        digits = np.vectorize(lambda number: float(f"{number:.12g}"), otypes=[float])
        values[name] = digits(np.asarray(value, float)).tolist()
    return {
        "inputs": inputs,
        "names": list(results.params.index),
        "method": results.selection.method,
        "values": values,
        "refused": refused,
    }


def main():
    warnings.simplefilter("ignore", RidgeWarning)
    new = plain_rows(12, 2, margin=0.7).drop(columns="y").assign(y=np.arange(20.0, 32.0))
    new.loc[11, "u"] = np.nan
    new.to_csv(HERE / "new.csv", index=False)
    expected = {}
    for name, results, inputs in fits():
        path = HERE / f"{name}.ridge"
        results.save(path)
        with zipfile.ZipFile(path) as archive:
            if json.loads(archive.read("results.json"))["version"] != 1:
                raise SystemExit("This release does not write format 1. Restore the folder.")
        expected[name] = record(load(path, FUNCTIONS), inputs)
    (HERE / "figures.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))


if __name__ == "__main__":
    main()
