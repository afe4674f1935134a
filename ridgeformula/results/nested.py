"""Unseen levels among nested blocks, predicted as lme4 does.

A school's effect includes the mean of its classes (`penalties/levels.py`), and a new class has no
part in that. So a row keeps, of each term's effect, the share of its variance that comes from the
terms whose levels are all known.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np

from ridgeformula.core.arrays import Bools, Floats, Ints, Sparse, dense, inverse
from ridgeformula.core.penalty import Penalty
from ridgeformula.data.table import Table
from ridgeformula.design.assembly import level_codes
from ridgeformula.design.contrasts import columns
from ridgeformula.inference.predictor import Predictor
from ridgeformula.penalties.levels import LevelTerm, level_blocks, nesting, own_variances
from ridgeformula.record import Record

_CELLS = 2**20  # of the dense rows that are worked on together


def nested_terms(record: Record) -> list[LevelTerm]:
    """The random intercepts that contain another, or lie in one."""
    penalty = record.fit.penalty
    if record.is_old or len(penalty.blocks) < 2:
        return []
    terms = list(level_blocks(record.design, penalty, penalty.blocks)[0].values())
    return [a for a in terms if sum(a.contains(b) or b.contains(a) for b in terms) > 1]


@dataclass(frozen=True)
class NestedPredictor(Predictor):
    terms: list[LevelTerm] = field(kw_only=True)
    penalty: Penalty = field(kw_only=True)

    def each_row(self, table: Table, function: Callable[[Floats | Sparse], Floats]) -> Floats:
        values = super().each_row(table, function)
        for at, known in self._with_unseen(table):
            shrunk = partial(self._shrunk, self._kept(known))
            values[at] = function(super().each_row(table.take(at), shrunk))
        return values

    def added_variances(self, table: Table, variances: Floats) -> Floats:
        """What unseen levels add to each row's mean, given each recoded coefficient's variance."""
        added, own = np.zeros(len(table)), own_variances(self.terms, variances)
        # A new cell has its own effect, and lacks the part of the others' that no penalised
        # column holds: 1 / cells of their variance, if only the intercept is unpenalised.
        held = [sum(len(o.at) for o in self.terms if t.contains(o)) / t.cells for t in self.terms]
        for at, known in self._with_unseen(table):
            kept, effects = self._kept(known), super().each_row(table.take(at), self._contrasts)
            # The data tell the sum of the kept part and the rest, and not how it splits.
            added[at] = effects**2 @ (kept * (1 - kept) * variances)
            added[at] += (own * (2 - np.array(held)))[~known].sum()
        return added

    def _with_unseen(self, table: Table) -> Iterator[tuple[Ints, Bools]]:
        """Rows with the same unseen factors, and which terms have none of those."""
        known = np.ones((len(table), len(self.terms)), bool)
        for variable in self.unseen or () if len(table) else ():
            has_it = np.array([variable in term.codings for term in self.terms])
            known[np.ix_(level_codes(self.design, variable, table, -1) < 0, has_it)] = False
        for pattern in np.unique(known[~known.all(axis=1)], axis=0):
            at = np.flatnonzero((known == pattern).all(axis=1))
            for part in np.array_split(at, min(len(at), 1 + len(at) * len(self.origin) // _CELLS)):
                yield part, pattern

    def _kept(self, known: Bools) -> Floats:
        """The share of each recoded column's effect that a row keeps."""
        penalty, shares = self.penalty, nesting(self.terms)
        variances, kept = np.zeros(len(self.origin)), np.ones(len(self.origin))
        variances[penalty.penalized] = penalty.units**-2.0
        own = own_variances(self.terms, variances)
        of_terms = shares @ (own * known) * inverse(shares @ own)
        for term, share in zip(self.terms, of_terms, strict=True):
            kept[term.at] = share
        return kept

    def _contrasts(self, rows: Floats | Sparse) -> Floats:
        """The terms' recoded columns, measured from the mean of their cells."""
        gaps, rows = np.zeros(rows.shape), dense(rows)
        for term in self.terms:
            means = [columns(coding, np.array([-1]))[:, 0] for coding in term.codings.values()]
            mean, skipped = reduce(np.kron, reversed(means)), term.product.skipped
            mean = mean if skipped is None else np.delete(mean, skipped)
            gaps[:, term.at] = rows[:, term.at] + self.origin[term.at] - mean
        return gaps @ self.penalty.recoding

    def _shrunk(self, kept: Floats, rows: Floats | Sparse) -> Floats:
        """The rows whose recoded columns are `kept` times those of these rows."""
        from scipy.sparse.linalg import splu

        assert self.penalty.recoding is not None
        lost = self._contrasts(rows) * (1 - kept)
        return dense(rows) - splu(self.penalty.recoding.T.tocsc()).solve(lost.T).T
