"""The errors of new observations: their variance, and the ends of their intervals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgeformula.core.arrays import Floats, inverse
from ridgeformula.core.family import Family
from ridgeformula.errors import RidgeError, check_choice, check_share
from ridgeformula.inference.distributions import matching
from ridgeformula.inference.spread import Spread
from ridgeformula.record import Record
from ridgeformula.results.estimates import interval, mean_weight, rmsep
from ridgeformula.training import SavedTraining


@dataclass(frozen=True)
class NewErrors:
    variance: Floats
    df: float
    spread: Spread | None = None  # None for normal errors
    share: Floats | float = 1.0  # of the variance, with the shape of `spread`; the rest is normal

    def ends(self, alpha: float) -> Floats:
        """The quantiles ``alpha / 2`` and ``1 - alpha / 2`` of each row's error: (rows, 2)."""
        scores = interval(np.zeros(1), np.ones(1), self.df, alpha)
        if self.spread is not None:
            scores = scores + np.outer(self.share, self.spread.quantile(scores[0]) - scores[0])
        return scores * np.sqrt(self.variance)[:, None]


@dataclass(frozen=True)
class NewResponses:
    """Of a family. The variance is the family's, with its dispersion, plus that of the mean."""

    family: Family
    mean: Floats
    variance: Floats
    df: float
    why_not: str  # why there are no intervals, if there are none

    @classmethod
    def of(cls, record: Record, mean: Floats, se_mean: Floats, precisions: Floats) -> NewResponses:
        family = record.design.family
        assert family is not None
        dispersion = 1.0 if family.is_binomial else record.scale
        variance = dispersion * family.model.variance(mean) / precisions + se_mean**2
        why_not = _why_no_interval(record, family, precisions)
        return cls(family, mean, variance * (np.nan if why_not else 1), _df(record), why_not)

    def interval(self, alpha: float) -> Floats:
        """(rows, 2). The tails are those of a t quantile, since the dispersion is estimated."""
        from scipy.special import ndtr, stdtrit

        check_share("alpha", alpha)
        if self.why_not:
            raise RidgeError(
                f"There is no interval for a new observation. {self.why_not} conf_int() gives "
                "the interval for its mean."
            )
        tail, each = (
            ndtr(stdtrit(self.df, alpha / 2)),
            matching(self.family, self.mean, self.variance),
        )
        return np.column_stack([each.ppf(tail), each.isf(tail)])


def _why_no_interval(record: Record, family: Family, precisions: Floats) -> str:
    if family.is_binomial:
        return "A trial is an event or not, and its probability says all that is known of it."
    if family.name not in ("Poisson", "Gamma"):
        return f"The Poisson and gamma families have one, and the {family.name} family does not."
    if family.name == "Poisson":
        assert record.goodness is not None
        if record.data.weighted or (precisions != 1).any() or not record.goodness.whole:
            return "It needs whole counts with no weights: give an exposure as an offset."
    return ""


def follows_errors(record: Record, errors: object) -> bool:
    """Whether `errors` asks for the observed errors, in so many words or by default."""
    check_choice("errors", errors, (None, "observed", "normal"))
    if record.design.family is not None:
        if errors is not None:
            raise RidgeError("errors= is for least squares. A family has its own: leave it out.")
        return False
    known = not isinstance(record.rows, SavedTraining) or record.rows.spread is not None
    if errors == "observed" and not known:
        raise RidgeError(
            "errors='observed' needs the spread of the errors, which files of formats 1 and 2 do "
            "not hold. Use errors='normal', or fit and save again."
        )
    return errors == "observed" or (errors is None and known and record.fit.k > 0)


def tested_df(record: Record) -> float | None:
    """The df of the MSEP, if it holds what the covariance lacks: dependence or learnt ratios."""
    tested = None if isinstance(record.assessment, str) else record.assessment.df
    return tested if tested is not None and record.why_unassessed is None else None


def _df(record: Record) -> float:
    """A jackknife's few units say little of the mean, but every row shows the size of an error."""
    own = (
        record.covariance.df if record.covariance.factor.meat is None else record.fit.df_dispersion
    )
    return min(own, tested_df(record) or np.inf)


def normal(record: Record, of_mean: Floats, precisions: Floats) -> NewErrors:
    return NewErrors(
        np.maximum(of_mean + record.scale / precisions, _floor(record) / precisions), _df(record)
    )


def observed(record: Record, of_mean: Floats, precisions: Floats, predictions: Floats) -> NewErrors:
    """`predictions` are less the fit's baseline and any offset.

    The left-out errors hold the noise and a usual error of the mean, so that much of the variance
    gets their size and shape. What a far row has beyond it is normal, and is added in full.
    """
    spread = record.rows.spread
    assert spread is not None
    far = np.maximum(of_mean - spread.usual * record.scale / mean_weight(record), 0)
    usual = _level(record, spread) * (of_mean - far + record.scale / precisions)
    squared_size = spread.size(predictions) ** 2
    variance = np.maximum(squared_size * usual + far, squared_size * _floor(record) / precisions)
    variance = np.maximum(variance, of_mean)
    return NewErrors(variance, _df(record), spread, 1 - far * inverse(variance))


def _msep(record: Record) -> float:
    """For a row with the weight 1."""
    return rmsep(record) ** 2 * mean_weight(record)


def _floor(record: Record) -> float:
    return 0.0 if tested_df(record) is None else _msep(record)


def _level(record: Record, spread: Spread) -> float:
    """The share of the covariance's variance that the errors of prediction bear out.

    With a weak signal and p > n, the error variance holds the signal that the fit has missed, and
    the variance of the mean holds it again. Left-out errors count it once. They flatter a k that
    was chosen on them, so they are scaled up to the MSEP.
    """
    flattery = 1.0
    if spread.mse and record.why_unassessed is None:
        flattery = max(_msep(record) / spread.mse, 1.0)
    return min(spread.level * flattery, 1.0)
