"""Who trains and who tests, and which rows share an error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import Ints
from ridgeformula.core.batch import MAX_FOLDS, Batch, Source
from ridgeformula.core.problem import Problem
from ridgeformula.core.rotation import Labelling, deal, fixed_labels
from ridgeformula.errors import RidgeError

LEAST_GROUPS, LEAST_TIMES = 3, 6
_FOLDS = 10  # the usual number, as in glmnet
# Up to the first number of groups, the bootstrap decomposes the rows without each. From the second
# it has a closed form. In between the two are blended, so that no group changes the rule.
FEW_GROUPS, MANY_GROUPS = 20, 30
# Random splits of many rows are made of parts: enough that the splits differ, and that the test
# share is met to half a percent.
_LEAST_PARTS, _MOST_PARTS, _SHARE_TOLERANCE = 12, 100, 0.005
_MOST_UNITS = 120  # more independent signs than this tell nothing new, so units are merged


@dataclass(frozen=True)
class Splitter:
    """Splits of the rows into training and test rows.

    Rows make up units, and units make up parts. A split trains on some parts and tests on others.
    """

    description: str
    unit: Labelling | None  # each row's unit; None if each row is a unit and a part of its own
    part: Ints  # each unit's part
    pairs: Sequence[tuple[Ints, Ints]] | None = None  # None tests each part against all others
    shared_errors: bool = False  # whether the rows of a unit are dependent
    df: float = np.inf  # about how many independent test errors there are, if that is few
    guarded: bool = True  # False for the paper's random splits, which follow its algorithm alone
    leaves_one_group_out: bool = False

    @cached_property
    def n_parts(self) -> int:
        return int(self.part.max()) + 1

    @property
    def n_splits(self) -> int:
        return self.n_parts if self.pairs is None else len(self.pairs)

    @property
    def leaves_one_row_out(self) -> bool:
        return self.unit is None and self.pairs is None

    def pair(self, split: int) -> tuple[Ints, Ints]:
        """The parts that a split trains on, and those that it tests on."""
        if self.pairs is None:
            return np.delete(np.arange(self.n_parts), split), np.array([split])
        return self.pairs[split]

    def parts(self, batch: Batch) -> Ints:
        """Each row's part."""
        assert self.unit is not None
        return self.part[self.unit(batch)]


LEAVE_ONE_OUT = Splitter("leave-one-out", None, np.zeros(1, int))


def check_dependence(source: Source) -> None:
    """Refuse groups or times that are too few to split."""
    if 0 < source.n_groups < LEAST_GROUPS:
        raise RidgeError(
            f"groups has {source.n_groups} label{'s' * (source.n_groups > 1)}, and predicting new "
            f"groups takes at least {LEAST_GROUPS}. Leave out groups=, and make it a term."
        )
    if 0 < source.n_times < LEAST_TIMES:
        raise RidgeError(
            f"time has {source.n_times} distinct values, and forward splits take at least "
            f"{LEAST_TIMES}. For a short panel, give groups= alone."
        )
    if source.n_times and source.horizon >= source.n_times // 2:
        raise RidgeError(
            f"horizon={source.horizon} leaves nothing to train on: tests start halfway through the "
            f"{source.n_times:,} distinct times. Use a horizon below {source.n_times // 2:,}."
        )


def splitter_of(source: Source) -> Splitter:
    """The model's own splits."""
    if source.n_times:
        return forward(source, _FOLDS)
    if source.n_groups:
        return each_group(source)
    return LEAVE_ONE_OUT


def each_group(source: Source) -> Splitter:
    """Each group left out in turn."""
    count = source.n_groups
    description, unit = f"each of {count:,} groups left out", attrgetter("groups")
    return Splitter(
        description, unit, np.arange(count), None, True, count - 1, leaves_one_group_out=True
    )


