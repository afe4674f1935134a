"""Averaging over k, under a likelihood and a prior that is flat in edf.

On a grid that is even in log k, that prior is how fast edf falls. With the shrinkages
``s = k / (d^2 + k)`` of the axes, ``-d edf / d log k = sum(s (1 - s))``.
"""

from __future__ import annotations

import numpy as np

from ridgeformula.core.arrays import Floats

# Each axis tells as much about log k as one observation does about a log variance, which gives an
# sd of at least sqrt(2 / axes). A sum over a grid gives the mean of a normal curve to three digits
# if its step is under about 1.5 sd.
_STEP_TIMES_ROOT_AXES = 2.0
_LONGEST_STEP = 0.5  # s itself bends over about this much of log k


def log_step(n_axes: int) -> float:
    """Of a grid of log k that is fine enough to average over."""
    return float(min(_STEP_TIMES_ROOT_AXES / n_axes**0.5, _LONGEST_STEP))


def edf_slope(shrinkage: Floats) -> Floats:
    """The prior, from the shrinkage (ks, axes)."""
    return (shrinkage * (1 - shrinkage)).sum(axis=-1)


def posterior(prior: Floats, deviance: Floats) -> Floats:
    """The weights (..., ks), which add up to 1, for minus twice a log likelihood."""
    weights = prior * np.exp((deviance.min(axis=-1, keepdims=True) - deviance) / 2)
    return weights / weights.sum(axis=-1, keepdims=True)
