"""What the summary of a fit says."""

from __future__ import annotations

import numpy as np

from ridgeformula.errors import check_count
from ridgeformula.report.summary import Summary, Table, number
from ridgeformula.results.hypotheses import Tests

_SCALING = {True: "standardized", "columns": "standardized columns", False: "centered only"}


def summarise(results: Tests, alpha: float, max_rows: int | None) -> Summary:
    if max_rows is not None:
        check_count("max_rows", max_rows, most=10**9)
    coefficients, notes = _coefficients(results, alpha, max_rows)
    return Summary(
        "Ridge Regression Results", [_facts(results), coefficients], _notes(results) + notes
    )


def _facts(results: Tests) -> Table:
    setting, selection = results._record.setting, results._record.selection
    layout, bootstrap = setting.layout, results._bootstrap_if_any
    left = {
        "Dep. Variable": setting.design.response_name,
        "Model": "Weighted ridge" if setting.weighted else "Ridge",
        "Method": selection.method + ", individual" * (results._record.individual is not None),
        "Scaling": _SCALING[layout.standardize]
        if layout.intercept
        else "root mean square"
        if layout.standardize
        else "none",
        "No. Observations": f"{results.nobs:,}",
        "Rows dropped": f"{setting.incomplete + setting.weightless:,}",
        "Effective df": f"{results.edf:,.2f}",
        "Df Residuals": f"{results.df_resid:,.2f}",
    }
    right = {
        "Ridge parameter k": number(results.k),
        "R-squared" + " (uncentered)" * (not layout.intercept): f"{results.rsquared:.3f}",
        "Adj. R-squared": f"{results.rsquared_adj:.3f}",
        "Residual std. error": number(results.scale**0.5),
    }
    if bootstrap is not None:
        quartiles = np.quantile(bootstrap.ks, [0.25, 0.5, 0.75], method="inverted_cdf")
        right["Bootstrap MSEP / var(y)"] = number(results.msep, 3)
        right["Root MSEP"] = number(results.rmsep)
        right["Bootstrap training rows"] = f"{bootstrap.n_train:,}"
        right["k_i quartiles"] = ", ".join(number(quartile, 2) for quartile in quartiles)
    if selection.mse is not None:
        right[f"{selection.method} estimate of MSE"] = number(selection.mse)
    return Table.of_facts(left, right)


def _coefficients(results: Tests, alpha: float, max_rows: int | None) -> tuple[Table, list[str]]:
    bounds = [f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
    columns = [results.params.to_numpy(), results.bse.to_numpy()]
    header = ["", "coef", "std err"]
    if results._record.individual is not None:
        columns, header = [*columns, results.penalties.to_numpy()], [*header, "penalty"]
    if results.pvalues.notna().any():
        groups = [("", 1), ("Ridge", len(columns)), ("OLS (k = 0)", 4)]
        columns += [
            results._ols_table[0],
            results.pvalues.to_numpy(),
            *results.conf_int(alpha).to_numpy().T,
        ]
        header += ["coef", "P>|t|", *bounds]
        notes = ["Tests and confidence intervals are those of OLS, where they are exact."]
    else:
        groups = [("", 1), ("Ridge", len(columns)), ("Credible interval", 2)]
        columns += list(results.credible_int(alpha).to_numpy().T)
        header += bounds
        notes = ["OLS has no error variance or no unique fit here, so there are no p-values."]
    shown = np.arange(len(results._names))
    if max_rows is not None and len(shown) > max_rows:
        sizes = np.abs(results.standardized_params.to_numpy())
        sizes[results._design.constant != 0] = np.inf
        shown = np.sort(np.argsort(-sizes, kind="stable")[:max_rows])
        notes.append(
            f"These are the {max_rows} largest of {len(sizes):,} coefficients, per standard "
            "deviation. summary(max_rows=None) shows all."
        )
    p_at = header.index("P>|t|") - 1 if "P>|t|" in header else None
    rows = [
        [
            results._design.names[row],
            *(f"{c[row]:.3f}" if at == p_at else number(c[row]) for at, c in enumerate(columns)),
        ]
        for row in shown
    ]
    return Table(rows, header, groups), notes


def _notes(results: Tests) -> list[str]:
    setting, selection = results._record.setting, results._record.selection
    design, spectrum = setting.design, results._fit.spectrum
    notes = [f"{selection.method}: {selection.settings}."] if selection.settings else []
    if design.formula is not None:
        formula = " ".join(design.formula.split())
        notes.insert(0, f"Formula: {formula if len(formula) <= 210 else formula[:207] + '...'}")
    free = set(design.others[setting.layout.unpenalized[1:]].tolist())
    if free:
        notes.append(
            f"Not penalized: {', '.join(t for t, at in design.terms.items() if free & set(at))}."
        )
    if setting.incomplete or setting.weightless:
        causes = {"with missing values": setting.incomplete, "with weight 0": setting.weightless}
        notes.append(
            f"Rows dropped: {', '.join(f'{n:,} {why}' for why, n in causes.items() if n)}."
        )
    if results._record.individual is not None:
        notes.append("The penalties were learnt from y. For the MSEP, each split learns its own.")
    if results.k == np.inf:
        notes.append(
            "k is infinite: the fit is the unpenalized terms alone, and the others have no error."
        )
    elif 0 < results.k == spectrum.k_floor:
        notes.append(
            "OLS would interpolate. The search for k stopped at 2 residual degrees of freedom."
        )
    if spectrum.repeats:
        notes.append(f"{spectrum.repeats:,} rows are copies of others, and add no residual df.")
    if results._fit.singular:
        notes.append("The design is singular, and this is the minimum-norm fit.")
    if results._bootstrap_if_any is None:
        notes.append("There are too few rows for the bootstrap.")
    return notes
