"""Rows that copy other rows: found here, and nowhere else.

A table that was stacked twice, or that holds a second scan of each sample with the same response,
seems to prove that there is no noise: whatever fits one row predicts its copy. So each group of
copies is left out together and counts once, as one row with the weight of all (`Problem.distinct`).

Rows make a *set* if their predictors are equal, or far closer to each other than to any other row.
Sets are copies if y agrees within nearly all of them, more often than chance explains. If y often
differs they are true replicates, and stay rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ridgeformula.core.arrays import Bools, Floats, Ints, inverse, squares, stacked
from ridgeformula.core.batch import Batch, Source
from ridgeformula.core.moments import Moments
from ridgeformula.core.rows import Rows

# With m distinct rows for each column, a second copy of each makes the MSEP too small by about
# 1 / m, and moves the predictions by far less. So all copies are merged up to the first m, and ever
# fewer up to the second. Taller tables are taken as they are, as statsmodels takes them.
_ALL_UP_TO, _NONE_FROM = 10, 30
_MOST_COPIES = 4  # of the average row, that a table of over `_SMALL` rows is searched for
_SMALL = 20_000
_DIRECTIONS = 32  # random ones, on which distances between rows are right to about an eighth
_EQUAL = 1e-6  # of a standard deviation: a difference that no measurement has
_SINGLE = 2.0**-23  # float32's relative rounding, which a copy of y may have gone through
_MOST_ROUNDING = 1e-3  # of y's sd
_GAP = 2  # the next row is at least this many times as far as the rows of a set are
_LARGEST_SET = 16  # of rows that are close without being equal
_QUERIES = 256  # rows whose neighbours are found at a time
_NEARLY_ALL = 0.9
_CHANCE = 1e-3  # that so many sets agree in y, below which they are copies
_FEW = 10  # distinct rows or responses, among which anything can agree by chance
_FEW_STEPS = 5  # of y's rounding: replicates that differ by so little often agree too


class _Sets(NamedTuple):
    label: Ints  # of each row, from 0
    tested: Bools  # of each label: whether it joins rows, or smaller sets, so that y can differ
    strangers: Ints  # (pairs, 2): rows of neighbouring sets, which show how often y agrees anyway


@dataclass(frozen=True)
class Copies:
    """The search among a model's rows, which all its responses share."""

    source: Source
    rows: Rows
    moments: Moments

    def of_response(self, at: int) -> Ints | None:
        """For each row, the position of the row that stands for its copies; None if none do."""
        if not self._has_ties[at]:
            return None
        y = self._y[at]
        stands_for: Ints = np.arange(self.rows.nobs)
        for sets in (self._equal, self._close):
            if sets is not None and self._are_copies(sets, y, self._tolerance[at]):
                stands_for = _first_alike(sets.label, y, self._tolerance[at], self._sketch[:, 0])
        leaders = np.flatnonzero(np.bincount(stands_for) > 1)
        per_column = len(np.unique(stands_for)) / self.rows.width
        share = np.clip((_NONE_FROM - per_column) / (_NONE_FROM - _ALL_UP_TO), 0, 1)
        merged = leaders[self._sketch[leaders, 0].argsort()][: int(np.ceil(share * len(leaders)))]
        if not len(merged):
            return None
        return np.where(np.isin(stands_for, merged), stands_for, np.arange(len(y)))

    @cached_property
    def _tolerance(self) -> Floats:
        """Within which each response's values agree."""
        sd, size = np.sqrt(self.moments.y_variance), np.abs(self.moments.y_mean)
        return np.minimum(_EQUAL * sd + _SINGLE * size, _MOST_ROUNDING * sd)

    @cached_property
    def _y(self) -> Floats:
        return self.rows.unweighted_y(self.source).T

    @cached_property
    def _has_ties(self) -> Bools:
        """For each response, whether to look at the predictors at all."""
        if self.rows.nobs > max(_MOST_COPIES * _NONE_FROM * self.rows.width, _SMALL):
            return np.zeros(len(self._tolerance), bool)
        n_values = 1 + (np.diff(np.sort(self._y)) > self._tolerance[:, None]).sum(axis=1)
        # There are at least as many distinct rows as values of y.
        return np.asarray(n_values < min(self.rows.nobs, _NONE_FROM * self.rows.width))

    @cached_property
    def _sketched(self) -> Floats:
        """Each row's standardised predictors on random directions, then its group and time."""
        units = inverse(np.sqrt(self.moments.x_variance) * self.rows.width**0.5)
        directions = np.zeros((len(self.rows.origin), _DIRECTIONS))
        np.random.default_rng(0).standard_normal(out=directions[: len(units)])
        directions[: len(units)] *= units[:, None]
        each = partial(_sketch, self.rows.origin, directions, self.source.n_groups)
        return self.source.fold(each, stacked)

    @property
    def _sketch(self) -> Floats:
        return self._sketched[:, :-1]

    @cached_property
    def _equal(self) -> _Sets:
        """Sorted along one direction, equal rows are neighbours. Rows of different groups or times
        are different observations, however alike."""
        order = np.lexsort((self._sketched[:, 0], self._sketched[:, -1]))
        starts = np.append(
            True, (np.abs(np.diff(self._sketched[order], axis=0)) > _EQUAL).any(axis=1)
        )
        label = np.empty(len(order), int)
        label[order] = starts.cumsum() - 1
        return _Sets(label, np.bincount(label) > 1, np.zeros((0, 2), int))

    @cached_property
    def _close(self) -> _Sets | None:
        """Sets of the sets of equal rows; None if the first rows show that none would matter."""
        firsts = np.unique(self._equal.label, return_index=True)[1]
        count, width = len(firsts), self.rows.width
        if not 3 <= count <= _MOST_COPIES * _NONE_FROM * width:
            return None
        leader, strangers = np.arange(count), []
        n_parts = -(-count // _QUERIES)
        for part in range(n_parts):
            queries = np.arange(part, count, n_parts)
            nearest, size = _neighbours(self._sketched[firsts], queries)
            in_set = np.arange(nearest.shape[1]) < size[:, None]
            leader[queries] = np.where(in_set, nearest, count).min(axis=1)
            strangers.append(
                np.column_stack([queries, nearest[np.arange(len(size)), size]])[size > 1]
            )
            # A few copies matter only where they would hold much of OLS's residual df.
            too_tall = count * np.mean(1 / size) > _NONE_FROM * width
            if part == 0 and (too_tall or (size.max() == 1 and count > 2 * width)):
                return None
        label = np.unique(leader, return_inverse=True)[1]
        return _Sets(label[self._equal.label], np.bincount(label) > 1, firsts[np.vstack(strangers)])

    def _are_copies(self, sets: _Sets, y: Floats, tolerance: float) -> bool:
        low, high = np.full(len(sets.tested), np.inf), np.full(len(sets.tested), -np.inf)
        np.minimum.at(low, sets.label, y)
        np.maximum.at(high, sets.label, y)
        spans = (high - low)[sets.tested]
        n_agree = int(np.count_nonzero(spans <= tolerance))
        if n_agree < max(_NEARLY_ALL * len(spans), 1):
            return False
        steps = np.diff(np.sort(y))
        steps, gaps = steps[steps > tolerance], spans[spans > tolerance]
        if len(gaps) and len(steps) > _FEW and np.median(gaps) <= _FEW_STEPS * steps.min():
            return False
        if _FEW < len(low) <= self.rows.width and not len(gaps):
            return True  # they would hold all of OLS's residual df, and make the errors 0
        # How often two sets have the same y: any two, or neighbours if that is more often.
        counts = np.bincount(np.append(0, np.diff(np.sort(low)) > tolerance).cumsum())
        chance = (counts @ (counts - 1) + (len(low) <= _FEW)) / max(len(low) * (len(low) - 1), 1)
        if len(sets.strangers):
            chance = max(chance, np.mean(np.ptp(y[sets.strangers], axis=1) <= tolerance))
        if not (chance**n_agree < _CHANCE and len(low) > min(_FEW, self.rows.width - 1)):
            return False
        return len(steps) > _FEW or self._agree_more_than_neighbours(sets, y, tolerance, n_agree)

    def _agree_more_than_neighbours(
        self, sets: _Sets, y: Floats, tolerance: float, n_agree: int
    ) -> bool:
        """Events and small counts agree among true replicates too, if they are rare or well
        predicted. But then they agree as often with the nearest other rows."""
        from scipy.special import bdtrc

        firsts, tested = np.unique(sets.label, return_index=True)[1], np.flatnonzero(sets.tested)
        if len(firsts) < 3:
            return False
        queries = tested[self._sketch[firsts[tested], 0].argsort()][:_QUERIES]
        nearest = _neighbours(self._sketched[firsts], queries)[0][:, 1]
        chance = np.mean(np.abs(y[firsts[queries]] - y[firsts[nearest]]) <= tolerance)
        return bool(bdtrc(n_agree - 1, len(tested), chance) < _CHANCE)


def _sketch(origin: Floats, directions: Floats, n_groups: int, batch: Batch) -> Floats:
    found = np.zeros((batch.length, _DIRECTIONS + 1))
    for rows, values in batch.unweighted().pieces(origin, _DIRECTIONS):
        found[rows, :-1] = values @ directions
    found[:, -1] += 0 if batch.groups is None else batch.groups
    found[:, -1] += 0 if batch.time is None else batch.time * max(n_groups, 1)
    return found


def _neighbours(sketched: Floats, queries: Ints) -> tuple[Ints, Ints]:
    """For each query, the nearest rows from itself on, and how many of them come before a gap."""
    points, cell = sketched[:, :-1], sketched[:, -1]
    lengths = squares(points)
    distances = -2 * points[queries] @ points.T  # squared, and built in place, since it is large
    distances += lengths
    distances += lengths[queries, None]
    distances[np.arange(len(queries)), queries] = -1.0
    count = min(_LARGEST_SET + 1, len(points))
    nearest = np.argpartition(distances, count - 1)[:, :count]
    nearest = np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(), 1)
    ordered = np.take_along_axis(distances, nearest, 1)
    same_cell = (cell[nearest] == cell[queries, None]).cumprod(axis=1) > 0
    gaps = (ordered[:, 2:] > _GAP**2 * ordered[:, 1:-1]) & same_cell[:, 1:-1]
    return nearest, np.where(gaps.any(axis=1), gaps.argmax(axis=1) + 2, 1)


def _first_alike(label: Ints, y: Floats, tolerance: float, key: Floats) -> Ints:
    """For each row, the one with the least key among those with its label and its y."""
    order = np.lexsort((y, label))
    starts = np.append(True, (np.diff(label[order]) > 0) | (np.diff(y[order]) > tolerance))
    group = np.empty(len(y), int)
    group[order] = starts.cumsum() - 1
    return np.lexsort((key, group))[starts][group]
