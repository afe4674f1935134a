"""What the ridge fit says about one column, or about a combination of its coefficients."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, chunks, inverse
from ridgeformula.core.memory import require_memory
from ridgeformula.data.columns import MISSING_LEVEL
from ridgeformula.design.spec import DesignSpec, PlainColumns, Subterm, Variable
from ridgeformula.design.survey import Tables
from ridgeformula.errors import RidgeError, brief, check_share, listing, suggestion
from ridgeformula.formula.constraints import parse_constraints
from ridgeformula.formula.expression import columns_of
from ridgeformula.inference import extent
from ridgeformula.inference.averages import Averages
from ridgeformula.inference.marginal import Marginal
from ridgeformula.inference.predictor import Predictor
from ridgeformula.penalties.options import find_term
from ridgeformula.record import Record
from ridgeformula.results import bounded, estimates, response
from ridgeformula.training import Training

GRID = 50  # points of a numeric column's default grid
_FEW = 5  # distinct values of a numeric `by` that are all shown


@dataclass(frozen=True, eq=False)
class Focus:
    """What an effect is of, or by."""

    name: str
    column: str  # what is set
    levels: list[Any] | None  # None if it is numeric
    variable: int | None = None  # a factor whose levels are set, and not the columns behind it


def effects(
    record: Record, term: str, at: Any, by: str | None, alpha: float, scale: str
) -> pd.DataFrame:
    check_share("alpha", alpha)
    curve = response.back_transform(record, scale)
    if is_ordered(record, term):
        if at is not None or by is not None or curve is not None:
            raise RidgeError(
                f"The effect of {term!r} is its coefficients, which take no at=, by= or other "
                "scale. For those, name one of its columns."
            )
        return _along_columns(record, term, alpha)
    main = focus_of(record.design, term)
    other = None if by is None else focus_of(record.design, by)
    if other and _columns(record.design, main) & _columns(record.design, other):
        raise RidgeError(f"by={by!r} uses the column of {term!r} itself. Give another column.")
    given = _given(record.design, at, [main, other] if other else [main])
    values = _values(record, main, given.get(main.column), False)
    # A level is measured from the mean of all levels, whichever are asked for.
    grids = {main: values if main.levels is None else _index(main.levels)}
    if other:
        grids = {other: _values(record, other, given.get(other.column), True), **grids}
    index = _crossed(grids)
    settings = pd.DataFrame({f.column: index.get_level_values(i) for i, f in enumerate(grids)})
    design, size = _with_levels_set(record.design, list(grids)), len(grids[main])
    if curve is None:
        averages = Averages.of(
            design,
            record.data.moments.x_mean,
            settings,
            partial(_tables, record, main.name),
            None if main.levels is None else main.column,
        )
        parts = [
            part
            for start in range(0, len(index), size)
            for part in _estimates(record, averages, start, size, main.levels is not None)
        ]
        centre, variance = np.hstack(parts)
        frame = _frame(record, "effect", centre, variance, index, alpha)
    else:
        marginal = Marginal.of(Predictor.of(record.design, record.fit), design, settings, curve)
        frame = _marginal_frame(record, marginal, main, index, alpha)
    if main.levels is None or main.column not in given:
        return frame
    wanted = grids[main].get_indexer(values)
    return frame.iloc[np.add.outer(np.arange(0, len(index), size), wanted).ravel()]


def is_ordered(record: Record, name: object) -> bool:
    """Whether it names columns that ``smooth=`` put in order."""
    return str(name) in record.fit.penalty.smooths and str(name) not in record.design.terms


def _along_columns(record: Record, name: str, alpha: float) -> pd.DataFrame:
    design, at = record.design, record.fit.penalty.smooths[str(name)]
    index = pd.Index([design.names[param] for param in design.others[at - 1]], name=str(name))
    variance = record.covariance.column_variances(at)
    return _frame(record, "effect", record.fit.coefficients[at], variance, index, alpha)


def _marginal_frame(
    record: Record, marginal: Marginal, main: Focus, index: pd.Index, alpha: float
) -> pd.DataFrame:
    """Means on a curved scale, with errors by the delta method."""
    if not isinstance(record.rows, Training):
        raise RidgeError(
            f"On this scale, the effect of {main.name!r} is a mean over the training rows, which "
            "saved results do not hold. Take it before saving, or average predict() over rows of "
            "your own. On scale='link' it often needs no rows."
        )
    tables, width = record.rows.sample.tables, record.design.width
    require_memory(4 * len(index) * width, "These effects", "Use scale='link'.")
    means, gradients = marginal.means(tables)
    if main.levels is not None:
        means, gradients = (_from_mean_level(v, len(main.levels)) for v in (means, gradients))
    frame = _frame(record, "effect", means, record.covariance.variance(gradients), index, alpha)
    ends = ["lower", "upper"]
    if main.levels is None:
        # The interval becomes one for a shift of every row's linear predictor, whose ends give
        # means that the response can have. The mean slope is the gradient of the intercept.
        shifts = (frame[ends].to_numpy() - means[:, None]) * inverse(gradients[:, :1])
        frame[ends] = marginal.shifted(tables, shifts)
    elif record.design.family is not None and record.design.family.is_binomial:
        frame[ends] = frame[ends].clip(-1, 1)
    return frame


def _from_mean_level(values: Floats, n_levels: int) -> Floats:
    each = values.reshape(-1, n_levels, *values.shape[1:])
    return (each - each.mean(axis=1, keepdims=True)).reshape(values.shape)


def _estimates(
    record: Record, averages: Averages, start: int, size: int, centred: bool
) -> Iterator[Floats]:
    """The effects and their variances for some settings in a row, a piece at a time."""
    fit = record.fit
    parts = [
        slice(start + part.start, start + part.stop)
        for part in chunks(size, record.design.width, least=256)
    ]
    origin: Any = fit.penalty.origin
    level = fit.baseline
    if centred:
        sums = [[np.sum(values, axis=0) for values in averages.rows(part)] for part in parts]
        origin, level = sum(s[0] for s in sums) / size, -sum(s[1] for s in sums) / size
        # The columns that do not vary must cancel exactly, or they would count as not estimable.
        first = averages.rows(slice(start, start + 1))[0][0]
        origin = np.where(np.abs(origin - first) <= 1e-12 * np.abs(first), first, origin)
    for part in parts:
        rows, offsets = averages.rows(part)
        rows -= origin
        yield np.array(
            [rows @ fit.coefficients + offsets + level, record.covariance.variance(rows)]
        )


def _frame(
    record: Record, name: str, centre: Floats, variance: Floats, index: pd.Index, alpha: float
) -> pd.DataFrame:
    errors = np.sqrt(variance)
    lower, upper = estimates.interval(centre, errors, record.covariance.df, alpha).T
    return pd.DataFrame({name: centre, "std_err": errors, "lower": lower, "upper": upper}, index)


def _tables(record: Record, name: str, term: str) -> Tables:
    if not isinstance(record.rows, Training):
        raise RidgeError(
            f"The effect of {name!r} averages {term} over the training rows, which saved results "
            "do not hold. Take it before saving, or average predict() over rows of your own."
        )
    return record.rows.sample.tables


def focus_of(design: DesignSpec, name: object) -> Focus:
    """The column or the factor that the user means, by its own name or by that of its term."""
    text = str(name)
    if text not in design.columns:
        try:
            term = find_term(design, text, "effects")
        except RidgeError:
            known = dict.fromkeys([*design.columns, *design.terms])
            spelt = [at for at, v in enumerate(design.variables) if str(v.operand) == text]
            if spelt:  # a variable that is only in interactions
                return _focus_on(design, text, spelt)
            hint = suggestion(text, known, "columns and terms")
            raise RidgeError(f"The model has no predictor {text!r}. {hint}") from None
        for piece, params, _ in reversed(design.positions):
            if isinstance(piece, Subterm) and piece.term == term:
                return _focus_on(design, text, piece.variables)
            if isinstance(piece, PlainColumns) and design.terms[term][0] in params:
                column = piece.columns[params.tolist().index(design.terms[term][0])]
                return Focus(text, column, None)
        raise RidgeError(f"{text!r} has no effect to show. Name a column or a factor.")
    users = [at for at, v in enumerate(design.variables) if text in columns_of(v.operand)]
    # The bare column comes first: its levels are its values, which factor(labels=) renames.
    for at in sorted(users, key=lambda at: design.variables[at].operand != text):
        variable = design.variables[at]
        if variable.levels is not None and _is_the_column(variable, text):
            alone = len(users) == 1 and text not in _plain_columns(design)
            # Where other terms use the column too, it is set, and "missing" is not a value of it.
            levels = [level for level in variable.levels if alone or level != MISSING_LEVEL]
            return Focus(text, f"({text})" if alone else text, levels, at if alone else None)
    if design.kinds.get(text, "number") == "boolean":
        return Focus(text, text, [False, True])
    return Focus(text, text, None)


def _focus_on(design: DesignSpec, name: str, variables: list[int]) -> Focus:
    columns = list(
        dict.fromkeys(c for at in variables for c in columns_of(design.variables[at].operand))
    )
    variable = design.variables[variables[0]]
    if (
        len(variables) == 1
        and variable.levels is not None
        and not _is_the_column(variable, columns[0])
    ):
        return Focus(name, f"({name})", variable.levels, variables[0])
    if len(columns) > 1:
        raise RidgeError(
            f"{name!r} joins several columns. Name one, and another with by=, as in "
            f"effects({columns[0]!r}, by={columns[1]!r})."
        )
    return focus_of(design, columns[0])


def _is_the_column(variable: Variable, column: str) -> bool:
    """Whether a factor is this column, bare or as in C(), and not computed as in cut()."""
    factor = variable.operand
    return factor == column if isinstance(factor, str) else factor.inputs == ((column, True),)


def _plain_columns(design: DesignSpec) -> set[str]:
    runs = {
        name for piece in design.pieces if isinstance(piece, PlainColumns) for name in piece.columns
    }
    return runs.union(*(columns_of(offset.operand) for offset in design.offsets))


def _columns(design: DesignSpec, focus: Focus) -> set[str]:
    if focus.variable is None:
        return {focus.column}
    return set(columns_of(design.variables[focus.variable].operand))


def _with_levels_set(design: DesignSpec, focuses: list[Focus]) -> DesignSpec:
    """With these factors read from columns that hold their levels."""
    variables = list(design.variables)
    for focus in focuses:
        if focus.variable is not None:
            variables[focus.variable] = Variable(focus.column, [], focus.levels)
    return replace(design, variables=variables)


def _given(design: DesignSpec, at: Any, focuses: list[Focus]) -> dict[str, Any]:
    """The user's values for each column that is set."""
    if not isinstance(at, Mapping):
        return {} if at is None else {focuses[0].column: at}
    given = {focus_of(design, name).column: values for name, values in at.items()}
    if not given.keys() <= {focus.column for focus in focuses}:
        raise RidgeError(
            f"at can set only {listing(focus.name for focus in focuses)}. The other columns are "
            "averaged over; get_prediction() takes values for all."
        )
    return given


