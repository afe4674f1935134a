"""A new sample from an old one and a change to its formula, as R's ``update`` makes it."""

from __future__ import annotations

import keyword
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ridgeformula.core.arrays import Floats
from ridgeformula.data.export import frame_of
from ridgeformula.data.frames import as_series, as_table, column_names, has_index, is_dask
from ridgeformula.data.headers import unknown_column
from ridgeformula.data.partitions import Partitions, roles_in
from ridgeformula.design.spec import DesignSpec, PlainColumns, Subterm
from ridgeformula.errors import RidgeError, brief, listing
from ridgeformula.formula.expression import Operand, UnknownColumn, columns_of
from ridgeformula.formula.parsing import Formula, expressions, factors_in, parse
from ridgeformula.formula.scope import capture
from ridgeformula.formula.tokens import Token, lex, spell
from ridgeformula.sources.from_formula import sample_from_formula
from ridgeformula.sources.sample import Sample

_DOT, _TILDE = Token("op", "."), Token("op", "~")


def updated_sample(
    old: Sample,
    change: str,
    data: Any,
    per_row: dict[str, Any],
    missing: str,
    caller: Mapping[str, Any],
    check_data: bool,
) -> Sample:
    """`per_row` holds the "subset" and the roles that the old model was given as values."""
    design = old.design
    if design.formula is None:
        raise RidgeError("update changes a formula, and this model has none. Use from_formula.")
    if not isinstance(change, str):
        raise RidgeError(f"update takes text such as '. ~ . - u', not {type(change).__name__}.")
    kept, roles = _kept(old, {token.text for token in lex(change)})
    table = None if data is None else as_table(data)
    names = list(dict.fromkeys(([] if data is None else column_names(table)) + column_names(kept)))
    try:
        formula = parse(_substituted(design, old.formula.responses, change), names)
        computed = expressions([*formula.responses, *formula.offsets, *formula.compound])
        # The old functions and constants keep their meaning, wherever update is called.
        known = {str(v.operand) for v in design.offsets + design.variables}
        known |= set(map(str, old.formula.responses))
        fresh = [
            replace(e, names={n: called for n, called in e.names.items() if n not in design.scope})
            for e in computed
            if e.text not in known
        ]
        scope = {**capture(fresh, caller), **design.scope}
    except UnknownColumn as error:
        if data is not None:
            raise unknown_column(error.args[0], names, table) from None
        raise RidgeError(
            f"The model has no column {error.args[0]!r}: it kept only {listing(names)}. Pass the "
            "table as data= for any other."
        ) from None
    family = design.family and replace(design.family, labels=())  # the response may be another
    if data is None:
        return sample_from_formula(
            _spelt(formula), kept, roles, None, missing, scope, check_data, family
        )
    operands = [*formula.responses, *formula.offsets, *formula.heads, *formula.compound]
    needed = {name for operand in operands for name in columns_of(operand)} | {*old.roles.values()}
    data = _completed(data, table, kept, needed)
    given = dict(per_row)
    subset = given.pop("subset", None)
    return sample_from_formula(
        _spelt(formula), data, given | old.roles, subset, missing, scope, check_data, family
    )


def carried_penalties(old: DesignSpec, ratio: Floats, new: DesignSpec) -> dict[str, float]:
    """The penalty factors of the old terms that remain, under their new names."""
    if (ratio[1:] == 1).all():
        return {}
    factors = {}
    for term, operands in _terms(old).items():
        columns = old.term_columns[term]
        if columns.any():
            factors[frozenset(operands)] = float(ratio[columns.max()])
    found = {term: factors.get(frozenset(parts), 1.0) for term, parts in _terms(new).items()}
    return {term: factor for term, factor in found.items() if factor != 1}


def _quoted(factor: Operand) -> str:
    if not isinstance(factor, str):
        return factor.text
    parts = factor.split(".")
    if all(part.isidentifier() for part in parts) and not keyword.iskeyword(factor):
        return factor
    return f"Q({factor!r})" if "`" in factor else f"`{factor}`"


def _terms(design: DesignSpec) -> dict[str, list[str]]:
    """The operands of each term as a formula would spell them, with the dot written out."""
    terms: dict[str, list[str]] = {}
    for piece, params, _ in design.positions:
        if isinstance(piece, PlainColumns):
            terms |= {
                design.names[at]: [_quoted(c)] for at, c in zip(params, piece.columns, strict=True)
            }
        elif len(piece.variables) > len(terms.get(piece.term, ())):
            terms[piece.term] = [_operand(design, piece, at) for at in piece.variables]
    return terms


