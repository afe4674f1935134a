"""Several fits in one table, for a paper."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ridgeformula.errors import RidgeError, check_count, suggestion
from ridgeformula.results import hypotheses
from ridgeformula.results.ridge import RidgeResults
from ridgeformula.results.several import MultiResults

if TYPE_CHECKING:
    from statsmodels.regression.linear_model import RegressionResults

    from ridgeformula.report.summary import Summary

    AnyFit: TypeAlias = RidgeResults | MultiResults | RegressionResults

_LONGEST_CELL = 24  # a longer name of a fit or a response goes in a note
_FACTS = (
    *("Response", "Family", "Link", "Method", "k", "Effective df", "Observations", "R-squared"),
    *("Deviance explained", "Root MSEP", "Left-out deviance per row", "Left-out AUC"),
)


class _Column(NamedTuple):
    params: pd.Series
    errors: pd.Series
    terms: Mapping[str, list[str]]
    facts: dict[str, str | float]
    errors_are: str
    splines: Mapping[str, float] = {}  # the edf of each s(x), which stands for its coefficients


def summary_table(
    fits: AnyFit | Iterable[AnyFit] | Mapping[str, AnyFit],
    *,
    digits: int = 3,
    terms: str | Iterable[str] | None = None,
) -> Summary:
    """Several fits side by side: coefficients, standard errors, and how well each fit does.

    There are no stars. A test would be of the OLS estimate, and not of the one beside it.

    Parameters
    ----------
    fits : list, mapping or MultiResults
        Results of this package, or statsmodels' OLS, WLS and GLM results. A mapping names the
        columns.
    digits : int
        The significant digits of coefficients, errors, k and the root MSEP.
    terms : str or list of str, optional
        The terms or coefficients to show, in this order. By default all, except that an
        ``s(x)`` has one row, with its effective df.

    Returns
    -------
    Summary
        With `as_text`, `as_html`, `as_latex` and `as_csv`. The LaTeX needs no package, and fits
        the page of an `article`.

    Raises
    ------
    RidgeError
        If something is not a fit, or no fit has one of `terms`.

    Examples
    --------
    >>> table = summary_table({"ridge": model.fit(k=5), "OLS": model.fit(k=0)}, terms="prec")
    >>> print(*table.as_csv().splitlines()[:3], sep="\\n")
    ,ridge,OLS
    prec,1.72,1.91
    prec (std err),0.703,0.924
    """
    from ridgeformula.report.summary import Summary, TextTable, number

    check_count("digits", digits, most=15)
    named = _named(fits)
    columns, notes = [_column(fit) for _, fit in named], []

    def cell(value: str | float, stand_in: str = "") -> str:
        if not isinstance(value, str):
            return "" if np.isnan(value) else number(value, digits)
        if len(value) <= _LONGEST_CELL:
            return value
        notes.append(f"{stand_in} is {value}.")
        return stand_in

    header = ["", *(cell(name, f"({at})") for at, (name, _) in enumerate(named, 1))]
    names, shown, plain = _rows(columns, terms), [], []
    params = np.array([column.params.reindex(names) for column in columns]).T.tolist()
    errors = np.array([column.errors.reindex(names) for column in columns]).T.tolist()
    for name, above, below in zip(names, params, errors, strict=True):
        first, second = [name, *map(cell, above)], list(map(cell, below))
        shown += [first, ["", *(text and f"({text})" for text in second)]]
        plain += [first, [f"{name} (std err)", *second]]  # a spreadsheet reads (1) as -1
    responses = list(dict.fromkeys(column.facts["Response"] for column in columns))
    short = {name: cell(name, f"y{at}") for at, name in enumerate(responses, 1)}
    footer = []
    for term in dict.fromkeys(term for column in columns for term in column.splines):
        edfs = (f"{c.splines[term]:,.1f}" if term in c.splines else "" for c in columns)
        footer += [[f"{term}, edf", *edfs]] * (terms is None)
    for label in (each for each in _FACTS if any(each in column.facts for column in columns)):
        values = [column.facts.get(label, "") for column in columns]
        footer.append([label, *(short[v] if label == "Response" else cell(v) for v in values)])
    kinds: dict[str, list[str]] = {}
    for name, column in zip(header[1:], columns, strict=True):
        kinds.setdefault(column.errors_are, []).append(name)
    which = [kind + f" for {', '.join(of)}" * (len(kinds) > 1) for kind, of in kinds.items()]
    notes.append(f"In parentheses: {'; '.join(which)}.")
    if any(kind.startswith("ridge") for kind in kinds):
        notes.append("A shrunken estimate over its standard error is not a test.")
    if any(isinstance(fit, RidgeResults) and _has_debiased(fit) for _, fit in named):
        notes.append(
            "Shrinking the controls biases an unpenalized term that they predict. conf_int() "
            "gives its debiased interval."
        )
    table = TextTable(shown + footer, header, footer=len(footer), csv_rows=plain + footer)
    return Summary("", [table], notes)


def _has_debiased(fit: RidgeResults) -> bool:
    tests = fit._record.rows.debiased
    return tests is not None and not np.isnan(tests.errors).all()


def _named(fits: Any) -> list[tuple[str, Any]]:
    if isinstance(fits, Mapping):
        given = [(str(name), fit) for name, fit in fits.items()]
    else:
        listed = fits if isinstance(fits, Iterable) and not isinstance(fits, str) else [fits]
        given = [(f"({at})", fit) for at, fit in enumerate(listed, 1)]
    if not given:
        raise RidgeError("summary_table has no fits to show. Give it at least one.")
    named = []
    for name, fit in given:
        if isinstance(fit, MultiResults):
            named += [(f"{name} {response}", each) for response, each in fit.items()]
        else:
            named.append((name, fit))
    return named


def _column(fit: Any) -> _Column:
    from ridgeformula.results.overview import kind_of_errors, method_name
    from ridgeformula.results.smooths import smooth_edf

    if not isinstance(fit, RidgeResults):
        return _statsmodels_column(fit)
    record = fit._record
    facts: dict[str, str | float] = {
        "Response": record.design.response_name,
        "Method": method_name(record),
        "k": fit.k,
        "Effective df": f"{fit.edf:,.1f}",
        "Observations": f"{fit.nobs:,}",
        "Root MSEP": np.nan if record.why_unassessed else fit.rmsep,
    }
    family = record.design.family
    facts |= _explained(family and family.model, fit.rsquared)
    if family is not None and record.why_unassessed is None:
        facts["Left-out deviance per row"] = fit.deviance_pred
        facts |= {"Left-out AUC": f"{fit.auc:.3f}"} if family.is_binomial else {}
    splines = {name: edf for name, edf in smooth_edf(record).items() if name in record.design.terms}
    if fit.k:
        kind = f"ridge standard errors (which {kind_of_errors(record)})"
        return _Column(fit.params, fit.bse, _terms(fit), facts, kind, splines)
    errors = pd.Series(hypotheses.ols_table(record)[1], record.design.names)
    return _Column(
        fit.params, errors, _terms(fit), facts, _ols_errors(fit.cov_type, family), splines
    )


def _explained(family: Any, share: float) -> dict[str, str | float]:
    """`family` is statsmodels', or None for least squares."""
    if family is None:
        return {"R-squared": f"{share:.3f}"}
    names = {"Family": type(family).__name__, "Link": type(family.link).__name__}
    return {**names, "Deviance explained": f"{share:.3f}"}


