"""From the formula's coding of factors to orthonormal contrasts, which treat all levels alike.

A ridge penalty on dummies shrinks each level towards the reference, so the fit would depend on
which level that is. On orthonormal contrasts the penalty is the spread of the level effects about
their mean, whatever the reference. `recoding` gives the square matrix T for which the rows
``[1, predictors] @ T`` have such contrasts. Coefficients b of those columns go back as ``T @ b``.

Example
-------
In ``y ~ g * u``, u is a number and g has the levels p, q and r, with dummies q and r. The columns
are ``[1, q, r, u, q:u, r:u]``. Two orthonormal contrasts over (p, q, r) are::

    h1 = (2, -1, -1) / sqrt(6) = 0.82 - 1.22 q - 1.22 r
    h2 = (0,  1, -1) / sqrt(2) =        0.71 q - 0.71 r

Each is its value at the reference, plus a part that varies with g. Each column of T spells a
recoded column in the old ones::

            1    h1     h2    u   h1:u   h2:u
    1       1     .      .    .     .      .
    q       .  -1.22   0.71   .     .      .
    r       .  -1.22  -0.71   .     .      .
    u       .     .      .    1   0.82     .
    q:u     .     .      .    .  -1.22   0.71
    r:u     .     .      .    .  -1.22  -0.71

The constant 0.82 in h1 is dropped, since the intercept is not penalised. In h1:u it becomes
``0.82 u``, which must stay, and which the columns of g:u cannot spell. It goes in the row of u.

Words
-----
subterm
    All products of some variables' columns, the first variable fastest: above, g, u and g:u.
full, reduced
    A factor's coding is full if it has a column for each level, and so spans a constant.
    Otherwise it is reduced.
component
    As in the analysis of variance. Split each factor's contrast into its value at the reference
    and the part that varies, and multiply out: a subterm with m factors has 2^m components. Each
    is known by its numeric variables and by the factors that vary in it.
owner
    The subterm whose columns span a component. h1:u has two components: g:u owns the one that
    varies with g, and u owns the other. A component that no subterm owns is dropped, so that the
    recoded columns span the same model as the formula's.
params
    The formula's columns. They become ``[1, predictors]`` when one of them, the anchor, is
    replaced by 1: the intercept, or in ``y ~ 0 + g`` the dummy of g's first level.
pool
    Recoded columns that share one scale, so that standardising favours no level: above, h1 with
    h2, and h1:u with h2:u.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, Sparse
from ridgeformula.design.contrasts import Contrast, Dummies, sparse_columns
from ridgeformula.design.spec import DesignSpec, Subterm

Entries: TypeAlias = tuple[Ints, Ints, Floats]  # the rows, columns and values of a sparse matrix


class _Placed(NamedTuple):
    """A subterm, and where it is in the design. Variables are known by their numbers."""

    product: Subterm
    params: Ints  # the positions of all its columns, with any that the intercept stands in for
    first: int  # its first column among [1, predictors]
    factors: dict[int, Contrast]  # each factor's coding (levels, columns)

    @property
    def numeric(self) -> frozenset[int]:
        return frozenset(self.product.variables).difference(self.factors)

    @property
    def reduced(self) -> dict[int, Contrast]:
        """The factors that vary in every component that it owns. A full one may or may not."""
        return {factor: coding for factor, coding in self.factors.items() if not _is_full(coding)}

    @property
    def strides(self) -> dict[int, int]:
        """How many of the subterm's columns lie between one column of a variable and its next."""
        widths = self.product.widths
        return {variable: prod(widths[:at]) for at, variable in enumerate(self.product.variables)}

    @property
    def is_recoded(self) -> bool:
        """Whether it has a factor. A main effect of one column is scaled like a number instead."""
        alone = len(self.product.variables) == 1 and self.product.width == 1
        return bool(self.factors and self.product.width and not alone)


def recoding(design: DesignSpec) -> Sparse | None:
    """T, which recodes rows [1, predictors], or None if it changes nothing."""
    subterms = _subterms(design)
    recoded = [subterm for subterm in subterms if subterm.is_recoded]
    if not recoded:
        return None
    from scipy.sparse import csr_array

    # The owner of each component, by its numeric variables and the factors that vary in it.
    owners: dict[tuple[frozenset[int], frozenset[int]], _Placed] = {}
    reference_codings: dict[int, Contrast] = {}
    for subterm in subterms:
        reference_codings |= subterm.reduced
        for also_varying in _subsets(subterm.factors.keys() - subterm.reduced.keys()):
            owners.setdefault((subterm.numeric, also_varying.union(subterm.reduced)), subterm)

    # Spell each recoded column in the formula's columns, one component at a time.
    is_unchanged, components = np.ones(design.width, bool), []
    for subterm in recoded:
        is_unchanged[subterm.first : subterm.first + subterm.product.width] = False
        for varying in _subsets(set(subterm.factors)):
            is_own = subterm.reduced.keys() <= varying
            owner = subterm if is_own else owners.get((subterm.numeric, varying))
            if owner is not None:
                rows, columns, values = _component(subterm, owner, varying, reference_codings)
                # In ``y ~ 0 + g`` the first contrast is the constant, which the ones are already.
                # Shift the columns left, and zero the entries of the one that falls off.
                columns = columns - (subterm.product.skipped is not None)
                values = values * (columns >= 0)
                components.append((owner.params[rows], subterm.first + columns, values))

    same = np.flatnonzero(is_unchanged)
    identity = same, same, np.ones(len(same))
    rows, columns, values = _joined([*_on_predictors(design, _joined(components)), identity])
    kept = values != 0
    return csr_array((values[kept], (rows[kept], columns[kept])), (design.width, design.width))


