"""What a selector is given: the spectrum, and the rows behind it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ridgeformula.core.arrays import EPS, Floats, exact_products, squares
from ridgeformula.core.batch import Source
from ridgeformula.core.copies import Copies
from ridgeformula.core.decomposition import SAFE_CONDITION
from ridgeformula.core.moments import Moments
from ridgeformula.core.penalty import Penalty, PenaltySpec
from ridgeformula.core.rotation import RotatedRows, rotate
from ridgeformula.core.rows import Rows, collect, merge
from ridgeformula.core.spectrum import PrincipalAxes, Spectrum
from ridgeformula.core.subset import Subset

_SMALL = 5000  # cells, below which the SVD costs nothing and all its digits are kept
_WELL_CONDITIONED = 100.0  # a condition number that costs no more than the last two digits
_LEAST_STEPS = 100  # roundings that a number is taken to have gone through, at least
_IN_SPAN = 1e-18  # a column with less of its squared length outside the axes lies in their span
_POLISH = 1e-20  # of the RSS: the largest squared step that rounding can explain


@dataclass(frozen=True)
class Problem:
    """A ridge problem with k still open.

    A selector usually needs only these two attributes.

    Attributes
    ----------
    spectrum : Spectrum
        Gives `rss`, `edf` and `df_resid` for an array of k.
    nobs : int
        The number of rows.
    """

    source: Source
    spec: PenaltySpec
    rows: Rows
    moments: Moments
    penalty: Penalty
    copies: Copies | None = field(repr=False)  # None if they have been merged
    first: int = 0  # the position of its first response among the model's
    given: Spectrum | None = field(default=None, repr=False)  # found with other responses

    @classmethod
    def of(cls, source: Source, spec: PenaltySpec, rows: Rows | None = None) -> Problem:
        """The problem of a source, whose `rows` may have been collected already."""
        rows = source.fold(partial(collect, stepped=spec.stepped), merge) if rows is None else rows
        moments = Moments.of(rows, spec.precision)
        penalty = Penalty.learn(spec, rows, moments)
        return cls(source, spec, rows, moments, penalty, Copies(source, rows, moments))

    def under(self, penalty: Penalty) -> Problem:
        """The same rows under another penalty."""
        return replace(self, penalty=penalty, given=None)

    def with_ratios_of(self, learnt: Penalty) -> Problem:
        """Under the ratios and blocks that were learnt on another problem of the same columns."""
        return self.under(replace(self.penalty, ratio=learnt.ratio, blocks=learnt.blocks))

    def without_predictors(self) -> Problem:
        """The null model: the intercept alone, if there is one."""
        ratio = self.penalty.ratio.copy()
        ratio[1:] = np.inf
        return self.under(replace(self.penalty, ratio=ratio))

    def only(self, responses: slice) -> Problem:
        """The problem of some responses among several."""
        rows, moments = self.rows.only(responses), self.moments.only(responses)
        spectrum, *others = spectra = self.spectra[responses]
        if others:
            names = "baseline", "base_y", "c", "ols_rss"
            stacked: dict[str, Any] = {
                name: np.array([getattr(one, name) for one in spectra]) for name in names
            }
            spectrum = replace(spectrum, **stacked)
        source, first = self.source.only(responses), self.first + (responses.start or 0)
        return replace(self, source=source, rows=rows, moments=moments, first=first, given=spectrum)

    @property
    def distinct(self) -> Problem:
        """With each group of copies as one row; the problem itself if it has none."""
        return self._merged or self

    @cached_property
    def _merged(self) -> Problem | None:
        stands_for = self.copies.of_response(self.first) if self.copies else None
        if stands_for is None:
            return None
        return replace(Problem.of(Subset.merged(self.source, stands_for), self.spec), copies=None)

    @property
    def inflation(self) -> float:
        """How many copies a row stands for, on average."""
        stands_for = self.source.stands_for if isinstance(self.source, Subset) else None
        return 1.0 if stands_for is None else len(stands_for) / self.nobs

    @property
    def nobs(self) -> int:
        return self.rows.nobs

    @property
    def y_variance(self) -> Any:
        """``sum(w (y - mean)^2) / (n - 1)``, each response's yardstick for a relative MSEP."""
        return self.moments.y_variance.squeeze()[()] * self.moments.weight / max(self.nobs - 1, 1)

    @property
    def y(self) -> Floats:
        """The responses (rows, responses), less the baseline, on the rows of the axes."""
        return self.rows.responses(self.penalty.intercept)

    @cached_property
    def rotated(self) -> RotatedRows:
        return rotate(self.source, self.rows, self.penalty, self.spectrum)

    def _rounding(self, mean: Floats, variance: Floats, origin: Floats) -> Floats:
        """The length of the rounding errors that computing adds to each column."""
        size = np.sqrt(variance if self.penalty.intercept else variance + mean**2)
        steps = max(_LEAST_STEPS, min(self.rows.x.shape))
        return EPS * self.moments.weight**0.5 * (steps * (size + np.abs(mean - origin)) + abs(mean))

    @cached_property
    def noise(self) -> tuple[Floats, Floats]:
        """The rounding error in the unpenalised and in the penalised columns, once scaled."""
        moments, penalty = self.moments, self.penalty
        noise = self._rounding(moments.x_mean, moments.x_variance, penalty.origin)
        if penalty.recoding is not None:
            noise = noise @ abs(penalty.recoding)
        at = penalty.unpenalized
        return noise[at] / penalty.scale[at], noise[penalty.penalized] / penalty.units

    @property
    def spectrum(self) -> Spectrum:
        return self.given or self.spectra[0]

    @cached_property
    def spectra(self) -> list[Spectrum]:
        """One for each response, all on the same axes."""
        rows, moments = self.rows, self.moments
        unpenalized, penalized = self.penalty.apply(rows.x)
        condition = SAFE_CONDITION if penalized.size > _SMALL else _WELL_CONDITIONED
        axes = PrincipalAxes.of(unpenalized, penalized, self.noise, condition, rows.max_rank)
        base_y: Any = 0.0
        c: Any = 0.0
        left = self.y
        for _ in range(2):  # the second round wins back what the first one rounded away
            more_base, more = axes.coordinates(left)
            base_y, c = base_y + more_base, c + more
            left = left - axes.unpenalized.u() @ more_base - axes.penalized.expand(more)
        rank, origin = len(more_base) + len(more), rows.origin[rows.width :]
        rss: Floats = np.zeros(len(origin))
        if rank < rows.nobs:
            slopes = axes.penalized.combine(c / axes.penalized.d[:, None])
            rounding = self._rounding(moments.y_mean, moments.y_variance, origin) ** 2
            # The columns' errors are bounds. Independent roundings add up in squares.
            rounding += squares(self.noise[1][:, None] * slopes, axis=-2) / _LEAST_STEPS
            rss = squares(left, axis=-2)
            rss[rss <= rounding] = 0.0
        baselines, c = origin * self.penalty.intercept, c.T.copy()
        least_k = self.spec.least_k * moments.weight / rows.nobs
        spectra = [
            Spectrum(
                axes, baselines.item(at), base_y[:, at], c[at], rss.item(at), rows.nobs, least_k
            )
            for at in range(len(origin))
        ]
        d = axes.penalized.d
        if len(d) > 1 and d[0] > _WELL_CONDITIONED * d[-1] and rows.x.size <= _SMALL:
            return list(map(self._polished, spectra, self.y.T))
        return spectra

    @cached_property
    def spans_constant(self) -> bool:
        """Whether there is an intercept, or the columns add up to one, as a spline's may."""
        if self.penalty.intercept or self.spectrum.rank == self.nobs:
            return self.penalty.intercept
        axes, ones = self.spectrum.axes, self.rows.x[:, :1]
        left = axes.centred(ones) - axes.penalized.expand(axes.coordinates(ones)[1])
        return bool(squares(left[:, 0]) < _IN_SPAN * self.moments.weight)

    def _polished(self, spectrum: Spectrum, y: Floats) -> Spectrum:
        """One more step towards OLS, on the rows as they were before scaling rounded them.

        With large residuals, rounding costs the square of the condition number.
        """
        coefficients = self.penalty.undo(*spectrum.coefficients(np.zeros(1)))[:, 0]
        products = exact_products(y - self.rows.x @ coefficients, self.rows.x)
        on_base, rest = spectrum.axes.locate(*self.penalty.apply(products[None]))
        step = rest[0] @ spectrum.axes.v / spectrum.d
        if squares(step) >= _POLISH * spectrum.ols_rss:
            return spectrum  # more than rounding can explain: the step itself is inaccurate
        return replace(spectrum, base_y=spectrum.base_y + on_base[0], c=spectrum.c + step)
