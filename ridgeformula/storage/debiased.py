"""The debiased tests of the unpenalised params, to and from the plain values of format 3."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from ridgeformula.core.penalty import Penalty
from ridgeformula.design.spec import DesignSpec
from ridgeformula.inference.debiased import Debiased, unpenalized_params
from ridgeformula.storage.fields import Field


def describe_debiased(tests: Debiased | None) -> dict[str, Any] | None:
    return None if tests is None else asdict(tests)


def read_debiased(field: Field, design: DesignSpec, penalty: Penalty) -> Debiased | None:
    if field.value is None:
        return None
    count = len(unpenalized_params(design, penalty))
    estimates = field["estimates"].floats(count, nan=True)
    errors = field["errors"].floats(count, least=0, nan=True)
    field.require((np.isnan(estimates) == np.isnan(errors)).all(), "lacks an estimate or its error")
    return Debiased(estimates, errors, field["df"].number(0), field["unit"].optional(Field.text))