def pools(design: DesignSpec) -> Ints:
    """The pool of each of [1, predictors], numbered from 0, or -1 if it is in none.

    Columns share a pool if they are of one term and differ only in the levels of factors. The
    columns of a spline or a polynomial differ in kind, so ``g:poly(u, 2)`` has two pools.
    """
    pool = np.full(design.width, -1)
    first_pool: dict[str, int] = {}  # of each term
    count = 0
    for subterm in filter(lambda subterm: subterm.is_recoded, _subterms(design)):
        product, columns = subterm.product, np.arange(subterm.product.width)
        # Number the combinations of the numeric variables' columns, like the digits of a number.
        combination, n_combinations = np.zeros(product.width, int), 1
        for variable, width in zip(product.variables, product.widths, strict=True):
            if variable not in subterm.factors:
                column_of_variable = columns // subterm.strides[variable] % width
                combination += column_of_variable * n_combinations
                n_combinations *= width
        if product.term not in first_pool:
            first_pool[product.term], count = count, count + n_combinations
        pool[subterm.first + columns] = first_pool[product.term] + combination
    return pool


def _subterms(design: DesignSpec) -> list[_Placed]:
    placed = []
    for piece, params, first in design.positions:
        if isinstance(piece, Subterm):
            codings = zip(piece.variables, piece.contrasts, strict=True)
            factors = {at: c for at, c in codings if c is not None and _has_full_rank(c)}
            placed.append(_Placed(piece, params, first, factors))
    return placed


def _is_full(contrast: Contrast) -> bool:
    return contrast.shape[0] == contrast.shape[1]


def _has_full_rank(contrast: Contrast) -> bool:
    """A coding with redundant columns cannot be inverted, and is taken for plain numbers."""
    if isinstance(contrast, Dummies):
        return True
    matrix = contrast if _is_full(contrast) else contrast - contrast.mean(axis=0)
    return bool(not matrix.size or np.linalg.matrix_rank(matrix) == matrix.shape[1])


def _subsets(items: set[int]) -> Iterator[frozenset[int]]:
    return (frozenset(some) for size in range(len(items) + 1) for some in combinations(items, size))


def _joined(parts: list[Entries]) -> Entries:
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return rows, columns, values


def _on_predictors(design: DesignSpec, entries: Entries) -> list[Entries]:
    """From entries whose rows are the formula's columns to those of [1, predictors].

    The predictors lack one of the formula's columns, the anchor. In ``y ~ 0 + g`` it is the dummy
    p, which is ``1 - q - r``. The constant is dropped, so an entry for p counts against q and r.
    `design.constant` is the combination of the formula's columns that makes 1: here (1, 1, 1).
    """
    params, columns, values = entries
    position = np.zeros(len(design.names), int)  # stays 0 for the anchor
    position[design.others] = np.arange(1, design.width)
    rows = position[params]
    direct, on_anchor = (rows, columns, values * (rows > 0)), np.flatnonzero(rows == 0)
    if design.anchor is None or not on_anchor.size:
        return [direct]
    shares = design.constant[design.others] / design.constant[design.anchor]
    others = np.flatnonzero(shares)
    moved = np.outer(-shares[others], values[on_anchor]).ravel()
    moved_rows = (1 + others).repeat(len(on_anchor))
    return [direct, (moved_rows, np.tile(columns[on_anchor], len(others)), moved)]


