"""What the summary of a fit says."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ridgeformula.core.arrays import Ints
from ridgeformula.core.spectrum import LEAST_DF
from ridgeformula.errors import check_count, listing
from ridgeformula.inference.sandwich import Sandwich
from ridgeformula.record import Record
from ridgeformula.report.summary import Summary, TextTable, number
from ridgeformula.results import bounded, estimates, hypotheses, smooths
from ridgeformula.results.components import block_table, known_components
from ridgeformula.results.holes import filling_notes, missing_levels

_SCALING = {True: "standardized", "columns": "standardized columns", False: "centered only"}


def summarise(record: Record, alpha: float, max_rows: int | None) -> Summary:
    if max_rows is not None:
        check_count("max_rows", max_rows, most=10**9)
    shown = _shown(record, max_rows)
    coefficients, notes = _coefficients(record, alpha, shown)
    listed = len(record.design.names) - len(smooths.smooth_params(record))
    if len(shown) < listed:
        notes.append(
            f"These are the {len(shown):,} largest of {listed:,} coefficients, "
            f"per standard deviation{', with all unpenalized ones' * bool(_unpenalized(record))}. "
            "summary(max_rows=None) shows all."
        )
    blocks = [_blocks(record)] if smooths.has_own_blocks(record) else []
    tables = [_facts(record), *blocks, coefficients]
    if record.fit.penalty.smooths:
        smooth = smooths.smooth_table(record)
        tables = [*tables[: None if len(shown) else -1], smooth]
        notes = [*notes[: None if len(shown) else 0], *smooths.smooth_notes(record, smooth)]
    return Summary(
        "Ridge Regression Results", tables, [*model_notes([record]), *_notes(record), *notes]
    )


def method_name(record: Record) -> str:
    learnt = ", individual" * record.individual + ", blocks" * smooths.has_own_blocks(record)
    method = record.selection.method
    return (hypotheses.fit_name(record) if method == "OLS" else method) + learnt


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
    if (family := record.design.family) is not None:
        own = {"Family": family.name, "Link": family.link_name}
        own |= {"Event": str(family.labels[1])} if family.labels else {}
        facts = list(left.items())
        return TextTable.of_facts(dict([*facts[:2], *own.items(), *facts[2:]]), _of_family(record))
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
        right[msep_label(record)] = number(assessed.msep, 3)
        right["Root MSEP"] = number(estimates.rmsep(record))
        right |= _of_splits(record)
    if selection.mse is not None:
        mse = selection.mse / estimates.mean_weight(record)
        right[f"{selection.method} estimate of MSE"] = number(mse)
    return TextTable.of_facts(left, right)


def _of_splits(record: Record) -> dict[str, str]:
    ks = np.sort(record.assessed.ks, axis=None)
    quartiles = (ks[-(-share * len(ks) // 4) - 1] for share in (1, 2, 3))
    return {
        "Splits": record.assessed.splits,
        "k_i quartiles": ", ".join(number(quartile, 2) for quartile in quartiles),
    }


def _of_family(record: Record) -> dict[str, str]:
    fit, family = record.fit, record.design.family
    assert family is not None
    facts = {
        "Ridge parameter k": number(fit.k),
        "Deviance": number(fit.deviance),
        "Null deviance": number(estimates.null_deviance(record)),
        "Deviance explained": f"{estimates.rsquared(record):.3f}",
        "Dispersion": "1 (fixed)" if family.is_binomial else number(record.scale),
    }
    if not np.isnan(record.rows.durbin_watson):
        facts["Durbin-Watson"] = f"{record.rows.durbin_watson:.3f}"
    if record.why_unassessed is not None or (scores := record.scores) is None:
        return facts
    facts["Left-out deviance per row"] = number(scores.deviance)
    facts["Left-out deviance / null's"] = number(record.assessed.msep, 3)
    if family.is_binomial:
        facts["Left-out Brier score"] = number(scores.brier, 3)
        facts["Left-out AUC"] = f"{scores.auc:.3f}"
        slope = "none" if np.isnan(scores.slope) else number(scores.slope, 3)
        facts["Left-out calibration slope"] = slope
    else:
        facts["Root MSEP"] = number(scores.rmse)
    return facts | _of_splits(record)


def _blocks(record: Record) -> TextTable:
    components = known_components(record)
    cells = {
        name: [f"{count:,}", number(k), f"{edf:,.2f}"]
        for name, (count, k, edf) in block_table(record).items()
    }
    rows = [
        [name, *cells.get(name, [""] * 3), number(variance), f"{share:.3f}"]
        for name, (variance, share) in zip(components.index, components.to_numpy(), strict=True)
    ]
    rows = [[name, *(cell * (cell != "nan") for cell in row)] for name, *row in rows]
    return TextTable(rows, ["Block", "columns", "k", "edf", "variance", "share"])


def _shown(record: Record, max_rows: int | None) -> Ints:
    """The positions of the unpenalised params and of the largest others."""
    design = record.design
    listed = np.setdiff1d(np.arange(len(design.names)), smooths.smooth_params(record))
    if max_rows is None or len(listed) <= max_rows:
        return listed
    sizes = np.abs(estimates.standardized_params(record))
    always = np.zeros(len(sizes), bool)
    always[design.others] = record.fit.penalty.ratio[1:] == 0
    always[[] if design.anchor is None else design.anchor] = True
    sizes, always = sizes[listed], always[listed]
    count = max(max_rows, always.sum() + min(max_rows - 1, 5))
    return listed[np.sort(np.argsort(np.where(always, -np.inf, -sizes), kind="stable")[:count])]


def _coefficients(record: Record, alpha: float, shown: Ints) -> tuple[TextTable, list[str]]:
    design = record.design
    bounds = [f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
    ridge = (
        estimates.params(design, record.fit)[shown],
        estimates.errors(design, record.covariance, shown),
    )
    columns, header = list(ridge), ["", "coef", "std err"]
    if record.individual:
        columns, header = [*columns, estimates.penalties(record)[shown]], [*header, "penalty"]
    tests = hypotheses.param_tests(record, shown)
    free, untested = np.isin(shown, hypotheses.unpenalized(record)), np.isnan(tests.pvalues)
    notes = [f"Ridge std errs {kind_of_errors(record)}."]
    first, blank = len(columns), np.zeros(len(shown), bool)
    p_label = "P>|z|" if np.isinf(tests.df).all() else "P>|t|"
    if untested.all():
        title, header = "Credible interval", header + bounds
        columns += list(bounded.credible(record, ridge[1], alpha, shown).T)
        blank = free & (record.rows.debiased is not None)
        notes.append(f"There are no p-values. {hypotheses.why_untestable(record)}")
        if free.any() and record.fit.k and not blank.any():
            notes.append(
                "An unpenalized term's interval does not hold if penalized columns confound it."
            )
    else:
        title = "Unpenalised" if design.family else "OLS"
        title = f"{title} (k = 0)" if tests.source == "OLS" else tests.source
        header += ["coef", p_label, *bounds]
        columns += [tests.estimates, tests.pvalues, *tests.interval(alpha).T]
        blank = untested & ((~free & (tests.source == "Debiased")) | missing_levels(record)[shown])
        notes += _test_notes(record, tests, shown)
    if record.rows.debiased is not None:
        if (untested & free).any():
            notes.append(hypotheses.why_not_debiased(record))
        if untested.all() or tests.source == "Debiased":
            notes.append(
                "t_test() gives any one coefficient a debiased test, from the training rows."
            )
    p_at = header.index(p_label) - 1 if p_label in header else None
    cells = [
        [f"{value:.3f}" if at == p_at else number(value) for value in column.tolist()]
        for at, column in enumerate(columns)
    ]
    rows = [[design.names[at], *row] for at, *row in zip(shown.tolist(), *cells, strict=True)]
    for at in np.flatnonzero(blank):
        rows[at][1 + first :] = [""] * (len(columns) - first)
    groups = [("", 1), ("Ridge", first), (title, len(columns) - first)]
    if record.fit.bounds is not None:
        for row, mark in zip(
            [header, *rows], ["at bound", *bounded.marks(record, shown)], strict=True
        ):
            row.insert(2, mark)
        groups[1] = "Ridge", first + 1
        notes += bounded.notes(record)
    return TextTable(rows, header, groups), notes


def kind_of_errors(record: Record) -> str:
    """What the ridge standard errors do, as the rest of a sentence."""
    fit, data = record.fit, record.data
    if record.covariance.factor.prior is None:  # as in every file of formats 1 and 2
        at_zero = "the unpenalised fit's, for" if fit.reweighted else "OLS's, for"
        origin = "mgcv's, for a given k and" if fit.k else at_zero
        return f"are {origin} independent rows"
    aims = ["noise", "bias"] if fit.k else ["noise"]
    if data.n_groups or data.n_times:
        aims.append("the groups" if data.n_groups else "dependence over time")
    if fit.k and not _k_was_given(record):
        aims.append("the choice of k")
    elif fit.k and (record.individual or fit.penalty.blocks):
        aims.append("the learnt penalties")
    return f"allow for {', '.join(aims[:-1])}{' and ' * (len(aims) > 1)}{aims[-1]}"


def _k_was_given(record: Record) -> bool:
    return record.selection.method in ("fixed k", "fixed edf", "OLS")


def _test_notes(record: Record, tests: hypotheses.Tests, shown: Ints) -> Iterator[str]:
    if tests.source != "Debiased":
        which = "Tests" if tests.source == "OLS" else "The other tests"
        name = "the unpenalised fit" if record.design.family else "OLS"
        of_ols = [
            f"{which} and confidence intervals are those of {name}, {_kind_of_tests(record)}."
        ]
        unexplained = np.isnan(tests.pvalues) & ~missing_levels(record)[shown]
        of_ols += [hypotheses.why_untestable(record)] * bool(unexplained.any())
    else:
        of_ols = []
    if (found := record.rows.debiased) is not None and tests.debiased.any():
        names = listing([record.design.names[at] for at in shown[tests.debiased]])
        errors = f"with the jackknife by {found.unit}" if found.unit else "for independent rows"
        yield (
            f"OLS has too few residual df, so the tests and intervals of {names} are debiased, "
            f"{errors}, on {found.df:g} df. Quote these, as the ridge columns ignore confounding. "
            "They assume that every confounder is in the model and acts linearly."
        )
    yield from of_ols


def _kind_of_tests(record: Record) -> str:
    ols = record.ols_covariance
    if isinstance(ols, Sandwich):
        return ols.phrase.format(df=ols.df, lags=ols.lags, unit=ols.unit)
    if (family := record.design.family) is not None:
        return "for independent rows" + " with the estimated dispersion" * (not family.is_binomial)
    return "for independent rows with equal variances"


def _neighbours_are_alike(record: Record) -> bool:
    """Whether their residuals' correlation is over 0.15, and three standard errors above 0."""
    return 1 - record.rows.durbin_watson / 2 > max(0.15, 3 / record.fit.nobs**0.5)


