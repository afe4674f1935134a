"""Covariances of the OLS estimates that allow for unequal variances and dependent rows.

On the orthonormal axes Q of the design, OLS's coordinates are ``Q'y``, so the bread of a sandwich
is the identity. Each class estimates the meat, the covariance of ``Q'y``, from the residuals e.
"""

from __future__ import annotations

from dataclasses import dataclass
from operator import attrgetter
from typing import ClassVar, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, chunks, squares, unit_rows
from ridgeformula.core.batch import Source
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.family import Family
from ridgeformula.core.leverage import Leverage
from ridgeformula.core.problem import Problem
from ridgeformula.core.rotation import RotatedRows
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.errors import RidgeError, check_choice, check_count
from ridgeformula.inference.covariance import Classical, Covariance
from ridgeformula.inference.jackknife import Units, jackknife, root
from ridgeformula.solvers.least_squares import LeastSquares
from ridgeformula.solvers.reweighted import Reweighted

CovType: TypeAlias = Literal["nonrobust", "HC3", "cluster", "jackknife", "HAC"]

_RESTS_ON = 1e-9  # an estimate with a larger share of its variance in a lost direction has no error


@dataclass(frozen=True)
class Sandwich(Covariance):
    meat: Floats  # a root (axes, any) of the meat; it has no columns if OLS has no residuals
    lost: Floats | None  # (axes, any): directions that one `unit` alone determines
    lags: int
    unit: str  # what is taken to be independent
    phrase: ClassVar[str]  # for the summary

    @classmethod
    def of(cls, rotated: RotatedRows, ols: Estimate, lags: int) -> Self:
        unit, df = cls._units(rotated.source)
        factor, df = ols.factor, float(min(df, ols.df_resid))
        if not df:
            return cls(factor, ols.dispersion, df, np.zeros((factor.rank, 0)), None, lags, unit)
        meat, lost = cls._meat(rotated, lags)
        directions = root(lost) if lost.any() else None
        return cls(factor, ols.dispersion, df, root(meat), directions, lags, unit)

    @staticmethod
    def _units(source: Source) -> tuple[str, float]:
        """Their name, and the degrees of freedom that they give."""
        units = Units.of(source)
        assert units is not None
        return units.name, units.number - 1

    @staticmethod
    def _meat(rotated: RotatedRows, lags: int) -> Floats:
        """The meat, and the cross-products of the lost directions: (2, axes, axes)."""
        raise NotImplementedError

    def loadings(self, rows: Floats) -> Floats:
        loadings = self.factor.loadings(rows)
        if self.lost is not None:
            loadings[squares(loadings @ self.lost) > _RESTS_ON * squares(loadings)] = np.nan
        return loadings @ self.meat

    def variance(self, rows: Floats) -> Floats:
        return squares(self.loadings(rows))

    def column_variances(self, columns: Ints) -> Floats:
        variances = super().column_variances(columns)  # NaN for what OLS cannot estimate
        known, width = np.flatnonzero(~np.isnan(variances)), len(self.factor.penalty.scale)
        for part in chunks(len(known), width, least=256):
            variances[known[part]] = self.variance(unit_rows(columns[known[part]], width))
        return variances


class HC3(Sandwich):
    """The sum of the squared shifts ``q_i e_i / (1 - H_ii)`` that leaving out each row causes."""

    name = "HC3"
    phrase = "with errors that allow for unequal variances (HC3)"

    @staticmethod
    def _units(source: Source) -> tuple[str, float]:
        return "row", np.inf

    @staticmethod
    def _meat(rotated: RotatedRows, lags: int) -> Floats:
        spectrum = rotated.spectrum

        def products(rows: Floats) -> Floats:
            leverage, complement = Leverage.of(rows, spectrum), np.zeros(len(rows))
            complement[leverage.predictable] = leverage.ols_complement
            axes, alone = rows[:, :-1], complement == 0
            shifts = axes * (rows[:, -1] / np.where(alone, np.inf, complement))[:, None]
            return np.array([shifts.T @ shifts, axes[alone].T @ axes[alone]])

        return rotated.total(products)


class Cluster(Sandwich):
    """The sum of the squared scores ``Q_g' e_g`` of the groups, times Stata's factor."""

    name = "cluster"
    phrase = "with errors clustered by group, on {df:g} df"

    @staticmethod
    def _meat(rotated: RotatedRows, lags: int) -> Floats:
        count, spectrum = rotated.source.n_groups, rotated.spectrum
        scores = rotated.scores(attrgetter("groups"), count, spectrum.residual(0.0))[:, :-1]
        meat = scores.T @ scores * _stata_factor(count, spectrum)
        return np.array([meat, 0 * meat])


class Jackknife(Sandwich):
    """The spread of the OLS fits without each group or block of time, about the fit to all."""

    name = "jackknife"
    phrase = "with errors from the jackknife by {unit}, on {df:g} df"

    @staticmethod
    def _meat(rotated: RotatedRows, lags: int) -> Floats:
        units = Units.of(rotated.source)
        assert units is not None
        return jackknife(rotated, units, 0.0)


