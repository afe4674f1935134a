"""The members of the results that draw."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ridgeformula.design.predictor import Predictor
from ridgeformula.errors import check_count
from ridgeformula.results.estimates import interval
from ridgeformula.results.hypotheses import Tests
from ridgeformula.results.influence import Influence
from ridgeformula.selection.base import display_grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Figures(Tests):
    """The fourth layer of `RidgeResults`. Plots take `ax`, return it, and never call `show`."""

    @property
    def _predictors(self) -> list[str]:
        return [self._design.names[at] for at in self._design.others]

    def plot_trace(self, ax: Axes | None = None, *, max_labels: int = 15) -> Axes:
        """The standardised coefficients over k. The largest at the chosen k are labelled.

        Examples
        --------
        >>> results.plot_trace().get_xlabel()
        'Ridge parameter k'
        """
        from ridgeformula.report import plots

        check_count("max_labels", max_labels, least=0)
        ks = display_grid(self._fit.spectrum, self.k, size=150)
        ks = ks[(ks > 1e-150) & (ks < 1e150)]
        ks = ks[ks >= min(self.k / 1000, ks[len(ks) // 2] if self.k < np.inf else 0)]
        path = self._standardized(self._fit.path(ks))
        return plots.trace(ax, ks, path, self._predictors, self.k, self._fit.spectrum, max_labels)

    def plot_selection(self, ax: Axes | None = None) -> Axes:
        """The criterion that chose k, with one standard error each way and edf along the top.

        A method with no criterion, such as a fixed k, shows the bootstrap MSEP.

        Examples
        --------
        >>> model.fit("kfold").plot_selection().get_ylabel()
        'Cross-validated MSE'
        """
        from ridgeformula.report import plots

        own = None if self._record.individual else self._record.selection.curve
        return plots.selection(ax, own or self._bootstrap.curve, self.k, self._fit.spectrum)

    def plot_k_distribution(self, ax: Axes | None = None) -> Axes:
        """A histogram of the k_i, with those at 0 and inf in bars of their own.

        Examples
        --------
        >>> results.plot_k_distribution().get_ylabel()
        'Bootstrap responses'
        """
        from ridgeformula.report import plots

        return plots.k_distribution(ax, self._bootstrap.ks.ravel(), self.k)

    def plot_coefficients(
        self, ax: Axes | None = None, *, alpha: float = 0.05, max_rows: int = 30
    ) -> Axes:
        """The largest standardised coefficients with credible intervals, beside those of OLS.

        Examples
        --------
        >>> results.plot_coefficients().get_yticklabels()[0].get_text()
        'nonw'
        """
        from ridgeformula.report import plots

        check_count("max_rows", max_rows)
        at, spread = self._design.others, self._fit.scaling.spread[1:-1]
        level = f"{100 * (1 - alpha):g}%"
        ridge = self.standardized_params.to_numpy()[at], self.bse.to_numpy()[at] * spread
        series = {
            f"Ridge, {level} credible": (ridge[0], interval(*ridge, self._df_interval, alpha))
        }
        if self.k and self.pvalues.iloc[at].notna().any():
            centre, errors = (values[at] * spread for values in self._ols_table)
            series[f"OLS, {level} confidence"] = (
                centre,
                interval(centre, errors, self._ols.df_resid, alpha),
            )
        return plots.coefficients(
            ax, series, self._predictors, self._design.response_name, max_rows
        )

    def plot_diagnostics(self, ax: Any = None) -> Any:
        """Four panels: residuals, normal quantiles, spread and leverage. `ax` takes four Axes.

        Examples
        --------
        >>> results.plot_diagnostics().shape
        (2, 2)
        """
        from ridgeformula.report import diagnostics

        table, predictor = self._training.sample.table, Predictor.of(self._design, self._fit)
        influence = Influence.of(self).summary_frame()
        return diagnostics.panels(ax, predictor.means(table), predictor.residuals(table), influence)
