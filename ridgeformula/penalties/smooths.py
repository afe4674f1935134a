"""Smooth terms: ``s(x)`` in a formula, and the columns that ``smooth=`` puts in order.

Each is known by its positions among ``[1, predictors]``. Once recoded (`core/differences.py`), the
first is its plain part, which is penalised like any column: the straight line of ``s(x)``, or the
common level of the columns' coefficients. The others are its bends. They are a pool, and a block
whose penalty is learnt. ``s(x)`` builds its columns in that form, so only ``smooth=`` is recoded.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace

import numpy as np

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.differences import from_differences
from ridgeformula.core.memory import require_memory
from ridgeformula.core.penalty import PenaltySpec
from ridgeformula.design.spec import DesignSpec, Subterm, Variable
from ridgeformula.errors import RidgeError, brief, listing
from ridgeformula.formula.psplines import is_pspline
from ridgeformula.penalties.names import find_term

Smooths = Mapping[str, Ints]


def find_smooths(design: DesignSpec, smooth: object) -> dict[str, Ints]:
    """The formula's smooth terms, and then those of the option."""
    found = _splines(design)
    if smooth is None:
        return found
    if not isinstance(smooth, Mapping):
        raise RidgeError(
            "smooth maps a name to columns in order, as in {'ads': ['lag0', 'lag1', 'lag2']}, not "
            f"{brief(smooth)}."
        )
    taken: set[str] = set()
    for key, columns in smooth.items():
        name = str(key)
        if name in design.terms or name in design.columns or name in found:
            raise RidgeError(f"smooth names a term {name!r}, which the model has. Rename it.")
        in_order = isinstance(columns, Iterable) and not isinstance(columns, str | Set)
        terms = [find_term(design, column, "smooth") for column in columns] if in_order else []
        if len(terms) < 2:
            raise RidgeError(f"smooth needs a list of two or more columns in order for {name!r}.")
        for term in terms:
            if term in taken:
                raise RidgeError(f"smooth lists {term!r} twice. Give each column one place.")
            taken.add(term)
        if others := sorted(set(terms) - _single_numbers(design)):
            raise RidgeError(
                f"smooth takes numeric terms of one column each. Take {listing(others)} out of "
                f"{name!r}."
            )
        found[name] = np.concatenate([design.term_columns[term] for term in terms])
    return found


def _single_numbers(design: DesignSpec) -> set[str]:
    products = (piece for piece in design.pieces if isinstance(piece, Subterm))
    of_factors = {p.term for p in products if any(c is not None for c in p.contrasts)}
    return {t for t, at in design.term_columns.items() if len(at) == 1 and at[0]} - of_factors


def _splines(design: DesignSpec) -> dict[str, Ints]:
    found = {}
    for piece in design.pieces:
        if not isinstance(piece, Subterm):
            continue
        variables = [design.variables[at] for at in piece.variables]
        if not any(is_pspline(state) for variable in variables for state in variable.states):
            continue
        if len(variables) > 1 or not _is_s(variables[0]):
            raise RidgeError(
                f"s() must be a term of its own, and in {piece.term} it is not. Transform inside "
                "it, as in s(log(x)). For a curve that differs by g, write s(x) + g + "
                "g:ns(x, df=4)."
            )
        found[piece.term] = design.term_columns[piece.term]
    return found


def _is_s(variable: Variable) -> bool:
    """Whether the last thing that it computes is ``s()``."""
    assert not isinstance(variable.operand, str)
    match ast.parse(variable.operand.source, mode="eval").body:
        case ast.Call(func=ast.Name("s")):
            return True
    return False


def members(design: DesignSpec, smooths: Smooths) -> dict[str, list[str]]:
    """The terms, in order, of each smooth term that ``smooth=`` made."""
    listed = {name: at for name, at in smooths.items() if name not in design.terms}
    if not listed:
        return {}
    term_at = {int(at[0]): term for term, at in design.term_columns.items() if len(at)}
    return {name: [term_at[column] for column in at.tolist()] for name, at in listed.items()}


def with_smooths(spec: PenaltySpec, design: DesignSpec, smooths: Smooths) -> PenaltySpec:
    """A factor that was given to a smooth term is that of its plain part."""
    if not smooths:
        return spec
    ratio, pool, recoding = spec.ratio.copy(), spec.pool.copy(), spec.recoding
    for name, at in smooths.items():
        if np.ptp(ratio[at]):
            raise RidgeError(
                f"The columns of {name!r} share one penalty. In unpenalized and penalty_factor, "
                f"name {name!r} and not some of its columns."
            )
        ratio[at[1:]], pool[at[1:]] = 1.0, pool.max() + 1
    if listed := [at for name, at in smooths.items() if name not in design.terms]:
        from scipy.sparse import csr_array

        require_memory(8 * sum(len(at) ** 2 for at in listed), "smooth", "List fewer columns.")
        same = np.setdiff1d(np.arange(design.width), np.concatenate(listed))
        entries = [(same, same, np.ones(len(same)))]
        for at in listed:
            count = len(at)
            matrix = np.column_stack([np.full(count, count**-0.5), from_differences(count, 1)])
            entries.append((at.repeat(count), np.tile(at, count), matrix.ravel()))
            pool[at[0]] = pool.max() + 1  # it is no column of the table, so has no moments yet
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        turn = csr_array((values, (rows, columns)), (design.width, design.width))
        recoding = turn if recoding is None else recoding @ turn
    return replace(spec, ratio=ratio, pool=pool, recoding=recoding, smooths=dict(smooths))


def given_factors(spec: PenaltySpec) -> Floats:
    """The factors of the penalty as the options gave them, before `with_smooths`."""
    ratio = spec.ratio.copy()
    for at in spec.smooths.values():
        ratio[at] = ratio[at[0]]
    return ratio


def carried_smooths(old: DesignSpec, smooths: Smooths, new: DesignSpec) -> dict[str, list[str]]:
    """``smooth=`` for a changed formula: the columns that remain, if they have neighbours."""
    kept = {n: [t for t in terms if t in new.terms] for n, terms in members(old, smooths).items()}
    return {name: terms for name, terms in kept.items() if len(terms) > 1}


def bend_blocks(smooths: Smooths) -> dict[str, Ints]:
    return {f"{name} bends": np.sort(at[1:]) for name, at in smooths.items()}