def _component(
    subterm: _Placed, owner: _Placed, varying: frozenset[int], reduced: dict[int, Contrast]
) -> Entries:
    """One component, as a matrix (the owner's columns, the subterm's recoded columns).

    Columns are products over variables, so this is a Kronecker product of a matrix for each
    variable: the identity for a numeric one, and `_factor_matrix` for a factor.
    """
    rows, columns, values = np.zeros(1, int), np.zeros(1, int), np.ones(1)
    widths = dict(zip(subterm.product.variables, subterm.product.widths, strict=True))
    row_strides, column_strides = owner.strides, subterm.strides
    for variable in row_strides.keys() | column_strides.keys():
        if variable in subterm.numeric:
            every = np.arange(widths[variable])
            entries: Entries = every, every, np.ones(len(every))
        else:
            # Its codings in the subterm, in the owner, and where it has a reference.
            codings = [found.get(variable) for found in (subterm.factors, owner.factors, reduced)]
            hashable = not any(isinstance(coding, np.ndarray) for coding in codings)
            matrix_of: Any = _cached_factor_matrix if hashable else _factor_matrix
            entries = matrix_of(*codings, variable in varying)
        rows = np.add.outer(rows, entries[0] * row_strides.get(variable, 0)).ravel()
        columns = np.add.outer(columns, entries[1] * column_strides.get(variable, 0)).ravel()
        values = np.outer(values, entries[2]).ravel()
    return rows, columns, values


def _factor_matrix(
    in_subterm: Contrast | None, in_owner: Contrast | None, reduced: Contrast | None, varies: bool
) -> Entries:
    """One factor's part in a component: (its columns in the owner, its orthonormal contrasts).

    The first two arguments are its codings there, or None where it is absent. `reduced` is its
    reduced coding anywhere in the design, which says what its reference is: a level for dummies,
    and the mean of the levels for sum contrasts. In the example, this matrix is ``[0.82, 0]`` for
    the owner u, and the four numbers in the rows q:u and r:u for the owner g:u. An owner has a full
    coding in ``y ~ g:u``, which owns both components. A factor of the owner that the subterm lacks
    enters as the constant 1.
    """
    from scipy.sparse import csr_array

    n_levels = next(coding for coding in (in_subterm, in_owner) if coding is not None).shape[0]
    ones = csr_array(np.ones((n_levels, 1)))
    contrasts = ones if in_subterm is None else _orthonormal(in_subterm)
    to_constant = _left_inverse(Dummies(n_levels, 0) if reduced is None else reduced)[[0]]
    at_reference = to_constant @ contrasts
    if in_owner is None:
        matrix = at_reference
    elif _is_full(in_owner):  # it spans both the constant and what varies, so take the one wanted
        constant = ones @ at_reference
        matrix = _left_inverse(in_owner) @ (contrasts - constant if varies else constant)
    else:
        matrix = _left_inverse(in_owner)[1:] @ contrasts
    matrix = matrix.tocoo()
    return matrix.row, matrix.col, matrix.data


# The terms of a formula ask for the same few matrices again and again.
_cached_factor_matrix = lru_cache(maxsize=64)(_factor_matrix)


def _left_inverse(contrast: Contrast) -> Sparse:
    """The matrix that takes a value for each level to the coefficients that give those values.

    For a reduced coding, the first coefficient is that of a constant. With dummies it is the
    reference's value, and the others are the differences from it.
    """
    from scipy.sparse import csr_array, vstack

    n_levels, full = contrast.shape[0], _is_full(contrast)
    if not isinstance(contrast, Dummies):
        return csr_array(np.linalg.pinv(contrast if full else np.c_[np.ones(n_levels), contrast]))
    picks = sparse_columns(contrast, np.arange(n_levels)).T.tocsr()
    if full:
        return picks
    reference = csr_array(np.arange(n_levels)[None] == contrast.reference, dtype=float)
    return vstack([reference, picks - reference[np.zeros(n_levels - 1, int)]], "csr")


def _orthonormal(contrast: Contrast) -> Sparse:
    """Orthonormal contrasts (levels, columns) that span the centred coding, after a constant if
    the coding is full.

    Any such contrasts give the same penalty. Haar's are sparse: halve the levels again and again,
    and each time set the mean of one half against that of the other. With halves of a and b levels
    the values are 1/a and -1/b, and their squared length is 1/a + 1/b.
    """
    from scipy.sparse import csr_array

    count, width = contrast.shape
    if width < count - 1:  # only some contrasts, such as a linear trend over the levels
        assert not isinstance(contrast, Dummies)
        return csr_array(np.linalg.qr(contrast - contrast.mean(axis=0))[0])
    to_halve = [(0, count)] if count > 1 else []  # ranges of levels; the loop adds to them
    levels, values = [np.arange(count)], [np.full(count, count**-0.5)]
    for start, end in to_halve:
        middle = (start + end) // 2
        sizes = np.array([middle - start, end - middle])
        levels.append(np.arange(start, end))
        values.append(([1, -1] / sizes / np.sqrt((1 / sizes).sum())).repeat(sizes))
        to_halve += [(a, b) for a, b in ((start, middle), (middle, end)) if b - a > 1]
    columns = np.arange(count).repeat(list(map(len, levels)))
    matrix = csr_array((np.concatenate(values), (np.concatenate(levels), columns)), (count, count))
    return matrix[:, count - width :]