def _statsmodels_column(fit: Any) -> _Column:
    from statsmodels.genmod.generalized_linear_model import GLMResults
    from statsmodels.regression.linear_model import RegressionResults

    if not isinstance(getattr(fit, "_results", fit), RegressionResults | GLMResults):
        raise RidgeError(
            f"summary_table takes the results of fit(), ours or those of statsmodels' OLS and "
            f"GLM, not {type(fit).__name__}."
        )
    names = list(map(str, fit.model.exog_names))
    facts: dict[str, str | float] = {
        "Response": str(fit.model.endog_names),
        "Method": type(fit.model).__name__,
        "Effective df": f"{fit.nobs - fit.df_resid:,.1f}",
        "Observations": f"{fit.nobs:,.0f}",
    }
    family = getattr(fit, "family", None)
    facts |= _explained(family, 1 - fit.deviance / fit.null_deviance if family else fit.rsquared)
    params, errors = (pd.Series(np.asarray(values), names) for values in (fit.params, fit.bse))
    return _Column(params, errors, {}, facts, _ols_errors(fit.cov_type, family))


def _ols_errors(cov_type: str, family: object) -> str:
    name = "OLS" if family is None else "unpenalised"
    return f"{name} standard errors" + f" ({cov_type})" * (cov_type != "nonrobust")


def _rows(columns: list[_Column], terms: str | Iterable[str] | None) -> list[str]:
    """The coefficients to show."""
    names = dict.fromkeys(name for column in columns for name in column.params.index)
    if terms is None:
        hidden = {name for c in columns for term in c.splines for name in c.terms[term]}
        return [name for name in names if name not in hidden]

    def key(text: str) -> str:
        return "".join(text.replace("`", "").split())

    members = {key(name): [name] for name in names}
    for column in columns:
        for term, params in column.terms.items():
            members[key(term)] = [*members.get(key(term), []), *params]
    wanted = [terms] if isinstance(terms, str) else list(map(str, terms))
    for term in wanted:
        if key(term) not in members:
            known = {term: None for column in columns for term in column.terms} | names
            raise RidgeError(f"No fit has the term {term!r}. {suggestion(term, known, 'terms')}")
    return list(dict.fromkeys(name for term in wanted for name in members[key(term)]))


def _terms(fit: RidgeResults) -> dict[str, list[str]]:
    spec = fit.model.design_spec
    return {term: [spec.names[at] for at in params] for term, params in spec.terms.items()}
