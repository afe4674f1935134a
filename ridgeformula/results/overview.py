"""What the summary of a fit says."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ridgeformula.core.arrays import Ints
from ridgeformula.core.spectrum import LEAST_DF
from ridgeformula.errors import check_count
from ridgeformula.inference.sandwich import Sandwich
from ridgeformula.record import Record
from ridgeformula.report.summary import Summary, TextTable, number
from ridgeformula.results import estimates, hypotheses
from ridgeformula.results.components import block_table, variance_components

_SCALING = {True: "standardized", "columns": "standardized columns", False: "centered only"}


def summarise(record: Record, alpha: float, max_rows: int | None) -> Summary:
    if max_rows is not None:
        check_count("max_rows", max_rows, most=10**9)
    shown = _shown(record, max_rows)
    coefficients, notes = _coefficients(record, alpha, shown)
    if len(shown) < len(record.design.names):
        notes.append(
            f"These are the {len(shown):,} largest of {len(record.design.names):,} coefficients, "
            f"per standard deviation{', with all unpenalized ones' * bool(_unpenalized(record))}. "
            "summary(max_rows=None) shows all."
        )
    blocks = [_blocks(record)] if record.fit.penalty.blocks else []
    tables = [_facts(record), *blocks, coefficients]
    return Summary(
        "Ridge Regression Results", tables, [*model_notes(record), *_notes(record), *notes]
    )


def method_name(record: Record) -> str:
    learnt = ", individual" * record.individual + ", blocks" * bool(record.fit.penalty.blocks)
    return record.selection.method + learnt


def msep_label(record: Record) -> str:
    forecasts = record.why_unassessed is None and record.assessed.yardstick != 1
    return "MSEP / past mean's" if forecasts else "MSEP / var(y)"


def _facts(record: Record) -> TextTable:
    fit, data, selection, penalty = record.fit, record.data, record.selection, record.fit.penalty
    uncentred = "root mean square" if penalty.standardize else "none"
    left = {
        "Dep. Variable": record.design.response_name,
        "Model": "Weighted ridge" if data.weighted else "Ridge",
        "Method": method_name(record),
        "Scaling": _SCALING[penalty.standardize] if penalty.intercept else uncentred,
        "No. Observations": f"{fit.nobs:,}",
        "Rows dropped": f"{data.incomplete + data.weightless:,}",
        "Effective df": f"{fit.edf:,.2f}",
        "Df Residuals": f"{fit.df_resid:,.2f}",
        "Covariance Type": record.ols_covariance.name,
    }
    right = {
        "Ridge parameter k": number(fit.k),
        "R-squared"
        + " (uncentered)" * (not data.has_constant): f"{estimates.rsquared(record):.3f}",
        "Adj. R-squared": f"{estimates.rsquared_adj(record):.3f}",
        "Residual std. error": number((record.scale / estimates.mean_weight(record)) ** 0.5),
    }
    if not np.isnan(record.rows.durbin_watson):
        right["Durbin-Watson"] = f"{record.rows.durbin_watson:.3f}"
    if record.why_unassessed is None:
        assessed = record.assessed
        ks = np.sort(assessed.ks, axis=None)
        right[msep_label(record)] = number(assessed.msep, 3)
        right["Root MSEP"] = number(estimates.rmsep(record))
        right["Splits"] = assessed.splits
        quartiles = (ks[-(-share * len(ks) // 4) - 1] for share in (1, 2, 3))
        right["k_i quartiles"] = ", ".join(number(quartile, 2) for quartile in quartiles)
    if selection.mse is not None:
        mse = selection.mse / estimates.mean_weight(record)
        right[f"{selection.method} estimate of MSE"] = number(mse)
    return TextTable.of_facts(left, right)


def _blocks(record: Record) -> TextTable:
    components = variance_components(record)
    cells = {
        name: [f"{count:,}", number(k), f"{edf:,.2f}"]
        for name, (count, k, edf) in block_table(record).items()
    }
    rows = [
        [name, *cells.get(name, [""] * 3), number(variance), f"{share:.3f}"]
        for name, (variance, share) in zip(components.index, components.to_numpy(), strict=True)
    ]
    return TextTable(rows, ["Block", "columns", "k", "edf", "variance", "share"])


def _shown(record: Record, max_rows: int | None) -> Ints:
    """The positions of the unpenalised params and of the largest others."""
    design = record.design
    if max_rows is None or len(design.names) <= max_rows:
        return np.arange(len(design.names))
    sizes = np.abs(estimates.standardized_params(record))
    always = np.zeros(len(sizes), bool)
    always[design.others] = record.fit.penalty.ratio[1:] == 0
    always[[] if design.anchor is None else design.anchor] = True
    count = max(max_rows, always.sum() + min(max_rows - 1, 5))
    return np.sort(np.argsort(np.where(always, -np.inf, -sizes), kind="stable")[:count])


def _coefficients(record: Record, alpha: float, shown: Ints) -> tuple[TextTable, list[str]]:
    design, ols = record.design, record.ols_covariance
    bounds = [f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
    ridge = (
        estimates.params(design, record.fit)[shown],
        estimates.errors(design, record.covariance, shown),
    )
    columns, header = list(ridge), ["", "coef", "std err"]
    if record.individual:
        columns, header = [*columns, estimates.penalties(record)[shown]], [*header, "penalty"]
    table = hypotheses.ols_table(record, shown)
    pvalues = hypotheses.p_values(table, ols.df)
    credible = estimates.interval(*ridge, record.covariance.df, alpha)
    untested = np.isnan(pvalues)
    if untested.all():
        groups = [("", 1), ("Ridge", len(columns)), ("Credible interval", 2)]
        columns += list(credible.T)
        header += bounds
        notes = [f"There are no p-values. {hypotheses.why_untestable(record)}"]
    else:
        groups = [("", 1), ("Ridge", len(columns)), ("OLS (k = 0)", 4)]
        columns += [table[0], pvalues, *estimates.interval(*table, ols.df, alpha).T]
        header += ["coef", "P>|t|", *bounds]
        notes = [f"Tests and confidence intervals are those of OLS, {_kind_of_tests(record)}."]
        if untested.any():
            notes.append(hypotheses.why_untestable(record))
        named = untested & (estimates.penalties(record)[shown] == 0) & ~np.isnan(ridge[1])
        notes += [
            f"{design.names[at]} has the credible interval {number(low)} to {number(high)}."
            for at, (low, high) in zip(shown[named][:5], credible[named][:5], strict=True)
            if record.fit.k and design.constant[at] == 0
        ]
    p_at = header.index("P>|t|") - 1 if "P>|t|" in header else None
    cells = [
        [f"{value:.3f}" if at == p_at else number(value) for value in column.tolist()]
        for at, column in enumerate(columns)
    ]
    rows = [[design.names[at], *row] for at, *row in zip(shown.tolist(), *cells, strict=True)]
    return TextTable(rows, header, groups), notes


def _kind_of_tests(record: Record) -> str:
    ols = record.ols_covariance
    if isinstance(ols, Sandwich):
        return ols.phrase.format(df=ols.df, lags=ols.lags, unit=ols.unit)
    dependent = record.data.n_groups or record.data.n_times or _neighbours_are_alike(record)
    return "for independent rows" if dependent else "where they are exact"


def _neighbours_are_alike(record: Record) -> bool:
    """Whether their residuals' correlation is over 0.15, and three standard errors above 0."""
    return 1 - record.rows.durbin_watson / 2 > max(0.15, 3 / record.fit.nobs**0.5)


