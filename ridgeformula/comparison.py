"""How well several methods predict, on the same resampled rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.random import Generator, default_rng

from ridgeformula.core.arrays import squares
from ridgeformula.core.family import Family
from ridgeformula.core.problem import Problem
from ridgeformula.core.subset import Subset
from ridgeformula.design.spec import DesignSpec
from ridgeformula.errors import RidgeError, check_choice, check_count, check_share
from ridgeformula.inference.predictor import Predictor
from ridgeformula.model import RidgePrK
from ridgeformula.progress import showing, track
from ridgeformula.resampling.draws import draw_rows
from ridgeformula.resampling.splitters import check_dependence
from ridgeformula.selection.arguments import as_arguments, as_seed
from ridgeformula.selection.procedure import Procedure
from ridgeformula.solvers.reweighted import Reweighted
from ridgeformula.solvers.working import Linear

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ridgeformula.report.summary import Summary


_SCHEMES = {"e0": "e0 bootstrap", "holdout": "held-out splits"}
_SQUARED, _DEVIANCE = "Test MSE / var(y)", "Test deviance / null deviance"
_HELD_OUT = {"groups": "held-out groups", "time": "forward splits"}


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns.

    Attributes
    ----------
    losses : DataFrame
        Test MSE over var(y): draws by methods. NaN where a method was impossible. With a family,
        the mean test deviance over that of the intercept and the offset alone, fitted to all rows.
    ks, edfs : DataFrame
        The chosen k and its effective degrees of freedom, in the same shape.
    failures : dict
        For each method that was impossible in some draws, the first reason.
    lost_levels : int
        Draws whose training rows lacked a level, or left a column constant.
    singular : dict
        For each method that had no unique fit in some draws and took the shortest, how many.
    loss : str
        What `losses` holds, in words.
    """

    losses: pd.DataFrame
    ks: pd.DataFrame
    edfs: pd.DataFrame
    scheme: str
    failures: dict[str, str] = field(default_factory=dict)
    lost_levels: int = 0
    singular: dict[str, int] = field(default_factory=dict)
    loss: str = _SQUARED

    def summary_frame(self) -> pd.DataFrame:
        """For each method: median k and edf, median and mean loss with errors, wins and failures.

        The errors are those of the resampling, and shrink with more draws. Ties share a win.
        """
        losses, count = self.losses, self.losses.count()
        best = losses.le(losses.min(axis=1) * (1 + 1e-12), axis=0)
        # The order statistics one binomial standard deviation each side of the median.
        spread = [
            losses[m].quantile(0.5 + np.array([-0.5, 0.5]) / max(n, 1) ** 0.5).diff().iloc[-1] / 2
            for m, n in count.items()
        ]
        columns = {
            "k": self.ks.median(),
            "edf": self.edfs.median(),
            "median": losses.median(),
            "median_se": spread,
            "mean": losses.mean(),
            "mean_se": losses.sem(),
            "wins": best.div(best.sum(axis=1), axis=0).sum() / len(losses),
            "failed": len(losses) - count,
        }
        return pd.DataFrame(columns)

    def summary(self) -> Summary:
        """`summary_frame` as a table, with notes on the draws that went wrong."""
        from ridgeformula.report.summary import Summary, TextTable, number

        frame, digits = self.summary_frame(), (3, 3, 3, 2, 3, 2)
        rows = [
            [str(label), *map(number, row[:6], digits), f"{row[6]:.0%}", f"{row[7]:.0f}"]
            for label, row in zip(frame.index, frame.to_numpy(float), strict=True)
        ]
        header = ["", "k", "edf", "median", "std err", "mean", "std err", "wins", "failed"]
        table = TextTable(rows, header, [("", 1), ("Median", 2), (self.loss, 4), ("Draws", 2)])
        notes = ["The standard errors are those of the resampling, for this one data set."]
        if self.scheme == "e0":
            notes.append(
                "An e0 training set repeats rows, which the paper's methods take for signal, as "
                "all do in a tall table. scheme='holdout' is fair to them."
            )
        if self.lost_levels:
            notes.append(
                f"In {self.lost_levels} draws the training rows lacked a level or left a column "
                "constant. Their test rows were predicted without it."
            )
        notes += [
            f"{m} had no unique fit in {n} draws, and took the minimum-norm one."
            for m, n in self.singular.items()
        ]
        notes += [
            f"{m} failed in {frame.loc[m, 'failed']} draws: {why}"
            for m, why in self.failures.items()
        ]
        return Summary(
            f"Prediction Error: {(_SCHEMES | _HELD_OUT)[self.scheme]}, {len(self.losses)} draws",
            [table],
            notes,
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """A boxplot of the losses."""
        from ridgeformula.report.plots import boxes

        return boxes(ax, {str(m): self.losses[m].to_numpy() for m in self.losses}, self.loss)

    def __repr__(self) -> str:
        methods = ", ".join(map(str, self.losses))
        return f"<Comparison of {methods} on {len(self.losses)} draws; see summary()>"

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def compare(
    model: RidgePrK,
    methods: Iterable[Any] | Mapping[str, Any],
    *,
    scheme: Literal["holdout", "e0"] = "holdout",
    n_draws: int = 80,
    test_size: float = 1 / 3,
    rng: int | Generator | None = 0,
    progress: bool | None = None,
) -> Comparison:
    """Estimate each method's prediction error, with every method on the same draws.

    Each draw rescales the columns and chooses k from its training rows alone.

    Parameters
    ----------
    model : RidgePrK
    methods : list, or dict from labels
        Each is a method as `RidgePrK.fit` takes it, or a dict of its arguments, such as
        ``{"k": 5}`` or ``{"individual": True}``.
    scheme : {"holdout", "e0"}
        "holdout" splits the rows at random, or the model's groups. With time, each draw tests on
        one block of the last `test_size` of the times, and trains up to `horizon` before it.
        "e0", the paper's, trains on n rows drawn with replacement and tests on the rest; the
        repeated rows favour PrK over cross-validation.
    n_draws : int
    test_size : float
        The share of the rows, groups or times that "holdout" tests on.
    rng, progress
        As in `RidgePrK.fit`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> comparison = compare(model, ["ols", "gcv", "prk"])
    >>> comparison.losses.median().idxmin()
    'prk'
    """
    if not isinstance(model, RidgePrK):
        raise RidgeError(
            f"compare takes a RidgePrK, not {type(model).__name__}. Results have it as .model."
        )
    check_choice("scheme", scheme, _SCHEMES)
    check_count("n_draws", n_draws)
    check_share("test_size", test_size)
    whole, sample = model._single("compare"), model._sample
    kind = "time" if sample.n_times else "groups" if sample.n_groups else scheme
    if kind != scheme == "e0":
        raise RidgeError(
            f"'e0' draws single rows, which ignores the model's {kind}. Use 'holdout'."
        )
    procedures = {
        label: model._procedure(**given) for label, given in as_arguments(methods).items()
    }
    generator, everything = default_rng(as_seed(rng)), Subset.of(sample)
    if sample.n_times:
        n_draws = min(n_draws, max(round(sample.n_times * test_size), 1))
    outcomes = np.full((4, n_draws, len(procedures)), np.nan)
    failures: dict[str, str] = {}
    lost = 0
    with showing(progress):
        for draw in track(range(n_draws), "Draws"):
            rows = draw_rows(everything, scheme, test_size, (draw, n_draws), generator)
            train, test = map(everything.take, rows)
            problem, seed = Problem.of(train, whole.spec), int(generator.integers(2**63))
            lost += _lacks_something(problem, whole)
            for at, (label, procedure) in enumerate(procedures.items()):
                try:
                    outcomes[:, draw, at] = _score(procedure, problem, sample.design, test, seed)
                except RidgeError as error:
                    failures.setdefault(label, str(error))
    family = sample.design.family
    outcomes[0] /= _null_deviance(whole, family) if family else whole.y_variance
    index = pd.RangeIndex(n_draws, name="draw")
    losses, ks, edfs = (pd.DataFrame(values, index, list(procedures)) for values in outcomes[:3])
    singular = {
        m: int(n) for m, n in zip(procedures, np.nansum(outcomes[3], axis=0), strict=True) if n
    }
    return Comparison(
        losses, ks, edfs, kind, failures, lost, singular, _DEVIANCE if family else _SQUARED
    )


def _null_deviance(problem: Problem, family: Family) -> float:
    """For each row, of the fit with only the intercept and the offset."""
    return Reweighted(problem.without_predictors(), family).fit(np.inf).deviance / problem.nobs


def _lacks_something(problem: Problem, whole: Problem) -> bool:
    """Whether a column is constant in the training rows, or a factor has lost a level."""
    varying = [int(np.count_nonzero(each.moments.x_variance)) for each in (problem, whole)]
    # Losing a factor's reference level leaves no column constant, but it lowers the rank.
    possible = min(whole.spectrum.rank, problem.distinct.nobs)
    return varying[0] < varying[1] or (
        int(problem.spec.pool.max()) >= 0 and problem.spectrum.rank < possible
    )


def _score(
    procedure: Procedure, problem: Problem, design: DesignSpec, test: Subset, seed: int
) -> tuple[float, ...]:
    """The test MSE or mean deviance, k, edf, and whether the fit was singular."""
    if not problem.moments.y_variance[0]:
        if design.family and not problem.moments.y_mean[0]:
            raise RidgeError("The training rows had no events.")
        raise RidgeError("The response was constant in the training rows.")
    check_dependence(problem.source)
    with showing(False):
        fit = procedure.run(problem, seed).solve()
    if design.family:
        coefficients = np.append(fit.coefficients[0] + fit.baseline, fit.coefficients[1:])
        y, eta, weights = Linear(design.family, fit.penalty.origin, coefficients).of(test.batch())
        total = float(weights @ design.family.deviances(y, eta))
    else:
        total = float(squares(Predictor.of(design, fit).errors(test.batch())))
    return total / len(test.rows), fit.k, fit.edf, fit.factor.singular