def by_group(source: Source, n_folds: int, rng: Generator) -> Splitter:
    """Folds of whole groups, or each group alone if there are no more groups than folds."""
    count = source.n_groups
    if n_folds >= count:
        return each_group(source)
    n_units = min(count, n_folds * max(_MOST_UNITS // n_folds, 1))
    unit, part = rng.permutation(count) % n_units, np.arange(n_units) % n_folds
    description = f"{count:,} groups in {n_folds:,} folds"
    return Splitter(description, partial(_look_up, unit, "groups"), part, None, True, count - 1)


def in_few_folds(problem: Problem, splitter: Splitter, count: int = FEW_GROUPS) -> Splitter:
    """For work that needs a decomposition of each split. Many groups are dealt into folds in the
    order of their sums of squares, which no seed, name or order of the rows changes."""
    if not splitter.leaves_one_group_out or splitter.n_parts <= count:
        return splitter
    y = problem.spectrum.residual(np.inf)
    sizes = problem.rotated.scores(splitter.parts, splitter.n_parts, y) @ y
    return replace(
        splitter,
        part=sizes.argsort().argsort() % count,
        description=f"{splitter.n_parts:,} groups in {count} folds",
        leaves_one_group_out=False,
    )


def forward(source: Source, n_blocks: int) -> Splitter:
    """Blocks of the later half of the times, each predicted from `horizon` times before it."""
    count, horizon = source.n_times, source.horizon
    later = count - count // 2
    ends = count // 2 + np.arange(min(n_blocks, later) + 1) * later // min(n_blocks, later)
    cuts = np.unique(np.concatenate([[0], ends, ends[:-1] - horizon + 1]))  # between the parts
    # Errors are taken to be shared over a stretch that grows slowly with the series.
    # It is not rounded, or one more time would recut all parts at once.
    stretch, lengths = max(count ** (1 / 3), count / _MOST_UNITS), np.diff(cuts)
    n_units = np.minimum(np.round(lengths / stretch).astype(int), lengths // horizon).clip(1)
    starts = np.concatenate(
        [
            np.linspace(start, end, units, endpoint=False).astype(int)
            for (start, end), units in zip(pairwise(cuts), n_units, strict=True)
        ]
    )
    unit = np.searchsorted(starts, np.arange(count), "right") - 1
    pairs = [
        (
            np.flatnonzero(cuts[1:] <= start - horizon + 1),
            np.flatnonzero((start <= cuts[:-1]) & (cuts[:-1] < end)),
        )
        for start, end in pairwise(ends)
    ]
    description = f"{len(pairs)} forward blocks, horizon {horizon}"
    part = np.searchsorted(cuts, starts, "right") - 1
    df = max(later / horizon, 2)
    return Splitter(description, partial(_look_up, unit, "time"), part, pairs, True, df)


def at_random(problem: Problem, n_splits: int, test_size: float, rng: Generator) -> Splitter:
    """Random splits of the rows or, where they are many, of a few random parts."""
    unit, count, least_train = None, problem.nobs, problem.spectrum.n_unpenalized + 1
    if not problem.rotated.at_hand:
        # Take the fewest parts of which a whole number makes up the test share.
        counts = np.arange(_LEAST_PARTS, _MOST_PARTS + 1)
        misses = np.abs(np.round(counts * test_size).clip(1, counts - 1) / counts - test_size)
        count, least_train = int(counts[np.maximum(misses, _SHARE_TOLERANCE).argmin()]), 1
        unit = partial(deal, count, 0)
    n_test = min(max(round(count * test_size), 1), count - least_train)
    orders = (
        rng.random(count).argsort().astype(np.min_scalar_type(count)) for _ in range(n_splits)
    )
    pairs = [(order[n_test:], order[:n_test]) for order in orders]
    return Splitter(f"{n_splits:,} random splits", unit, np.arange(count), pairs, guarded=False)


def random_folds(problem: Problem, wanted: int | None, rng: Generator) -> Splitter:
    """K folds, by default up to ten, that follow the model's time or groups or are random."""
    source = problem.source
    n_folds = wanted or min(
        _FOLDS, source.n_groups if source.n_groups and not source.n_times else problem.nobs
    )
    if source.n_times:
        return forward(source, n_folds)
    if source.n_groups:
        if n_folds > source.n_groups:
            raise RidgeError(
                f"{n_folds} folds need as many groups, and there are {source.n_groups}. "
                "Use KFold(n_folds=...) with fewer, or 'loocv'."
            )
        return by_group(source, n_folds, rng)
    if n_folds > problem.nobs:
        raise RidgeError(
            f"{n_folds} folds need as many rows, and there are {problem.nobs}. "
            "Use KFold(n_folds=...) with fewer, or 'loocv'."
        )
    unit = problem.rotated.random_parts(n_folds, rng)
    return Splitter(f"{n_folds:,} random folds", unit, np.arange(n_folds))


def given_folds(problem: Problem, folds: Any) -> Splitter:
    """The user's own folds."""
    found, pairs = problem.source.folds(folds), None
    if isinstance(found, list):
        labels, pairs = _as_parts(found, problem.nobs)
    else:
        labels = found
    part = np.arange(labels.max() + 1)
    count = len(part if pairs is None else pairs)
    if count > MAX_FOLDS:
        raise RidgeError(
            f"folds has {count:,} labels; the limit is {MAX_FOLDS:,}. Merge some, or build the "
            "model with groups=."
        )
    return Splitter(f"{count:,} given folds", partial(fixed_labels, labels), part, pairs)


def _as_parts(pairs: list[tuple[Ints, Ints]], nobs: int) -> tuple[Ints, list[tuple[Ints, Ints]]]:
    """Each row's part, and the pairs in terms of parts: rows that are always together are one."""
    labels = np.zeros(nobs, int)
    for train, test in pairs:
        labels = 3 * labels
        labels[train] += 1
        labels[test] += 2
        labels = (np.bincount(labels) > 0).cumsum()[labels] - 1
    return labels, [(np.unique(labels[train]), np.unique(labels[test])) for train, test in pairs]


def _look_up(table: Ints, key: str, batch: Batch) -> Ints:
    return table[getattr(batch, key)]
