"""One penalty for each predictor, the generalisation in section 2.2 of the paper.

Ridge gives every coefficient the same prior variance. Here a column's prior variance follows the
evidence that it matters, in one step from the common fit: iterating would fit the noise.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator, default_rng

from ridgeformula.core.arrays import Floats, Ints, inverse, squares
from ridgeformula.core.problem import Problem
from ridgeformula.core.spectrum import Axes
from ridgeformula.core.splits import Splits
from ridgeformula.selection.base import Bootstrap, Selection, Selector, require_rows
from ridgeformula.selection.bootstrap import Pilot, Plan, msep_curve
from ridgeformula.selection.prk import PrK


@dataclass(frozen=True)
class Individual:
    """A problem, and the common k from which its individual penalties are learnt."""

    common: Problem
    common_k: float

    @cached_property
    def ratios(self) -> Floats:
        """Each penalised column's penalty over k."""
        common, axes = self.common, self.common.spectrum.axes
        require_rows(common, "Learning individual penalties")
        assert axes.penalized.matrix is not None
        y = _centred(axes, common.scaling.response(common.rows.matrix)[:, None])[:, 0]
        slopes = common.spectrum.slopes(np.array([self.common_k]))[:, 0]
        return 1 / self._prior_variances(
            axes.penalized.matrix, y, slopes, common.nobs, len(common.rows.counts)
        )

    @cached_property
    def problem(self) -> Problem:
        return self.common.reweighted(self.ratios)

    def select(self, selector: Selector, first: Selection, seed: int) -> Selection:
        """k for the new penalties.

        PrK chooses again, on the same splits and with the same pilot: one fitted under the new
        penalties would take their luck for signal. The other methods would too, so their k stays.
        """
        if not isinstance(selector, PrK):
            return replace(first, mse=None)
        again = selector.select(self.problem, default_rng(seed), self._pilots(selector)[1])
        return replace(again, bootstrap=None)

    def assess(self, prk: PrK, k: float, seed: int) -> Bootstrap:
        """The bootstrap, with an MSEP for which each split learns its own penalties."""
        pilot, moved = self._pilots(prk)
        fixed = prk.assess(self.problem, k, default_rng(seed), moved)
        curve = msep_curve(
            fixed.curve.ks, self._relearnt(prk, pilot, fixed.curve.ks, default_rng(seed))
        )
        return replace(fixed, curve=curve, msep=curve.at(k))

    def _pilots(self, prk: PrK) -> tuple[Pilot, Pilot]:
        pilot = Pilot.of(self.common, prk.pilot)
        return pilot, pilot.moved(self.common.spectrum, self.problem.spectrum)

    def _relearnt(self, prk: PrK, pilot: Pilot, ks: Floats, rng: Generator) -> Floats:
        """Relative MSEP (splits, ks), from one response for each split."""
        common, spectrum = self.common, self.common.spectrum
        plan = Plan.of(common, prk.n_splits, prk.test_size, rng)
        m, to_columns = spectrum.n_free, spectrum.d[:, None] * spectrum.v.T
        losses = []
        for draw in plan.draws(pilot, 1, rng):
            splits, axes = draw.splits, draw.splits.axes
            y = plan.rows.response(splits.train, pilot.signal) + draw.train_errors
            truth = plan.rows.response(splits.test, pilot.signal)
            d = axes.penalized.d[..., None]
            gains = d * inverse(d**2 + self.common_k)
            slopes = spectrum.v @ axes.penalized.combine(gains * axes.coordinates(y)[1])
            centred, counts = _centred(axes, y), plan.rows.counts[draw.test].sum(axis=1)
            assert axes.penalized.matrix is not None
            for at in np.flatnonzero(splits.n_test):
                columns = axes.penalized.matrix[at] @ spectrum.v.T
                nobs = common.nobs - int(counts[at])
                sd = np.sqrt(
                    self._prior_variances(
                        columns,
                        centred[at, :, 0],
                        slopes[at, :, 0],
                        nobs,
                        nobs if plan.rows.real else 1,
                    )
                )
                train, test = splits.train[at, None], splits.test[at, None]
                scaled = train[..., m:-1] @ to_columns * sd, test[..., m:-1] @ to_columns * sd
                own = Splits.with_columns(
                    train, test, m, scaled, common.noise[1] * sd, counts[at, None]
                )
                loss = own.loss(y[at, None], truth[at, None])(ks)[0, 0]
                losses.append(loss / own.n_test[0] + pilot.variance)
        return np.array(losses) / common.y_variance

    def _prior_variances(
        self, z: Floats, y: Floats, slopes: Floats, nobs: int, n_groups: int
    ) -> Floats:
        """Relative prior variances, from centred columns z, centred y and the common fit."""
        if not len(slopes):
            return np.ones(0)
        cells = self._pooled(z**2)
        lengths = cells.sum(axis=0)
        lengths[lengths < 100 * self.common.noise[1] ** 2] = 0.0
        # The squared correlation with y is stable under collinearity; the squared standardised
        # coefficient speaks for a column that matters only beside others; 1 / n is their noise.
        evidence = self._pooled((y @ z) ** 2) * inverse(lengths) + self._pooled(slopes**2) * lengths
        variances = evidence / (squares(y) or 1.0) + 1 / (nobs - self.common.spectrum.n_free + 1)
        variances /= variances.mean()
        if n_groups == 1:
            return variances
        # A column whose length comes from one row would be extrapolated from that row.
        by_group = cells.reshape(n_groups, -1, len(slopes)).sum(axis=1)
        share = squares(by_group, axis=-2) * inverse(lengths**2)
        return variances * np.maximum((1 - share) / (1 - 1 / n_groups), 1 / nobs)

    def _pooled(self, values: Floats) -> Floats:
        """Values (..., penalised columns) with each factor's replaced by their mean, in place."""
        for columns in self._factors:
            values[..., columns] = values[..., columns].mean(axis=-1, keepdims=True)
        return values

    @cached_property
    def _factors(self) -> list[Ints]:
        at = self.common.scaling.penalized
        blocks = [block.columns for block in self.common.layout.factors]
        found = [np.flatnonzero((block.start <= at) & (at < block.stop)) for block in blocks]
        return [columns for columns in found if len(columns)]


def _centred(axes: Axes, responses: Floats) -> Floats:
    return responses - axes.free.u() @ axes.free.project(responses)
