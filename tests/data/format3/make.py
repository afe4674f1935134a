"""Save the files in this folder, and the figures that the fits gave before they were saved.

    python -m tests.data.format3.make

The files stand for those that users hold, so a file that exists is never written again.
"""

from pathlib import Path

import numpy as np

from ridgeformula import RidgePrK
from tests.data.format1.make import WIDE, plain_rows, with_types
from tests.data.format2 import make as format2

HERE = Path(__file__).parent


def fits():
    """Those of format 2, and one for each feature that format 3 added."""
    yield from format2.fits()
    rows, model = with_types(plain_rows(60, 0)), RidgePrK.from_formula
    classes = rows.assign(y=np.where(rows.y > rows.y.median(), "yes", "no"))
    holed = classes.assign(v=rows.v.mask(rows.index % 7 == 0))
    yield "binomial", model("y ~ u + v + h", holed, family="binomial", missing="impute").fit(), None
    counts = rows.assign(y=rows.y.round())
    yield "poisson", model("y ~ g + v + offset(log(w))", counts, family="poisson").fit(), None
    options = {"smooth": {"lags": ["x1", "x2", "x3"]}, "bounds": {"v": (0.5, None)}}
    yield "smooth-bounded", model("y ~ s(u, k=6) + v + x1 + x2 + x3", rows, **options).fit(), None
    treated = model("y ~ v + " + " + ".join(WIDE), rows.head(14), unpenalized="v")
    yield "debiased", treated.fit(), None


if __name__ == "__main__":
    format2.freeze(HERE, fits(), 3)