def _index(values: Any) -> pd.Index:
    return pd.Index(list(values), tupleize_cols=False)


def _crossed(grids: dict[Focus, pd.Index]) -> pd.Index:
    names, levels = [focus.name for focus in grids], list(grids.values())
    if len(levels) == 1:
        return levels[0].rename(names[0])
    require_memory(20 * len(levels[0]) * len(levels[1]), "These effects", "Give fewer with at=.")
    codes = np.indices(list(map(len, levels))).reshape(2, -1)  # in our order, which need not sort
    return pd.MultiIndex(levels, codes, names=names)


def _values(record: Record, focus: Focus, given: Any, few: bool) -> pd.Index:
    """Where to evaluate: at the user's values, or else at a grid or at a few typical values."""
    if given is None:
        return _index(_grid(record, focus.column, few) if focus.levels is None else focus.levels)
    values = _index(given if pd.api.types.is_list_like(given) else [given]).unique()
    if not len(values):
        raise RidgeError(f"at has no values for {focus.name!r}. Give some, or leave it out.")
    if focus.levels is not None:
        position = {level: at for at, level in enumerate(focus.levels)}
        if unknown := [value for value in values if value not in position]:
            raise RidgeError(
                f"{focus.name!r} has no level {brief(unknown[0])}. Its levels are "
                f"{listing(focus.levels, 20)}."
            )
        return _index(focus.levels[position[value]] for value in values)
    numeric = record.design.kinds.get(focus.column, "number") == "number"
    if values.hasnans or (
        numeric and not (values.dtype.kind in "iufb" and np.isfinite(values).all())
    ):
        raise RidgeError(f"at must hold finite values of {focus.name!r}, not {listing(values)}.")
    return values


