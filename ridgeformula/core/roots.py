"""A root of some rows: a small matrix with the same cross-products.

For rows A, a root is any R with ``R'R = A'A``. Then ``||R b|| = ||A b||`` for every b, so R can
stand in for the rows in least squares. For ``A = [X, y]``::

    R = [U  f]    U'U = X'X    (Cholesky)
        [0  r]    U'f = X'y,   r^2 = y'y - f'f, the residual sum of squares

Forming cross-products is the fastest way to a root, but it loses as many digits as their condition
number has. So they are trusted only for columns that are far from being combinations of the others.
The other columns take the place of y above, with f and r computed from the rows (`_refined`).
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from ridgeformula.core.arrays import EPS, Floats, Ints, Sparse, inverse, squares

# A column that keeps less than this of its squared length beside the others is read again.
# Those that are trusted lose about four digits to the subtraction, and keep twelve.
_TRUSTED = 1e-4
_DENSE_SHARE = 1 / 16  # a column with more nonzeros than this is quicker to multiply as dense
_RESIDUAL_ERROR = 20 * EPS  # rounding in a residual, relative to the length of its coefficients
_NEGLIGIBLE = 1e-13  # of a squared length: a few hundred EPS, as summing cross-products can leave


def add_cross_products(total: Floats, values: Floats | Sparse) -> None:
    """``total += values' values``."""
    if isinstance(values, np.ndarray):
        total += values.T @ values
        return
    full = np.bincount(values.indices, minlength=len(total)) > _DENSE_SHARE * values.shape[0]
    heavy, light = np.flatnonzero(full), np.flatnonzero(~full)
    block, rest = values[:, heavy].toarray(), values[:, light]
    total[np.ix_(heavy, heavy)] += block.T @ block
    between = rest.T @ block
    total[np.ix_(light, heavy)] += between
    total[np.ix_(heavy, light)] += between.T
    within = (rest.T @ rest).tocoo()
    total[light[within.row], light[within.col]] += within.data


def triangle(matrix: Floats) -> Floats:
    """A root by QR, which loses no digits."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def root_of_rows(
    products: Floats, width: int, reread: Callable[[int], Iterable[Floats | Sparse]]
) -> Floats:
    """A root of rows with these cross-products, which are overwritten.

    The columns from `width` on are responses, whose products with each other are not kept.
    ``reread(outputs)`` gives the rows again. A singular design has a root with fewer rows.
    """
    from scipy.linalg.lapack import dpstrf, dtrtrs

    # Scale every column to length 1, so that one tolerance serves them all.
    lengths = np.sqrt(products.diagonal())
    units = inverse(lengths)
    products *= units
    products *= units[:, None]
    # Cholesky with pivoting stops at the first column that is not trusted. LAPACK counts from 1.
    upper, order, rank, _ = dpstrf(products[:width, :width].T, _TRUSTED, overwrite_a=True)
    trusted, doubtful = order[:rank] - 1, order[rank:] - 1
    doubtful = doubtful[lengths[doubtful] > 0]
    responses = np.arange(width, len(lengths))
    fitted = dtrtrs(upper[:rank, :rank], products[trusted, width:], trans=1)[0]
    rss = (lengths[width:] > 0) - squares(fitted, axis=-2)  # y'y is 1, or 0 for a y of zeros
    root = np.zeros((rank + 1, len(lengths)))
    root[:rank, order - 1] = np.triu(upper[:rank])
    root[:rank, width:], root[rank, width:] = fitted, np.sqrt(rss.clip(0))
    if len(doubtful) or rss.min(initial=1) < _TRUSTED:
        root = _refined(root[:rank], trusted, np.append(doubtful, responses), width, units, reread)
    root *= lengths
    return root


def _refined(
    root: Floats,
    trusted: Ints,
    others: Ints,
    width: int,
    units: Floats,
    reread: Callable[[int], Iterable[Floats | Sparse]],
) -> Floats:
    """Complete the root with the residuals of the other columns on the trusted ones.

    The residuals are computed row by row, so they keep their digits however small they are.
    With X the trusted columns, Z the others and ``E = Z - X U^-1 f``, a first pass corrects f by
    ``U'^-1 X'E``, which would be 0 if f were exact. A second takes the root of the new E by QR.
    """
    from scipy.linalg import solve_triangular

    upper = root[:, trusted]

    def to_residuals() -> Floats:
        """The matrix (columns, others) that takes scaled rows to E."""
        combinations = np.zeros((len(units), len(others)))
        combinations[trusted] = -solve_triangular(upper, root[:, others], check_finite=False)
        combinations[others, np.arange(len(others))] = 1.0
        return combinations

    combinations = to_residuals()
    scaled = combinations * units[:, None]
    overlap, rss = np.zeros_like(scaled), np.zeros(len(others))
    for values in reread(len(others)):
        residuals = values @ scaled
        overlap += values.T @ residuals
        rss += squares(residuals, axis=-2)
    # What the residuals still share with the trusted columns is the cross-products' error.
    overlap *= units[:, None]
    step = solve_triangular(upper, overlap[trusted], trans=1, check_finite=False)
    root[:, others] += step
    # A predictor whose residuals are only rounding is a combination of the others, and adds no row.
    rounding = _RESIDUAL_ERROR**2 * squares(combinations, axis=-2)
    others = others[(rss - squares(step, axis=-2) > rounding) | (others >= width)]
    scaled = to_residuals() * units[:, None]
    rest: Floats = np.zeros((0, len(others)))
    for values in reread(len(others)):
        rest = triangle(np.vstack([rest, values @ scaled]))
    below = np.zeros((len(rest), len(units)))
    below[:, others] = rest
    return np.vstack([root, below])


def roots_of(products: Floats, lengths: Floats) -> tuple[Floats, Ints]:
    """Square roots R with ``R'R = products``, for a stack that may be singular, and for each the
    order of its columns in which it is triangular.

    `lengths` are the columns' lengths in a whole of which these rows are a part.
    """
    orders = np.tile(np.arange(len(lengths)), (len(products), 1))
    try:
        roots = np.linalg.cholesky(products).mT
        if (np.einsum("...ii->...i", roots) > lengths * _NEGLIGIBLE**0.5).all():
            return roots, orders
    except np.linalg.LinAlgError:
        pass
    from scipy.linalg.lapack import dpstrf

    roots, units = np.zeros_like(products), inverse(lengths)
    for root, order, product in zip(roots, orders, products, strict=True):
        scaled = product * units * units[:, None]
        if scaled.diagonal().max() > _NEGLIGIBLE:
            upper, pivots, rank, _ = dpstrf(scaled, _NEGLIGIBLE)
            order[:] = pivots - 1
            root[:rank, order] = np.triu(upper[:rank]) * lengths[order]
    return roots, orders


def responses_on(roots: Floats, orders: Ints, products: Floats) -> Floats:
    """Responses E on the rows of `roots_of`, such that ``R'E = products`` (stack, columns, any)."""
    upper = np.take_along_axis(roots, orders[:, None], axis=2)
    empty = np.einsum("...ii->...i", upper)[..., None] == 0
    wanted = np.take_along_axis(products, orders[..., None], axis=1)
    # A singular root has rows of zeros. Put 1 on their diagonal to solve, and give them E = 0.
    invertible = upper + empty * np.eye(upper.shape[1])
    return np.linalg.solve(invertible.mT, wanted) * ~empty
