"""From patsy's coding to orthonormal contrasts, on which the penalty treats all levels alike.

The penalty of a factor is then the spread of its level effects, whatever their names or the
reference. In an interaction, centring a factor moves part of the term into the terms below it:
``g[T.q]:u`` holds some of ``u``. So a recoded column is a combination of several subterms' columns.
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
    product: Subterm
    params: Ints  # of all its columns, with the one that the intercept stands in for
    first: int  # its first column among [1, predictors]
    factors: dict[int, Contrast]  # by variable

    @property
    def numeric(self) -> frozenset[int]:
        return frozenset(self.product.variables).difference(self.factors)

    @property
    def strides(self) -> dict[int, int]:
        widths = self.product.widths
        return {variable: prod(widths[:at]) for at, variable in enumerate(self.product.variables)}

    @property
    def pooled(self) -> bool:
        """A main effect of two levels is one column, which is scaled like any other."""
        alone = len(self.product.variables) == 1 and self.product.width == 1
        return bool(self.factors and self.product.width and not alone)


def _subterms(design: DesignSpec) -> list[_Placed]:
    return [
        _Placed(piece, params, first, {
            variable: contrast
            for variable, contrast in zip(piece.variables, piece.contrasts, strict=True)
            if contrast is not None and _is_regular(contrast)
        })
        for piece, params, first in design.positions
        if isinstance(piece, Subterm)
    ]  # fmt: skip


def _is_full(contrast: Contrast) -> bool:
    return contrast.shape[0] == contrast.shape[1]


def _is_regular(contrast: Contrast) -> bool:
    """A matrix with redundant columns is taken for plain numbers."""
    if isinstance(contrast, Dummies):
        return True
    matrix = contrast if _is_full(contrast) else contrast - contrast.mean(axis=0)
    return bool(not matrix.size or np.linalg.matrix_rank(matrix) == matrix.shape[1])


def pools(design: DesignSpec) -> Ints:
    """For each of [1, predictors], a number that it shares with the other levels' columns in its
    term, or -1. Columns of a spline or a polynomial differ in kind, and are not pooled."""
    pool = np.full(design.width, -1)
    firsts: dict[str, int] = {}
    count = 0
    for subterm in filter(lambda subterm: subterm.pooled, _subterms(design)):
        product, strides = subterm.product, subterm.strides
        at, number, size = np.arange(product.width), np.zeros(product.width, int), 1
        for variable, width in zip(product.variables, product.widths, strict=True):
            if variable not in subterm.factors:
                number, size = number + at // strides[variable] % width * size, size * width
        if product.term not in firsts:
            firsts[product.term], count = count, count + size
        pool[subterm.first + at] = firsts[product.term] + number
    return pool


def recoding(design: DesignSpec) -> Sparse | None:
    """The square matrix that recodes rows [1, predictors], or None if it changes nothing."""
    subterms = _subterms(design)
    if not any(subterm.pooled for subterm in subterms):
        return None
    from scipy.sparse import csr_array

    # A fully coded factor spans its contrasts and a constant, so it is home to both.
    homes: dict[tuple[frozenset[int], frozenset[int]], _Placed] = {}
    reduced: dict[int, Contrast] = {}
    for subterm in subterms:
        own = {v: contrast for v, contrast in subterm.factors.items() if not _is_full(contrast)}
        reduced |= own
        for some in _subsets(subterm.factors.keys() - own.keys()):
            homes.setdefault((subterm.numeric, some.union(own)), subterm)
    plain, parts = np.ones(design.width, bool), []
    for subterm in filter(lambda subterm: subterm.pooled, subterms):
        plain[subterm.first : subterm.first + subterm.product.width] = False
        required = {v for v, contrast in subterm.factors.items() if not _is_full(contrast)}
        for varying in _subsets(set(subterm.factors)):
            home = subterm if required <= varying else homes.get((subterm.numeric, varying))
            if home is not None:
                rows, columns, values = _part(subterm, home, varying, reduced)
                columns = columns - (subterm.product.skipped is not None)  # less the constant
                parts.append((home.params[rows], subterm.first + columns, values * (columns >= 0)))
    params, columns, values = map(np.concatenate, zip(*parts, strict=True))
    position = np.zeros(len(design.names), int)
    position[design.others] = np.arange(1, design.width)
    rows, same = position[params], np.flatnonzero(plain)
    entries = [(rows, columns, values * (rows > 0)), (same, same, np.ones(len(same)))]
    if design.anchor is not None and (at := np.flatnonzero(rows == 0)).size:
        # The anchor is a constant, which does not matter, less other columns of its factor.
        shares = design.constant[design.others] / design.constant[design.anchor]
        others = np.flatnonzero(shares)
        spread = np.outer(-shares[others], values[at]).ravel()
        entries.append(((1 + others).repeat(len(at)), np.tile(columns[at], len(others)), spread))
    rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
    kept = values != 0
    return csr_array((values[kept], (rows[kept], columns[kept])), (design.width, design.width))


def _subsets(items: set[int]) -> Iterator[frozenset[int]]:
    return (frozenset(some) for size in range(len(items) + 1) for some in combinations(items, size))


def _part(
    subterm: _Placed, home: _Placed, varying: frozenset[int], reduced: dict[int, Contrast]
) -> Entries:
    """The part of a subterm's recoded columns that varies with just these factors, in terms of the
    columns of its home: a Kronecker product over the variables of both."""
    rows, columns, values = np.zeros(1, int), np.zeros(1, int), np.ones(1)
    widths = dict(zip(subterm.product.variables, subterm.product.widths, strict=True))
    strides = home.strides, subterm.strides
    for variable in strides[0].keys() | strides[1].keys():
        if variable in subterm.numeric:
            every = np.arange(widths[variable])
            entries: Entries = every, every, np.ones(len(every))
        else:
            own, there = subterm.factors.get(variable), home.factors.get(variable)
            codings = own, there, reduced.get(variable)
            hashable = not any(isinstance(coding, np.ndarray) for coding in codings)
            share: Any = _cached_factor if hashable else _factor
            entries = share(*codings, variable in varying)
        rows = np.add.outer(rows, entries[0] * strides[0].get(variable, 0)).ravel()
        columns = np.add.outer(columns, entries[1] * strides[1].get(variable, 0)).ravel()
        values = np.outer(values, entries[2]).ravel()
    return rows, columns, values


def _factor(
    target: Contrast | None, home: Contrast | None, reduced: Contrast | None, varies: bool
) -> Entries:
    """One factor's share of `_part`: its orthonormal contrasts, either less their value at the
    reference or at that value alone, in the coding of the home."""
    from scipy.sparse import csr_array

    count = next(coding for coding in (target, home) if coding is not None).shape[0]
    ones = csr_array(np.ones((count, 1)))
    effects = ones if target is None else _orthonormal(target)
    level = _left_inverse(Dummies(count, 0) if reduced is None else reduced)[[0]] @ effects
    if home is None:
        matrix = level
    elif _is_full(home):
        matrix = _left_inverse(home) @ (effects - ones @ level if varies else ones @ level)
    else:
        matrix = _left_inverse(home)[1:] @ effects
    matrix = matrix.tocoo()
    return matrix.row, matrix.col, matrix.data


_cached_factor = lru_cache(maxsize=64)(_factor)


def _left_inverse(contrast: Contrast) -> Sparse:
    """From level effects to coefficients; first that of a constant, unless the coding is full."""
    from scipy.sparse import csr_array, vstack

    count, full = contrast.shape[0], _is_full(contrast)
    if not isinstance(contrast, Dummies):
        return csr_array(np.linalg.pinv(contrast if full else np.c_[np.ones(count), contrast]))
    picks = sparse_columns(contrast, np.arange(count)).T.tocsr()
    if full:
        return picks
    reference = csr_array(np.arange(count)[None] == contrast.reference, dtype=float)
    return vstack([reference, picks - reference[np.zeros(count - 1, int)]], "csr")


def _orthonormal(contrast: Contrast) -> Sparse:
    """Orthonormal level effects with the span of the coding, once centred; if it is full, a
    constant first. Haar's have few entries: each sets one half of some levels against the other."""
    from scipy.sparse import csr_array

    count, width = contrast.shape
    if width < count - 1:
        assert not isinstance(contrast, Dummies)
        return csr_array(np.linalg.qr(contrast - contrast.mean(axis=0))[0])
    spans = [(0, count)] * (count > 1)
    levels, values = [np.arange(count)], [np.full(count, count**-0.5)]
    for start, end in spans:
        middle = (start + end) // 2
        sizes = np.array([middle - start, end - middle])
        levels.append(np.arange(start, end))
        values.append(([1, -1] / sizes / np.sqrt((1 / sizes).sum())).repeat(sizes))
        spans += [(a, b) for a, b in ((start, middle), (middle, end)) if b - a > 1]
    columns = np.arange(count).repeat(list(map(len, levels)))
    matrix = csr_array((np.concatenate(values), (np.concatenate(levels), columns)), (count, count))
    return matrix[:, count - width :]