def _grid(record: Record, column: str, few: bool) -> Any:
    design, rows = record.design, record.rows
    table = rows.sample.table if isinstance(rows, Training) and rows.sample.in_memory else None
    kind = design.kinds.get(column, "number")
    if table is not None and kind != "number":
        seen = table.labels[column]
        values = seen.values[np.unique(seen.codes[seen.codes >= 0])]
        if kind != "date":
            return values
        return pd.date_range(values.min(), values.max(), 3 if few else GRID)
    if table is not None and few:
        numbers = table.numeric(column, "by")
        distinct = np.unique(numbers[~np.isnan(numbers)])
        if len(distinct) <= _FEW:
            return distinct
        return np.unique(np.nanquantile(numbers, [0.1, 0.5, 0.9], method="nearest"))
    ranges = (
        extent.ranges(rows.sample, [column]) if isinstance(rows, Training) else record.data.ranges
    )
    ends = ranges.get(column) or _around_the_mean(record, column)
    if ends is None:
        raise RidgeError(
            f"These results do not know the values of {column!r}. Give them, as in "
            f"at={{{column!r}: [...]}}."
        )
    return np.unique(np.linspace(*ends, 2 if few else GRID))


def _around_the_mean(record: Record, column: str) -> tuple[float, float] | None:
    """Two standard deviations each way, for a column that is a term as it stands."""
    moments = record.data.moments
    for piece, _, first in record.design.positions:
        plain: list[Any] = piece.columns if isinstance(piece, PlainColumns) else []
        if isinstance(piece, Subterm) and piece.widths == [1] and piece.contrasts[0] is None:
            plain = [record.design.variables[piece.variables[0]].operand]
        if column in plain:
            at = first + plain.index(column)
            mean, reach = moments.x_mean[at], 2 * moments.x_variance[at] ** 0.5
            return mean - reach, mean + reach
    return None