def _operand(design: DesignSpec, piece: Subterm, variable: int) -> str:
    factor = design.variables[variable].operand
    column = columns_of(factor)[0]
    is_date = str(factor) == f"I(`{column}`)" and str(factor) not in piece.term  # named bare
    return _quoted(column if is_date else factor)


def _substituted(design: DesignSpec, outcomes: list[Operand], change: str) -> str:
    """The change, with the old sides in place of its dots."""
    tokens = lex(change)
    if _TILDE not in tokens:
        raise RidgeError(
            f"{brief(change)} has no ~. A dot stands for the old side, as in '. ~ . - u + log(v)'."
        )
    at = tokens.index(_TILDE)
    left, right = tokens[:at] or [_DOT], tokens[at + 1 :]
    responses = list(map(_quoted, outcomes))
    response = _joined(responses) if left == [_DOT] else ", ".join(responses)  # as in cbind(., c)
    # patsy sorts the terms. Put them back in the order that the old formula names them.
    atoms = list(map(spell, factors_in(design.formula or "")))
    place = {atom: at for at, atom in reversed(list(enumerate(atoms)))}
    terms = sorted(_terms(design).values(), key=lambda term: max(place.get(o, -1) for o in term))
    inner = " + ".join(":".join(term) for term in terms) or "1 - 1"
    start = ""
    if _DOT in right:  # outside the brackets, so that the dot can be crossed
        start = "1 + " if design.has_intercept_term else "0 + "
        start += "".join(f"offset({_quoted(offset.operand)}) + " for offset in design.offsets)
        start = start.removesuffix("+ ") if right[0] == ("op", "-") else start
    return f"{_text(left, response)} ~ {start}{_text(right, f'({inner})')}"


def _text(tokens: Iterable[Token], dot: str) -> str:
    words = (dot if t == _DOT else f"`{t.text}`" if t.kind == "quoted" else t.text for t in tokens)
    return " ".join(words)


def _joined(responses: list[str]) -> str:
    return responses[0] if len(responses) == 1 else f"cbind({', '.join(responses)})"


def _spelt(formula: Formula) -> str:
    terms = [":".join(map(_quoted, term)) for term in formula.terms]
    terms += [f"offset({_quoted(offset)})" for offset in formula.offsets]
    right = " + ".join(["0"] * (not formula.intercept) + terms) or "1"
    return f"{_joined(list(map(_quoted, formula.responses)))} ~ {right}"


def _kept(old: Sample, mentioned: Collection[str]) -> tuple[Any, dict[str, Any]]:
    """The model's own copy of its columns and rows as a table, and its roles in that."""
    if isinstance(old.tables, Partitions):
        frame = old.tables.frame
        values = roles_in(frame)
    else:
        table = old.table.unfilled()
        frame, values = frame_of(table, mentioned), dict(table.keys)
        weights = table.weights
        if weights is not None and table.trials is not None:  # the new response brings its own
            frame = frame.drop(columns=old.design.response_name)
            given = "weights" in old.roles or (weights != table.trials).any()
            weights = weights / table.trials if given else None
        if weights is not None:
            values["weights"] = pd.Series(weights, table.index)
    for role, name in old.roles.items():
        if name not in column_names(frame):
            frame = frame.assign(**{name: values[role] if is_dask(frame) else values[role].array})
    return frame, values | old.roles


def _completed(data: Any, table: Any, kept: Any, needed: set[str]) -> Any:
    """The user's table, with the columns that only the model has, matched by index."""
    lacking = sorted(needed.difference(column_names(table)))
    if not lacking:
        return data
    indexed = has_index(kept) and has_index(data)
    if not (indexed and kept.index.is_unique and kept.index.isin(table.index).all()):
        raise RidgeError(
            f"data lacks {listing(lacking)}, and its index does not match the model's rows. Pass "
            "a table with every column of the new formula."
        )
    return pd.concat([table, kept[lacking].reindex(table.index)], axis=1)


def labelled(values: Any, old: Sample) -> Any:
    """Values that were given by position, with their rows' labels: a table may be sorted since."""
    index = old.table.given_index if old.in_memory else None
    if index is None or isinstance(values, pd.Series) or not index.is_unique:
        return values
    return as_series(values, "values").set_axis(index) if len(values) == len(index) else values
