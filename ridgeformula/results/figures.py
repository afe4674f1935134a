"""What each plot of a fit is drawn from. Plots take `ax`, return it, and never call `show`."""

from __future__ import annotations

import re
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ridgeformula.design.assembly import assemble
from ridgeformula.design.spec import PlainColumns
from ridgeformula.errors import RidgeError, check_choice, check_count, check_share
from ridgeformula.inference import goodness
from ridgeformula.inference.distributions import quantile_residuals
from ridgeformula.inference.predictor import Predictor
from ridgeformula.record import Record
from ridgeformula.report import diagnostics, plots
from ridgeformula.report.calibration import plot as plot_calibration
from ridgeformula.report.effects import plot as plot_effect
from ridgeformula.report.effects import plot_along
from ridgeformula.results import bounded, effects, estimates, hypotheses, paths, response, smooths
from ridgeformula.results.influence import Influence

_ROWS = 30  # coefficients that are listed by default
_WIDE = 20  # a ratio of the fitted means beyond which a plain axis crowds most rows together


def _predictors(record: Record) -> list[str]:
    return [record.design.names[at] for at in record.design.others]


def trace(record: Record, ax: Axes | None, max_labels: int) -> Axes:
    check_count("max_labels", max_labels, least=0)
    ks, coefficients = paths.trace(record)
    path, names = estimates.standardized(record, coefficients), _predictors(record)
    return plots.trace(ax, ks, path, names, record.fit.k, paths.edf(record), max_labels)


def selection(record: Record, ax: Axes | None) -> Axes:
    own = None if record.individual else record.criterion
    return plots.selection(ax, own or record.assessed.curve, record.fit.k, paths.edf(record))


def k_distribution(record: Record, ax: Axes | None) -> Axes:
    return plots.k_distribution(ax, record.assessed.ks.ravel(), record.fit.k)


def coefficients(
    record: Record, ax: Axes | None, alpha: float, max_rows: int | None, kind: str | None
) -> Axes:
    check_choice("kind", kind, (None, "curve", "largest"))
    if max_rows is not None:
        check_count("max_rows", max_rows)
    design, spread, names = record.design, estimates.spread(record), _predictors(record)
    centre = estimates.standardized(record, record.fit.coefficients)
    errors = estimates.errors(design, record.covariance, design.others)
    bounds = bounded.credible(record, errors, alpha, design.others) * spread[:, None]
    level = _level(alpha)
    if record.rows.debiased is not None:  # these ignore confounding by the shrunken columns
        bounds[np.isin(design.others, hypotheses.unpenalized(record))] = np.nan
    changing = response.label(design, "link")
    runs = _long_runs(record) if kind == "curve" or (kind is None and max_rows is None) else []
    if names and (kind == "curve" or 2 * sum(map(len, runs)) > len(names)):
        figures, runs = np.vstack([centre, bounds.T]), runs or [range(len(names))]
        label = f"Ridge, {level} credible"
        return plots.coefficient_curve(ax, label, figures, names, runs, changing)
    series = {f"Ridge, {level} credible": (centre, bounds)}
    tests = hypotheses.param_tests(record, design.others)
    if record.fit.k and not np.isnan(tests.errors).all():
        bounds = tests.interval(alpha) * spread[:, None]
        source = "Unpenalised" if design.family else tests.source
        series[f"{source}, {level} confidence"] = tests.estimates * spread, bounds
    listed = np.flatnonzero(~np.isin(design.others, smooths.bend_params(record)))
    series = {label: (middle[listed], ends[listed]) for label, (middle, ends) in series.items()}
    return plots.coefficients(ax, series, [names[at] for at in listed], changing, max_rows or _ROWS)


def _long_runs(record: Record) -> list[range]:
    """The runs of plain columns, too long to list, whose names differ only in their numbers."""
    runs = []
    for piece, _, first in record.design.positions:
        start = first - 1
        for _, alike in groupby(
            piece.columns if isinstance(piece, PlainColumns) else (), _without_numbers
        ):
            runs.append(range(start, start := start + len(list(alike))))
    return [run for run in runs if len(run) > _ROWS]


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+(?:\.\d+)?", "0", name)


def _level(alpha: float) -> str:
    check_share("alpha", alpha)
    return f"{100 * (1 - alpha):g}%"


def effect(
    record: Record, ax: Axes | None, term: str, at: Any, by: str | None, alpha: float, scale: str
) -> Axes:
    table, design = effects.effects(record, term, at, by, alpha, scale), record.design
    if effects.is_ordered(record, term):
        return plot_along(ax, table, _level(alpha))
    focus = effects.focus_of(design, term)
    in_order = focus.levels is None and design.kinds.get(focus.column, "number") in (
        "number",
        "date",
    )
    return plot_effect(ax, table, not in_order, response.label(design, scale), _level(alpha))


def residuals(record: Record, ax: Any) -> Any:
    table, predictor = record.training.sample.table, Predictor.of(record.design, record.fit)
    influence, time = Influence.of(record).summary_frame(), table.keys.get("time")
    if (family := record.design.family) is None:
        fitted = predictor.means(table)
        return diagnostics.panels(ax, fitted, predictor.residuals(table), influence, time)
    y, eta, weights = goodness.linear_of(family, record.fit).of(assemble(record.design, table))
    fitted, kind = family.mean(eta), "Quantile residual"
    found = quantile_residuals(family, y, fitted, weights, record.scale)
    if found is None:
        found = goodness.residuals(record.design, record.fit, "deviance", table) / record.scale**0.5
        kind = "Scaled deviance residual"
    axes = diagnostics.panels(ax, fitted, found, influence, time, kind)
    if family.link_name == "Log" and 0 < _WIDE * fitted.min() < fitted.max():
        for over_fitted in np.ravel(axes)[[0, 2]]:
            over_fitted.set_xscale("log")
    return axes


def calibration(record: Record, ax: Axes | None) -> Axes:
    if (scores := record.scores) is None:
        raise RidgeError(
            "plot_calibration is for a model with a family, such as family='binomial'. For least "
            "squares, see the first panel of plot_diagnostics()."
        )
    if not len(scores.bins):
        raise RidgeError("Too few rows were left out to show their calibration. See rmsep.")
    return plot_calibration(ax, scores.bins, response.label(record.design, "formula"), scores.slope)
