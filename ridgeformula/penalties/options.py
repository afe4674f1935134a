"""What the user's options say about each term's penalty."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.penalty import PenaltySpec, Standardize
from ridgeformula.design.spec import DesignSpec
from ridgeformula.errors import RidgeError, as_penalty, brief
from ridgeformula.penalties.names import find_term as find_term
from ridgeformula.penalties.recoding import pools, recoding
from ridgeformula.penalties.smooths import Smooths, bend_blocks, find_smooths, members, with_smooths

MAX_BLOCKS = 200
_WIDEST_FACTOR = 1e12


def penalty_spec(
    design: DesignSpec,
    unpenalized: object,
    penalty_factor: object,
    standardize: Standardize,
    precision: Floats | float,
    smooth: object = None,
) -> PenaltySpec:
    """A factor of the penalty for each of ``[1, predictors]``: 1 unless the options name it."""
    if penalty_factor is not None and not hasattr(penalty_factor, "items"):
        raise RidgeError(
            "penalty_factor maps terms to numbers, as in {'age': 0.5}, not "
            f"{brief(penalty_factor)}."
        )
    smooths = find_smooths(design, smooth)
    listed = members(design, smooths)

    def find(name: object, option: str) -> str:
        return str(name) if str(name) in listed else find_term(design, name, option)

    factors = dict.fromkeys((find(name, "unpenalized") for name in _names(unpenalized)), 0.0)
    for name, value in () if penalty_factor is None else penalty_factor.items():
        term = find(name, "penalty_factor")
        factor = as_penalty(f"The penalty_factor of {term!r}", value)
        if factor and not 1 / _WIDEST_FACTOR <= factor <= _WIDEST_FACTOR:
            raise RidgeError(
                f"The penalty_factor of {term!r} must be 0, or from 1e-12 to 1e12. For no effect "
                "at all, leave the term out."
            )
        if factors.setdefault(term, factor) != factor:
            raise RidgeError(f"{term!r} is given two penalty factors. Keep one of them.")
    ratio = np.ones(len(design.names))
    for term, factor in factors.items():
        ratio[design.others[smooths[term] - 1] if term in listed else design.terms[term]] = factor
    spec = PenaltySpec(
        design.anchor is not None,
        standardize,
        np.append(0.0, ratio[design.others]),
        pools(design),
        recoding(design) if standardize is True else None,
        precision,
        least_k=0.0 if design.filling is None else design.filling.least_k(bool(standardize)),
    )
    return with_smooths(spec, design, smooths)


def block_columns(
    design: DesignSpec, order: list[str], blocks: object, ratio: Floats, smooths: Smooths
) -> dict[str, Ints]:
    """Each block's positions among [1, predictors], in the `order` of the formula's terms.

    A smooth term counts as its plain part. Its bends are always a block of their own.
    """
    owners = {t: name for name, terms in members(design, smooths).items() for t in [name, *terms]}
    columns = {term: at for term, at in design.term_columns.items() if term not in owners}
    columns |= {name: at[:1] for name, at in smooths.items()}
    columns = {term: at[ratio[at] > 0] for term, at in columns.items()}

    def find(name: object) -> str:
        term = str(name) if str(name) in owners else find_term(design, name, "blocks")
        return owners.get(term, term)

    rest = {term: at for term, at in columns.items() if len(at)}
    if blocks is None:
        found = {"other": np.sort(np.concatenate(list(rest.values())))} if rest else {}
    elif isinstance(blocks, str) and blocks == "terms":
        found = rest
    elif isinstance(blocks, Mapping) and blocks:
        found = {}
        for name, names in blocks.items():
            terms = list(dict.fromkeys(map(find, _names(names))))
            for term in terms:
                if term not in rest:
                    cause = "is in two blocks" if len(columns[term]) else "carries no penalty"
                    raise RidgeError(f"The term {term!r} {cause}. Take it out of {name!r}.")
            if not terms:
                raise RidgeError(f"The block {name!r} is empty. Give it terms, or leave it out.")
            found[str(name)] = np.sort(np.concatenate([rest.pop(term) for term in terms]))
        if rest and "other" in found:
            raise RidgeError("The terms in no block make up the block 'other'. Rename yours.")
        found |= {"other": np.sort(np.concatenate(list(rest.values())))} if rest else {}
    else:
        raise RidgeError(
            "blocks is 'terms', or maps names to terms, as in {'markers': ['m1', 'm2'], "
            f"'cage': ['cage']}}, not {brief(blocks)}."
        )
    if "residual" in found:
        raise RidgeError("variance_components has a row 'residual'. Give the block another name.")
    bends = bend_blocks(smooths)
    if taken := sorted(found.keys() & bends.keys()):
        raise RidgeError(f"A smooth term has the block {taken[0]!r}. Give yours another name.")
    found |= bends
    if len(found) > MAX_BLOCKS:
        raise RidgeError(
            f"There are {len(found):,} blocks, and the limit is {MAX_BLOCKS}. Put terms together, "
            "or use individual=True for a penalty for each predictor."
        )
    rank = np.full(design.width, len(order))
    for at, term in enumerate(order):
        rank[design.term_columns.get(term, [])] = at
    return dict(sorted(found.items(), key=lambda block: rank[block[1]].min()))


def _names(given: object) -> list[object]:
    """None, one name or several, as a list."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]