def _unpenalized(record: Record) -> list[str]:
    ratio = record.fit.penalty.ratio
    if ratio[1:].all():
        return []
    terms, plain = record.design.term_columns, {}
    for name, at in record.fit.penalty.smooths.items():
        plain[at[0]] = f"the {'straight line' if name in terms else 'common level'} of {name}"
    return [plain.get(at[0], term) for term, at in terms.items() if not ratio[at[at > 0]].all()]


def model_notes(records: Sequence[Record], n_responses: int = 1) -> Iterator[str]:
    """What holds for every response of the model, and how k was chosen for each of these."""
    record, data = records[0], records[0].data
    if record.design.formula is not None:
        formula = " ".join(record.design.formula.split())
        yield f"Formula: {formula if len(formula) <= 210 else formula[:207] + '...'}"
    settings: dict[str, list[str]] = {}
    for each in records:
        splits = None if each.why_unassessed else each.assessed.splits
        if each.selection.settings and each.selection.settings != splits:
            settings.setdefault(each.selection.settings, []).append(each.design.response_name)
    for text, names in settings.items():
        whose = f" for {listing(names)}" * (len(names) < n_responses)
        yield f"{record.selection.method}{whose}: {text}."
    if unpenalized := _unpenalized(record):
        yield f"Not penalized: {', '.join(unpenalized)}."
    if data.incomplete or data.weightless:
        missing = "with missing values" + " in any response or predictor" * (data.n_responses > 1)
        causes = {missing: data.incomplete, "with weight 0": data.weightless}
        yield f"Rows dropped: {', '.join(f'{n:,} {why}' for why, n in causes.items() if n)}."
    yield from filling_notes(record)
    if data.weighted and record.design.family and record.design.family.is_binomial:
        yield "The weights count as numbers of trials."
    elif data.weighted and record.design.family:
        yield "The dispersion is that of a row with the weight 1."
    elif data.weighted:
        yield "Errors are those of a row of average weight."


