"""What each plot of a fit is drawn from. Plots take `ax`, return it, and never call `show`."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ridgeformula.design.predictor import Predictor
from ridgeformula.errors import check_count
from ridgeformula.record import Record
from ridgeformula.report import diagnostics, plots
from ridgeformula.resampling.curves import display_grid
from ridgeformula.results import estimates
from ridgeformula.results.hypotheses import ols_table
from ridgeformula.results.influence import Influence


def _predictors(record: Record) -> list[str]:
    return [record.design.names[at] for at in record.design.others]


def trace(record: Record, ax: Axes | None, max_labels: int) -> Axes:
    check_count("max_labels", max_labels, least=0)
    fit = record.fit
    ks = display_grid(fit.spectrum, fit.k, size=150)
    ks = ks[(ks > 1e-150) & (ks < 1e150)]
    ks = ks[ks >= min(fit.k / 1000, ks[len(ks) // 2] if fit.k < np.inf else 0)]
    path = estimates.standardized(record, fit.path(ks))
    return plots.trace(ax, ks, path, _predictors(record), fit.k, fit.spectrum, max_labels)


def selection(record: Record, ax: Axes | None) -> Axes:
    own = None if record.individual else record.selection.curve
    return plots.selection(ax, own or record.assessed.curve, record.fit.k, record.fit.spectrum)


def k_distribution(record: Record, ax: Axes | None) -> Axes:
    return plots.k_distribution(ax, record.assessed.ks.ravel(), record.fit.k)


def coefficients(record: Record, ax: Axes | None, alpha: float, max_rows: int) -> Axes:
    check_count("max_rows", max_rows)
    design, spread, level = record.design, estimates.spread(record), f"{100 * (1 - alpha):g}%"
    centre = estimates.standardized(record, record.fit.coefficients)
    errors = estimates.errors(design, record.posterior, design.others) * spread
    bounds = estimates.interval(centre, errors, record.posterior.df, alpha)
    series = {f"Ridge, {level} credible": (centre, bounds)}
    centre, errors = (values * spread for values in ols_table(record, design.others))
    if record.fit.k and not np.isnan(errors).all():
        bounds = estimates.interval(centre, errors, record.ols.df, alpha)
        series[f"OLS, {level} confidence"] = centre, bounds
    return plots.coefficients(ax, series, _predictors(record), design.response_name, max_rows)


def residuals(record: Record, ax: Any) -> Any:
    table, predictor = record.training.sample.table, Predictor.of(record.design, record.fit)
    influence = Influence.of(record).summary_frame()
    return diagnostics.panels(ax, predictor.means(table), predictor.residuals(table), influence)