def _unpenalized(record: Record) -> list[str]:
    ratio = record.fit.penalty.ratio
    if ratio[1:].all():
        return []
    return [term for term, at in record.design.term_columns.items() if not ratio[at[at > 0]].all()]


def model_notes(record: Record) -> Iterator[str]:
    """What holds for every response of the model."""
    data, selection = record.data, record.selection
    if record.design.formula is not None:
        formula = " ".join(record.design.formula.split())
        yield f"Formula: {formula if len(formula) <= 210 else formula[:207] + '...'}"
    splits = None if record.why_unassessed else record.assessed.splits
    if selection.settings and selection.settings != splits:
        yield f"{selection.method}: {selection.settings}."
    if unpenalized := _unpenalized(record):
        yield f"Not penalized: {', '.join(unpenalized)}."
    if data.incomplete or data.weightless:
        missing = "with missing values" + " in any response or predictor" * (data.n_responses > 1)
        causes = {missing: data.incomplete, "with weight 0": data.weightless}
        yield f"Rows dropped: {', '.join(f'{n:,} {why}' for why, n in causes.items() if n)}."
    if data.weighted:
        yield "Errors are those of a row of average weight."


def _notes(record: Record) -> Iterator[str]:
    fit, data = record.fit, record.data
    if record.design.offsets:
        yield "R-squared and var(y) are of the response less its offset."
    if record.individual or fit.penalty.blocks:
        yield "The penalties were learnt from y, and the MSEP allows for that."
    if fit.k == np.inf:
        yield "k is infinite: the fit is the unpenalized terms alone, and the others have no error."
    elif fit.k and math.isclose(fit.df_resid, LEAST_DF) and record.selection.method[:5] != "fixed":
        yield "OLS would nearly interpolate. The search for k stopped at 2 residual df."
    if fit.copies:
        yield (
            f"{fit.copies:,} rows are copies of others, or nearly so, with the same response. Each "
            "group of copies is left out together, and counts once in the df, errors and tests."
        )
    if fit.factor.singular:
        yield "The design is singular, and this is the minimum-norm fit."
    if record.why_unassessed is not None:
        yield f"There is no MSEP. {record.why_unassessed}"
    if data.n_groups or data.n_times:
        yield "The ridge std err is the posterior's, which takes the rows to be independent."
    elif _neighbours_are_alike(record):
        yield (
            "Neighbouring residuals are correlated. If the rows are dependent, the MSEP and the "
            "tests are too optimistic: build the model with groups= or time=."
        )
