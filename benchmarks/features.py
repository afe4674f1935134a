"""Time everything around the fit, small and large, and the formula interface against statsmodels'.

python benchmarks/features.py [--only PART ...]
"""

import io
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import statsmodels.formula.api as smf
from threadpoolctl import threadpool_limits
from timing import make_frame, milliseconds, parser_with_parts, print_header, print_row

from ridgeformula import RidgePrK, compare, load, summary_table

SHAPES = [(60, 15), (200, 5_000), (10_000, 200), (1_000_000, 20)]
KIND_SHAPES = [(200, 15), (200, 2_000), (100_000, 20)]


def against_statsmodels():
    levels = np.array([f"level {j}" for j in range(50)])
    frame = make_frame(1_000_000, 5).assign(g=np.random.default_rng(0).choice(levels, 1_000_000))
    formula, row = "y ~ x0 + x1 + x2 + x3 + x4 + g", frame.head(1)
    ours, theirs = RidgePrK.from_formula(formula, frame).fit(), smf.ols(formula, frame).fit()

    def importing(module):
        return lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True)

    pairs = {
        "fit": (
            lambda: RidgePrK.from_formula(formula, frame).fit(),
            lambda: smf.ols(formula, frame).fit(),
        ),
        "predict all rows": (lambda: ours.predict(frame), lambda: theirs.predict(frame)),
        "predict one row": (lambda: ours.predict(row), lambda: theirs.predict(row)),
        "start Python and import": (
            importing("ridgeformula"),
            importing("statsmodels.formula.api"),
        ),
    }
    print_header("task", "ridgeformula", "statsmodels", "ratio")
    for task, calls in pairs.items():
        times = [milliseconds(call, budget=1) for call in calls]
        print_row(task, *times, times[1] / times[0])


def tasks(frame, file):
    """Each task starts from new results, so that nothing is cached but the decomposition."""
    x, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()
    model = RidgePrK.from_formula("y ~ .", frame)
    results = model.fit()

    def drawing(plot):
        def draw():
            figure = np.ravel(getattr(results, plot)())[0].figure
            figure.savefig(io.BytesIO(), format="png")
            plt.close(figure)

        return draw

    methods = ["prk", "gcv", "reml", "loocv", "kfold"]
    plots = ["trace", "selection", "k_distribution", "coefficients", "diagnostics"]
    return {
        "build from a formula": lambda: RidgePrK.from_formula("y ~ .", frame),
        "build from arrays": lambda: RidgePrK(y, x),
        **{f'`fit("{method}")`': lambda method=method: model.fit(method) for method in methods},
        "`fit(individual=True).msep`": lambda: model.fit(individual=True).msep,
        "`fit(blocks=...)`, two": lambda: model.fit(blocks={"half": model.exog_names[1::2]}).msep,
        '`fit(cov_type="HC3").pvalues`': lambda: model.fit(cov_type="HC3").pvalues,
        "`fit().summary()`": lambda: str(model.fit().summary()),
        "`predict`": lambda: results.predict(frame),
        "`get_prediction`": lambda: results.get_prediction(frame).summary_frame(),
        "`effects`": lambda: results.effects("x0"),
        "`contrast`": lambda: results.contrast("x0 - x1"),
        "`update`": lambda: model.update(". ~ . - x0"),
        "`summary_table`": lambda: str(summary_table([results, results], terms=["x0"])),
        "`get_influence`": lambda: results.get_influence().summary_frame(),
        "`compare`, 5 draws": lambda: compare(model, ["ols", "gcv", "prk"], n_draws=5),
        **{f"`plot_{plot}`": drawing(f"plot_{plot}") for plot in plots},
        "`save`": lambda: results.save(file),
        "`load`": lambda: load(file),
    }


def model_kinds(frame, file):
    """Each task builds its model anew, except those that use results."""
    rng, columns = np.random.default_rng(0), list(frame.columns[:-1])
    score = (frame["y"] - frame["y"].mean()) / frame["y"].std()
    events = frame.assign(y=score + rng.logistic(size=len(frame)) > 0)
    counts = frame.assign(y=rng.poisson(np.exp(score / 2)))
    holes = frame.mask((rng.random(frame.shape) < 0.02) & (frame.columns != "y"))
    curved, lags = "y ~ . - x0 + s(x0)", {"lags": columns[1:11]}

    def fit(data, formula="y ~ .", **options):
        return RidgePrK.from_formula(formula, data, **options).fit()

    def summary(*arguments, **options):
        return lambda: str(fit(*arguments, **options).summary())

    risks, filled = fit(events, family="binomial"), fit(holes, missing="impute")
    return {
        "build, fit and summary": summary(frame),
        '... `family="binomial"`': summary(events, family="binomial"),
        '... `family="poisson"`': summary(counts, family="poisson"),
        '... `missing="impute"`': summary(holes, missing="impute"),
        "... `bounds=(0, None)`": summary(frame, bounds=(0, None)),
        "... `s(x)`": summary(frame, curved),
        "... `smooth=`, ten columns": summary(frame, smooth=lags),
        "... `unpenalized=`, with its test": summary(frame, unpenalized="x0"),
        "binomial `effects`": lambda: risks.effects("x0"),
        "`get_prediction` with holes": lambda: filled.get_prediction(holes).summary_frame(),
        "`contributions`": lambda: risks.contributions(frame),
        "`save` and `load` with a filling": lambda: (filled.save(file), load(file)),
    }


def by_shape(tasks_of, shapes):
    columns = []
    with tempfile.TemporaryDirectory() as folder:
        for shape in shapes:
            calls = tasks_of(make_frame(*shape), Path(folder) / "fit")
            columns.append({task: milliseconds(call, 0.1) for task, call in calls.items()})
    print_header("task", *(f"{n:,} x {p:,}" for n, p in shapes))
    for task in columns[0]:
        print_row(task, *(column[task] for column in columns))


def growth():
    print_header("rows x columns", "fit and summary, ms", "peak extra memory, MB", "the table, MB")
    for n, p in [(100_000, 20), (1_000_000, 20), (10_000_000, 20), (200, 20_000)]:
        frame = make_frame(n, p)

        def fit(frame=frame):
            return str(RidgePrK.from_formula("y ~ .", frame).fit().summary())

        time = milliseconds(fit)
        tracemalloc.start()
        fit()
        print_row(
            f"{n:,} x {p:,}", time, tracemalloc.get_traced_memory()[1] / 1e6, n * (p + 1) * 8e-6
        )
        tracemalloc.stop()


PARTS = {
    "statsmodels": against_statsmodels,
    "tasks": lambda: by_shape(tasks, SHAPES),
    "kinds": lambda: by_shape(model_kinds, KIND_SHAPES),
    "growth": growth,
}

if __name__ == "__main__":
    plt.switch_backend("Agg")
    with threadpool_limits(1):
        for part in parser_with_parts(__doc__, PARTS).parse_args().only:
            PARTS[part]()
