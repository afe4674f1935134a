"""What a fit says about its smooth terms."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, squares, unit_rows
from ridgeformula.errors import listing
from ridgeformula.penalties.smooths import bend_blocks
from ridgeformula.record import Record
from ridgeformula.report.summary import TextTable, number
from ridgeformula.results import hypotheses

_ROUNDING = 1e-7  # of a unit vector: a smaller part outside the span of the data is not real
_NEARLY_ALL = 0.9  # of a spline's columns: with more edf, its size and not its penalty limits it


def smooth_params(record: Record) -> Ints:
    """The positions of the params that belong to smooth terms."""
    columns = np.concatenate([np.zeros(0, int), *record.fit.penalty.smooths.values()])
    return record.design.others[columns - 1]


def bend_params(record: Record) -> Ints:
    """The positions of the params that are bends of an ``s(x)``. One alone means nothing."""
    design = record.design
    bends = [at[1:] for name, at in record.fit.penalty.smooths.items() if name in design.terms]
    return design.others[np.concatenate([np.zeros(0, int), *bends]) - 1]


def has_own_blocks(record: Record) -> bool:
    """Whether it has more blocks than its smooth terms bring."""
    penalty = record.fit.penalty
    implied = {"other", *bend_blocks(penalty.smooths)} if penalty.smooths else set()
    return bool(penalty.blocks.keys() - implied)


def smooth_edf(record: Record) -> dict[str, float]:
    """Of each term, with its plain part."""
    penalty = record.fit.penalty
    edf = np.zeros(len(penalty.scale))
    edf[penalty.unpenalized], edf[penalty.penalized] = 1.0, record.fit.factor.column_edf
    return {name: float(edf[at].sum()) for name, at in penalty.smooths.items()}


def _estimable(record: Record, functions: Floats) -> Floats:
    """The combinations of these functions of the params that the unpenalised fit determines.

    A gap in x leaves a B-spline without rows. The rest of the curve can still be tested.
    """
    factor = record.ols.fit.factor
    if not factor.singular:
        return functions
    rows = record.design.to_rows(functions, factor.penalty.origin)
    rest = factor.axes.locate(*factor.penalty.apply(rows))[1]
    lengths = np.sqrt(squares(rest))[:, None]
    lengths[lengths == 0] = 1.0
    outside = factor.axes.split(rest / lengths, True)[1]
    assert outside is not None
    combinations, sizes, _ = np.linalg.svd(outside, full_matrices=len(outside) > outside.shape[1])
    return combinations[:, (sizes > _ROUNDING).sum() :].T @ (functions / lengths)


def smooth_table(record: Record) -> TextTable:
    """A row for each term: its edf, and the unpenalised fit's test that it has no effect."""
    from scipy.special import chdtrc, fdtrc

    design, df, rows = record.design, record.ols_covariance.df, []
    for name, edf in smooth_edf(record).items():
        params = design.others[record.fit.penalty.smooths[name] - 1]
        statistic, count, test = np.nan, 0, ["", ""]
        if df and len(tested := _estimable(record, unit_rows(params, len(design.names)))):
            statistic, count = hypotheses.f_statistic(record, tested, np.zeros(len(tested)))
        if not np.isnan(statistic) and df == np.inf:
            test = [number(statistic * count), f"{chdtrc(count, statistic * count):.3f}"]
        elif not np.isnan(statistic):
            test = [number(statistic), f"{fdtrc(count, df, statistic):.3f}"]
        rows.append([name, f"{len(params):,}", f"{edf:,.2f}", *test])
    header = ["Smooth term", "columns", "edf"]
    if not any(row[-1] for row in rows):
        return TextTable([row[: len(header)] for row in rows], header)
    letter = "chi2" if df == np.inf else "F"
    return TextTable(rows, [*header, f"{letter} (k = 0)", f"P>{letter}"])


def smooth_notes(record: Record, table: TextTable) -> Iterator[str]:
    smooths = record.fit.penalty.smooths
    if not smooths:
        return
    yield f"plot_effect({next(iter(smooths))!r}) draws a smooth term. params has its coefficients."
    if untested := [row[0] for row in table.rows if not row[-1]]:
        yield (
            f"There is no test of {listing(untested)}: at k = 0, the rows, groups or blocks of "
            "time do not give an error for every column."
        )
    for name, edf in smooth_edf(record).items():
        if record.fit.k and name in record.design.terms and edf > _NEARLY_ALL * len(smooths[name]):
            yield f"{name} uses nearly all its columns. A larger k in s(x, k=) may follow more."
