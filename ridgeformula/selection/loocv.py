"""Exact leave-one-out cross-validation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import Floats, chunks, squares
from ridgeformula.core.influence import residuals
from ridgeformula.core.problem import Problem
from ridgeformula.selection.base import Curve, Selection, best_k, display_grid, require_rows


@dataclass(frozen=True)
class LOOCV:
    """Choose the k with the least leave-one-out error, from residuals and leverages."""

    def select(self, problem: Problem, rng: Generator) -> Selection:
        require_rows(problem, "LOOCV", spare=2)
        spectrum = problem.spectrum

        def moments(ks: Floats) -> Floats:
            """Over the rows that can be predicted: their count, sum(loss) and sum(loss^2)."""

            def sums(rows: Floats) -> Floats:
                total = np.zeros((3, len(ks)))
                for part in chunks(len(rows), 4 * len(ks)):
                    losses, slacks = residuals(rows[part], spectrum, ks)
                    losses /= slacks
                    losses *= losses
                    total[0] += np.isfinite(slacks[:, 0]).sum()
                    total[1] += np.ones(len(losses)) @ losses
                    total[2] += squares(losses, axis=-2)
                return total

            return problem.sum_over_rows(sums)

        k = best_k(lambda ks: moments(ks)[1], spectrum)
        ks = display_grid(spectrum, k)
        count, total, total_squares = moments(ks)
        mean = total / count
        errors = np.sqrt(np.maximum(total_squares / count - mean**2, 0) / (count - 1))
        curve = Curve("Leave-one-out MSE", ks, mean, errors)
        return Selection(k, "LOOCV", "", curve, curve.at(k))
