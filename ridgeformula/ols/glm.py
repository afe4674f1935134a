"""statsmodels' GLM, with new rows read by name through a design, as in `by_name`."""

from __future__ import annotations

from typing import Any

from statsmodels.genmod import generalized_linear_model as glm

from ridgeformula.design.spec import DesignSpec
from ridgeformula.ols.by_name import is_design_matrix, new_rows


class GLMResults(glm.GLMResults):  # type: ignore[misc]
    """statsmodels' results of a GLM, which predict from a table."""

    def _arguments(self, exog: Any, transform: bool, options: dict[str, Any]) -> dict[str, Any]:
        design = self.model.design
        if exog is None:  # statsmodels' get_prediction would leave out the offset
            options = {"offset": getattr(self.model, "offset", None)} | options
        elif transform and design and not is_design_matrix(design, exog):
            exog, offsets = new_rows(design, exog)
            options = {"offset": offsets} | options
        return {"exog": exog, "transform": False} | options

    def predict(self, exog: Any = None, transform: bool = True, **options: Any) -> Any:
        """Predict from a table, by name and with its offsets.

        With ``transform=False``, `exog` is rows of the design matrix and no offset is added.
        """
        return super().predict(**self._arguments(exog, transform, options))

    def get_prediction(self, exog: Any = None, *, transform: bool = True, **options: Any) -> Any:
        """Predictions with intervals. `exog` and `transform` are as for `predict`."""
        return super().get_prediction(**self._arguments(exog, transform, options))


class GLM(glm.GLM):  # type: ignore[misc]
    """statsmodels' GLM, whose results predict from a table."""

    design: DesignSpec | None = None
    groups: Any = None

    def fit(self, *args: Any, **options: Any) -> Any:
        found = super().fit(*args, **options)
        found._results.__class__ = GLMResults  # it adds methods and no state
        return found
