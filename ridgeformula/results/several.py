"""The results of several responses that share one design and one decomposition."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from os import PathLike
from typing import TYPE_CHECKING, Literal, NoReturn

import numpy as np
import pandas as pd

from ridgeformula import storage
from ridgeformula.core.arrays import Floats
from ridgeformula.errors import check_count, suggestion
from ridgeformula.fitting import Records, coefficients_of
from ridgeformula.inference.predictor import Predictor
from ridgeformula.record import Record
from ridgeformula.results.names import ModelNames
from ridgeformula.results.nested import nested_terms
from ridgeformula.results.prediction import either
from ridgeformula.results.response import back_transform
from ridgeformula.results.ridge import RidgeResults, TableLike
from ridgeformula.results.unseen import averaged
from ridgeformula.selection.base import JointSelection

if TYPE_CHECKING:
    from ridgeformula.report.summary import Summary


class MultiResults(Mapping[str, RidgeResults]):
    """What `RidgePrK.fit` returns for several responses: a mapping from each to its results.

    Each response has its own k, and equals its own fit on the rows that have all responses.

    Examples
    --------
    >>> fits = RidgePrK.from_formula("cbind(mort, nox) ~ prec + educ + hc", data).fit()
    >>> list(fits), fits.params.shape
    (['mort', 'nox'], (4, 2))
    >>> fits["mort"].k == fits.k["mort"]
    np.True_
    """

    def __init__(self, model: ModelNames, records: Sequence[Record]) -> None:
        self.model, self._records = model, records
        self._positions = {name: at for at, name in enumerate(model._design.response_names)}
        self._made: dict[str, RidgeResults] = {}

    @property
    def _joint(self) -> JointSelection | None:
        """Each response's k and MSEP, if they are known without making its record."""
        return self._records.joint if isinstance(self._records, Records) else None

    @property
    def _with_blocks(self) -> Sequence[Record]:
        """The records, unless they are known to have no blocks."""
        return () if self._joint else self._records

    def __getitem__(self, response: str) -> RidgeResults:
        if response not in self._positions:
            hint = suggestion(str(response), self._positions, "responses")
            raise KeyError(f"There is no response {response!r}. {hint}")
        if response not in self._made:
            record = self._records[self._positions[response]]
            model = self.model if isinstance(self._records, Records) else ModelNames(record.design)
            self._made[response] = RidgeResults(model, record)
        return self._made[response]

    def __getattr__(self, name: str) -> NoReturn:
        own = not name.startswith("_") and hasattr(RidgeResults, name)
        hint = f" Each response has its own: results[{next(iter(self))!r}].{name}" if own else ""
        raise AttributeError(f"MultiResults has no attribute {name!r}.{hint}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    @cached_property
    def _coefficients(self) -> tuple[Floats, Floats]:
        """(columns, responses), and the baselines."""
        if isinstance(self._records, Records):
            return self._records.coefficients()
        return coefficients_of(self._records)

    @property
    def params(self) -> pd.DataFrame:
        """The ridge coefficients, with a column for each response."""
        (coefficients, baselines), design = self._coefficients, self.model._design
        params = design.to_params(coefficients, self._records[0].fit.penalty.origin, baselines)
        return pd.DataFrame(params, design.names, list(self), copy=False)

    @property
    def k(self) -> pd.Series:
        """Each response's ridge parameter."""
        ks = self._joint.ks if self._joint else [results.k for results in self.values()]
        return pd.Series(ks, list(self), name="k", copy=True)

    @property
    def msep(self) -> pd.Series:
        """Each response's mean squared error of prediction, over its variance; NaN if constant."""
        each = (np.nan if one._record.is_constant else one.msep for one in self.values())
        mseps = self._joint.mseps if self._joint else list(each)
        return pd.Series(mseps, list(self), name="msep", copy=True)

    def predict(
        self,
        new: TableLike | None = None,
        *,
        unknown: Literal["average", "raise"] | None = None,
        scale: Literal["formula", "response", "link"] = "formula",
        exog: TableLike | None = None,
    ) -> pd.DataFrame:
        """Predict every response. The arguments are those of `RidgeResults.predict`.

        Returns
        -------
        DataFrame
            With the index of `new`, and a column for each response.
        """
        first, new = self._records[0], either(new, exog)
        coefficients, baselines = self._coefficients
        origin, unseen = first.fit.penalty.origin, averaged(first, unknown)
        if unseen and new is not None and any(map(nested_terms, self._with_blocks)):
            # What a new level keeps of the known ones' effects differs between responses.
            each = {name: self[name].predict(new, unknown=unknown, scale=scale) for name in self}
            name = next(iter(each))
            return each.pop(name).to_frame(name).assign(**each)
        records = [first] if scale in ("formula", "link") else self._records
        backs = [back_transform(record, scale) for record in records]
        predictor = Predictor(self.model._design, coefficients, origin, baselines, unseen, backs)
        if new is not None:
            return predictor(new)
        table = first.training.sample.table
        return pd.DataFrame(predictor.means(table), table.index, list(self), copy=False)

    def summary(self, *, max_rows: int | None = 100) -> Summary:
        """A line for each of the first `max_rows` responses. Each has its own `summary` too."""
        from ridgeformula.report.summary import Summary, TextTable, number
        from ridgeformula.results.overview import method_name, model_notes, msep_label

        if max_rows is not None:
            check_count("max_rows", max_rows, most=10**9)
        first, rows = self._records[0], []
        for name, fit in islice(self.items(), max_rows):
            known = fit._record.why_unassessed is None
            errors = [number(fit.msep, 3), number(fit.rmsep)] if known else ["", ""]
            rows.append([name, number(fit.k), f"{fit.edf:,.2f}", f"{fit.rsquared:.3f}", *errors])
        varied = next((record for record in self._records if not record.is_constant), first)
        left = {"Responses": f"{len(self):,}", "Method": method_name(varied)}
        right = {"No. Observations": f"{first.fit.nobs:,}"}
        right["Rows dropped"] = f"{first.data.incomplete + first.data.weightless:,}"
        left |= {} if varied.why_unassessed else {"Splits": varied.assessed.splits}
        header = ["Response", "k", "edf", "R-squared", msep_label(varied), "Root MSEP"]
        notes = list(model_notes([self[row[0]]._record for row in rows], len(self)))
        notes += ["Only the rows that have every response are used."] * bool(first.data.incomplete)
        notes += [f"There is no MSEP. {varied.why_unassessed}"] * bool(varied.why_unassessed)
        if len(rows) < len(self):
            notes.append(f"These are the first {len(rows):,}. summary(max_rows=None) shows all.")
        tables = [TextTable.of_facts(left, right), TextTable(rows, header)]
        return Summary("Ridge Regression Results", tables, notes)

    def save(self, path: str | PathLike[str]) -> None:
        """Write all fits to one file, as `RidgeResults.save` does for one."""
        storage.write(list(self._records), path)

    def __repr__(self) -> str:
        return f"<MultiResults: {self.model._title}; {len(self):,} responses>"

    def _repr_html_(self) -> str:
        return self.summary(max_rows=25).as_html()