class HAC(Sandwich):
    """Newey and West's, on the sum of the scores at each time. Where rows share a time that is
    Driscoll and Kraay's, with the factor of statsmodels' "hac-groupsum"."""

    name = "HAC"
    phrase = "with errors that allow for serial correlation (HAC, {lags} lags)"

    @staticmethod
    def _units(source: Source) -> tuple[str, float]:
        return "time", source.n_times - 1 if source.n_times else np.inf

    @staticmethod
    def _meat(rotated: RotatedRows, lags: int) -> Floats:
        count, spectrum = rotated.source.n_times, rotated.spectrum
        if count:
            scores = rotated.scores(attrgetter("time"), count, spectrum.residual(0.0))[:, :-1]
        else:
            scores = np.vstack([rows[:, :-1] * rows[:, -1:] for rows in rotated.pieces()])
        # Bartlett's weights count the windows of lags + 1 times that hold both of two times.
        padding = np.zeros((lags + 1, scores.shape[1]))
        totals = np.vstack([padding, scores, padding[1:]]).cumsum(axis=0)
        windows = totals[lags + 1 :] - totals[: -lags - 1]
        meat = windows.T @ windows / (lags + 1)
        if count in (0, spectrum.nobs):
            return np.array([meat, HC3._meat(rotated, lags)[1]])
        lost = jackknife(rotated, Units("time", attrgetter("time"), count), 0.0)[1]
        return np.array([meat * _stata_factor(count, spectrum), lost])


SANDWICHES: dict[str, type[Sandwich]] = {kind.name: kind for kind in (HC3, Cluster, Jackknife, HAC)}


def _stata_factor(count: int, spectrum: Spectrum) -> float:
    return count / (count - 1) * (spectrum.nobs - 1) / spectrum.ols_df


class OLSFit(NamedTuple):
    """The fit at k = 0, with the covariance that the tests use."""

    fit: Estimate
    covariance: Covariance
    why_not: str = ""  # for a family that has no such fit; then the covariance has no df

    @classmethod
    def absent(cls, problem: Problem, why_not: str) -> OLSFit:
        fit = LeastSquares(problem.penalty, problem.spectrum).at(0.0)
        return cls(fit, Classical(fit.factor, 0.0, 0.0), why_not)


class CovarianceChoice(NamedTuple):
    cov_type: str
    lags: int

    @classmethod
    def of(
        cls, problem: Problem, cov_type: object, maxlags: object, family: Family | None = None
    ) -> CovarianceChoice:
        """The one that the user asked for, or that suits the model."""
        source = problem.source
        if cov_type is None and maxlags is not None and source.n_times and not source.n_groups:
            cov_type = "HAC"  # no other has lags
        if cov_type is None:
            # One dispersion does not cover counts whose variance grows faster than their mean.
            by_row = "nonrobust" if family is None or family.is_binomial else "HC3"
            cov_type = "jackknife" if Units.of(source) else by_row
        check_choice("cov_type", cov_type, get_args(CovType))
        if cov_type == "cluster" and not source.n_groups:
            raise RidgeError("cov_type='cluster' needs groups. Build the model with groups=.")
        if cov_type == "jackknife" and not Units.of(source):
            raise RidgeError("cov_type='jackknife' needs groups or time. Build the model with one.")
        if cov_type != "HAC":
            if maxlags is not None:
                raise RidgeError(f"maxlags is for cov_type='HAC', not {cov_type!r}. Leave it out.")
            return cls(str(cov_type), 0)
        times = source.n_times or problem.nobs
        if maxlags is None:  # Newey and West's rule; forecasts that overlap share their errors too
            maxlags = min(max(int(4 * (times / 100) ** (2 / 9)), source.horizon), times - 1)
        check_count("maxlags", maxlags, least=0, most=times - 1)
        return cls("HAC", int(maxlags))  # type: ignore[call-overload]

    def fit(self, problem: Problem) -> OLSFit:
        return self._tested(problem, LeastSquares(problem.penalty, problem.spectrum).at(0.0))

    def fit_family(self, solver: Reweighted) -> OLSFit:
        """The fit of highest likelihood, with the covariance of its working problem."""
        problem = solver.problem
        why_not = f"The unpenalised fit passes through all {problem.nobs:,} distinct rows."
        if problem.spectrum.ols_df or (
            solver.known_dispersion and problem.nobs >= problem.rows.width
        ):
            try:
                working = solver.exact(0.0)
                return self._tested(working.problem, solver.estimate(working, 0.0))
            except RidgeError as error:
                why_not = str(error)
        return OLSFit.absent(problem, why_not)

    def _tested(self, problem: Problem, ols: Estimate) -> OLSFit:
        if self.cov_type == Classical.name:
            df = np.inf if ols.df_dispersion == np.inf else ols.df_resid  # a known dispersion
            return OLSFit(ols, Classical(ols.factor, ols.dispersion, df))
        return OLSFit(ols, SANDWICHES[self.cov_type].of(problem.rotated, ols, self.lags))
