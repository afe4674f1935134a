"""What is known of a model without its rows."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from ridgeformula.design.spec import DesignSpec


class ModelNames:
    """The `model` of results that were loaded from a file, and the base of `RidgePrK`."""

    def __init__(self, design: DesignSpec) -> None:
        self._design = design

    @property
    def formula(self) -> str | None:
        """The formula as given, or None for a model from arrays."""
        return self._design.formula

    @property
    def family(self) -> Any:
        """statsmodels' family object, with its link. For least squares it is ``Gaussian()``."""
        from statsmodels.genmod.families import Gaussian

        return deepcopy(self._design.family.model) if self._design.family else Gaussian()

    @property
    def endog_names(self) -> str | list[str]:
        """The name of the response, or a list of them if there are several."""
        names = self._design.response_names
        return names[0] if len(names) == 1 else list(names)

    @property
    def exog_names(self) -> list[str]:
        """The names of the coefficients."""
        return list(self._design.names)

    @property
    def design_spec(self) -> DesignSpec:
        """Which columns each term has, and which of the table's columns they come from."""
        return self._design

    @property
    def _title(self) -> str:
        text = " ".join((self.formula or f"{self._design.response_name} on arrays").split())
        return text if len(text) <= 40 else text[:37] + "..."

    def __repr__(self) -> str:
        return f"<saved model: {self._title}>"