def contrast(record: Record, expressions: Any, alpha: float) -> pd.DataFrame:
    design, fit = record.design, record.fit
    matrix, constants = parse_constraints(expressions, design.names)
    centre = matrix @ estimates.params(design, fit) - constants
    variance = record.covariance.variance(design.to_rows(matrix, fit.penalty.origin))
    # A constant column has the coefficient 0 by decree, and no error, as in `bse`.
    variance[matrix[:, design.others[fit.penalty.scale[1:] == 0]].any(axis=1)] = np.nan
    labels = [
        _spelt(row, constant, design.names) for row, constant in zip(matrix, constants, strict=True)
    ]
    listed = [expressions] if isinstance(expressions, str) else expressions
    if (
        isinstance(listed, list | tuple)
        and len(listed) == len(labels)
        and isinstance(listed[0], str)
    ):
        labels = [text.strip() for text in listed]
    frame = _frame(record, "estimate", centre, variance, pd.Index(labels), alpha)
    if fit.bounds is not None:
        ends = bounded.of_functions(record, matrix, np.sqrt(variance), alpha)
        frame[["lower", "upper"]] = ends - constants[:, None]
    return frame


def _spelt(row: Floats, constant: float, names: list[str]) -> str:
    """A linear function of the params as text."""
    parts = [
        (row[at], names[at] if abs(row[at]) == 1 else f"{abs(row[at]):g} * {names[at]}")
        for at in np.flatnonzero(row)
    ]
    parts += [(-constant, f"{abs(constant):g}")] * bool(constant)
    shown = " ".join(f"{'-' if sign < 0 else '+'} {text}" for sign, text in parts[:8])
    return (shown.removeprefix("+ ") or "0") + " ..." * (len(parts) > 8)
