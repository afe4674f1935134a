"""Blocks that are one term of factors, read as lme4's random intercepts.

lme4 gives each cell of a term T an effect of its own, with the variance ``own[T]``. Our columns
have no redundancy, so the mean of a school's classes is part of the school's effect. The
orthonormal contrasts of a term O therefore have the variance ::

    total[O] = sum of own[T] / (T's cells in one of O's), over the terms T that contain O

For ``school/class`` with three class labels that is ``own[school] + own[school:class] / 3``. Cells
without rows make no difference. With ``own >= 0`` the two models are the same.
"""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.penalty import Penalty
from ridgeformula.design.contrasts import Contrast, columns
from ridgeformula.design.spec import DesignSpec, Subterm


class LevelTerm(NamedTuple):
    """A subterm that has only factors."""

    product: Subterm
    at: Ints  # its columns among [1, predictors]
    codings: dict[int, Contrast]  # of each of its variables

    @property
    def cells(self) -> int:
        return prod(coding.shape[0] for coding in self.codings.values())

    @property
    def unit(self) -> float:
        """The variance of the level effects over that of a coefficient."""
        first, *others = self.codings.values()
        if others or len(self.at) > 1:
            return 1.0
        # Two levels are not recoded. The one coefficient is a difference of two effects.
        return float(np.ptp(columns(first, np.arange(2))[-1]) ** 2 / 2)

    def contains(self, other: LevelTerm) -> bool:
        return self.codings.keys() >= other.codings.keys()

    def reaches(self, other: LevelTerm) -> bool:
        """Whether effects of its cells would show in some of the other's columns."""
        reduced = {at for at, coding in other.codings.items() if coding.shape[1] < coding.shape[0]}
        return bool(self.codings.keys() & other.codings.keys()) and self.codings.keys() >= reduced


def level_blocks(
    design: DesignSpec, penalty: Penalty, blocks: Mapping[str, Ints]
) -> tuple[dict[str, LevelTerm], dict[str, str]]:
    """The blocks that are random intercepts; and why other blocks of one term's levels are not."""
    terms = [term for term in _level_terms(design) if penalty.ratio[term.at[0]] > 0]
    block_of = {tuple(at): name for name, at in blocks.items()}
    whole = {term.product.term: term for term in terms}
    found, refused = {}, {}
    for label, term in whole.items():
        at = design.term_columns[label]
        if (name := block_of.get(tuple(at[at > 0]))) is None:
            continue
        reached = [other for other in terms if term.reaches(other)]
        if penalty.standardize is not True and (len(term.at) > 1 or len(term.codings) > 1):
            refused[name] = (
                f"With standardize={penalty.standardize!r}, the penalty on {label} depends on how "
                "its levels are coded. Build the model with standardize=True."
            )
        elif all(term.contains(other) and tuple(other.at) in block_of for other in reached):
            found[name] = term
        else:
            refused[name] = (
                f"The cells of {label} share their effects with terms that are not blocks of their "
                "own. Write a/b or a*b with blocks='terms', or make the cells one column."
            )
    return found, refused


def _level_terms(design: DesignSpec) -> list[LevelTerm]:
    found = []
    for piece, _, first in design.positions:
        if isinstance(piece, Subterm) and piece.width:
            pairs = zip(piece.variables, piece.contrasts, strict=True)
            # A coding with fewer columns, such as a linear trend, has no effect for each level.
            codings = {at: c for at, c in pairs if c is not None and c.shape[1] >= c.shape[0] - 1}
            if len(codings) == len(piece.variables):
                found.append(LevelTerm(piece, first + np.arange(piece.width), codings))
    return found


def nesting(terms: list[LevelTerm]) -> Floats:
    """The matrix N in ``total = N @ own``."""
    shares = [[inner.contains(o) * o.cells / inner.cells for inner in terms] for o in terms]
    return np.reshape(shares, (len(terms), len(terms)))


def own_variances(terms: list[LevelTerm], variances: Floats) -> Floats:
    """lme4's variance for each term, from that of each recoded column's coefficient."""
    total = np.array([variances[term.at].mean() * term.unit for term in terms])
    if not np.isfinite(total).all():  # k is 0
        return total
    # Only REML keeps them from being negative.
    return np.maximum(np.linalg.solve(nesting(terms), total), 0)


def block_nesting(design: DesignSpec, penalty: Penalty, blocks: Mapping[str, Ints]) -> Floats:
    """`nesting` for all blocks, in the variances of the scaled columns' coefficients."""
    found = level_blocks(design, penalty, blocks)[0]
    found = {name: term for name, term in found.items() if penalty.scale[term.at[0]]}
    terms, at = list(found.values()), np.array([list(blocks).index(name) for name in found], int)
    units = np.array([t.unit / (penalty.scale**2 * penalty.ratio)[t.at[0]] for t in terms])
    matrix = np.eye(len(blocks))
    matrix[np.ix_(at, at)] = nesting(terms) * units / units[:, None]
    return matrix
