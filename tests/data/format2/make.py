"""Save the files in this folder, and the figures that the fits gave before they were saved.

    python -m tests.data.format2.make

The files stand for those that users hold, so a file that exists is never written again.
"""

import gzip
import json
import warnings
from pathlib import Path

import numpy as np

from ridgeformula import PrK, RidgePrK, RidgeWarning, load
from ridgeformula.storage.archive import VERSION
from tests.data.format1.make import FUNCTIONS, WIDE, plain_rows, record, with_types

HERE = Path(__file__).parent


def rich_fit():
    """A fit with something in every field of the format."""
    rows = with_types(plain_rows(60, 0)).assign(school=np.arange(60) // 4)
    rows["rare"] = (rows.school == 0) * 1
    formula = (
        "log(y) ~ g + C(i, Sum):center(u) + ns(z, df=2) + I(grade > 'low') + pmax(v, least) + x1"
        " + rare + halve(x3) + offset(x2 / 100)"
    )
    names = FUNCTIONS | {"least": 0.5}
    model = RidgePrK.from_formula(formula, rows, weights="w", groups="school", eval_env=names)
    return model.fit("reml", blocks={"levels": "g"})


def fits():
    """Each file's name, its results, and the columns of its array if it has one."""
    rows, quick = with_types(plain_rows(60, 0)), PrK(n_splits=3, n_reps=2, k_max=20)
    model, wide = RidgePrK.from_formula, "y ~ h + " + " + ".join(WIDE)
    yield "rich", rich_fit(), None
    yield "time", model("sqrt(y) ~ u * g + poly(v, 2)", rows, time=rows.index // 2).fit(), None
    yield "several", model("cbind(y, x1) ~ 0 + g + bs(u, df=4)", rows).fit("gcv"), None
    copied = rows.iloc[[*range(14), *range(4)]].reset_index(drop=True)
    yield "copied-rows", model(wide, copied).fit(quick, individual=True), None
    functions = (
        "y ~ round(tie, 1) + cut(u, c(0, 4, 10), labels=FALSE) + pmax(u, z, w) + I(i == '4'):v"
        " + factor(j, labels=c('a', 'b', 'c')) + C(month):z + stamp.dt.day:x1"
    )
    yield "functions", model(functions, rows).fit(quick, cov_type="HC3"), None
    inputs = ["u", "const", "v"]
    arrays = RidgePrK(rows.y.to_numpy(), rows[inputs].to_numpy(), penalty_factor={"x1": 3})
    yield "array", arrays.fit("kfold"), inputs


def each_response(results):
    return dict(results) if hasattr(results, "items") else {results.model.endog_names: results}


def freeze(folder, named_fits, version):
    warnings.simplefilter("ignore", RidgeWarning)
    for name, results, inputs in named_fits:
        if not (folder / f"{name}.ridge").exists():
            if version != VERSION:
                raise SystemExit(
                    f"This release does not write format {version}. Restore the folder."
                )
            results.save(folder / f"{name}.ridge")
            figures = {y: record(fit, inputs) for y, fit in each_response(results).items()}
            for y, loaded in each_response(load(folder / f"{name}.ridge", FUNCTIONS)).items():
                for figure in record(loaded, inputs)["refused"]:  # those that need the rows
                    figures[y]["values"].pop(figure, None)
            packed = gzip.compress(json.dumps(figures).encode(), mtime=0)
            (folder / f"{name}.json.gz").write_bytes(packed)


if __name__ == "__main__":
    freeze(HERE, fits(), 2)