def _notes(record: Record) -> Iterator[str]:
    fit, data = record.fit, record.data
    if (family := record.design.family) is not None:
        yield f"Coefficients are on the scale of the {family.link_name.lower()} link."
    if record.rows.two_valued:
        yield (
            "The response has only two values, and least squares can predict beyond them. For "
            "probabilities, build the model with family='binomial'."
        )
    if record.design.offsets and family is None:
        yield "R-squared and var(y) are of the response less its offset."
    if record.individual or fit.penalty.blocks:
        yield "The penalties were learnt from y, and the MSEP allows for that."
    if fit.k == np.inf:
        errors = "" if record.covariance.factor.prior else ", and the others have no error"
        nearest = ", with the others as near 0 as their bounds allow" * (fit.bounds is not None)
        yield f"k is infinite: the fit is the unpenalized terms alone{nearest or errors}."
    elif fit.k and math.isclose(fit.df_resid, LEAST_DF) and not _k_was_given(record):
        name = "The unpenalised fit" if family else "OLS"
        yield f"{name} would nearly interpolate. The search for k stopped at 2 residual df."
    if fit.copies:
        yield (
            f"{fit.copies:,} rows are copies of others, or nearly so, with the same response. Each "
            "group of copies is left out together, and counts once in the df, errors and tests."
        )
    if fit.factor.singular:
        yield "The design is singular, and this is the minimum-norm fit."
    if record.why_unassessed is not None:
        yield f"There is no MSEP. {record.why_unassessed}"
    if not (data.n_groups or data.n_times) and _neighbours_are_alike(record):
        yield (
            "Neighbouring residuals are correlated. If the rows are dependent, the MSEP and the "
            "tests are too optimistic: build the model with groups= or time=."
        )
