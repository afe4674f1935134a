"""A penalty for each block, and factors with thousands of levels.

    python benchmarks/blocks.py [FOLDER] [--only products alike unseen levels wide crossed factors]
        [--draws 10] [--seed 0] [--shrink 1] [--patience 40]

products  Main effects and products as two blocks, against one k. FOLDER is that of prediction.py.
          Products are made for the sets of at most 12 columns; columns named a_x_b or a_sq are
          taken as products already.
alike     What blocks cost when all coefficients have one distribution, and gain when not.
unseen    The coverage of 95% intervals for levels that were not in the training rows.
levels    300,000 rows with a factor of 3,000 levels, against RidgeCV and cv.glmnet.
wide      Three blocks on 1,000 x 10,000, against one k.
crossed   Factors of 1,000 and 50 levels on 50,000 rows, against lme4.
factors   6,000 factors of three levels on 100 rows.

The R packages are timed if Rscript has them. In "levels", each fit has a process of its own, and a
peer is stopped after --patience seconds. --shrink divides the sizes of the last four parts.
"""

import itertools
import multiprocessing
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits
from timing import (
    coverage,
    make_frame,
    milliseconds,
    parser_with_parts,
    print_header,
    print_row,
    read_sets,
)

from ridgeformula import RidgePrK, RidgeWarning


def against_one_k(x, y, n, blocks):
    """Train on the first n rows. `blocks` has each column's block."""
    names = pd.Series([f"x{j + 1}" for j in range(x.shape[1])]).groupby(blocks).agg(list)
    model = RidgePrK(y[:n], x[:n])
    fits = model.fit(), model.fit(blocks=names.to_dict()), model.fit("reml", blocks=names.to_dict())
    common, prk, reml = (np.mean((y[n:] - fit.predict(x[n:])) ** 2) for fit in fits)
    covered = coverage(fits[1].get_prediction(x[n:]), y[n:])
    return np.log(prk / common), np.log(reml / common), fits[1].rmsep ** 2 / prk, covered


def print_comparison(title, cases):
    """`cases` yields a label and the runs of `against_one_k`."""
    excess = "log test MSE over one k's"
    print_header(
        title, f"PrK: {excess}", "REML: the same", "PrK: reported over true MSE", "coverage"
    )
    formats, rows = ["+.3f", "+.3f", ".2f", ".1%"], []
    for label, runs in cases:
        prk, reml, honesty, covered = np.transpose(runs)
        rows.append([prk.mean(), reml.mean(), np.median(honesty), covered.mean()])
        print_row(label, *map(format, rows[-1], formats))
    print_row("mean", *map(format, np.mean(rows, axis=0), formats))


def with_products(columns):
    """The matrix of main effects and products, and each column's block. None if too wide."""
    given = columns.columns.str.contains(r"_x_|_sq$")
    x = columns.to_numpy(float)
    if given.sum() > len(given) / 2:
        return x, np.where(given, "products", "main")
    if x.shape[1] > 12:
        return None
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    pairs = np.column_stack([a * b for a, b in itertools.combinations(z.T, 2)])
    return np.hstack([z, pairs]), np.repeat(["main", "products"], [z.shape[1], pairs.shape[1]])


def products(options):
    def cases():
        for at, (name, _, data) in enumerate(read_sets(options.folder)):
            if expanded := with_products(data.drop(columns="y")):
                (x, blocks), y = expanded, data["y"].to_numpy(float)
                rng, runs = np.random.default_rng([options.seed, at]), []
                sizes = sorted({min(int(0.7 * len(y)), most) for most in (40, 80, 160)})
                for n in np.repeat(sizes, options.draws):
                    rows = rng.permutation(len(y))[: n + 600]
                    runs.append(against_one_k(x[rows], y[rows], n, blocks))
                yield name, runs

    if options.folder is None:
        print("The part on products is left out, since no folder was given.")
    else:
        print_comparison("set", cases())


def alike(options):
    def cases(first_spread):
        shapes = [(40, 20, 2), (80, 40, 4), (60, 200, 2), (200, 100, 10)]
        for at, ((n, p, count), noise) in enumerate(itertools.product(shapes, [0.5, 2])):
            rng, runs = np.random.default_rng([options.seed, at]), []
            blocks = np.repeat([f"block {b}" for b in range(count)], p // count)
            for _ in range(2 * options.draws):
                x = rng.normal(size=(n + 500, p))
                signal = x @ rng.normal(scale=np.where(blocks == "block 0", first_spread, 1))
                y = signal + rng.normal(scale=noise * signal.std(), size=len(x))
                runs.append(against_one_k(x, y, n, blocks))
            yield f"{n} x {p}, {count} blocks, noise {noise}", runs

    print_comparison("blocks alike", cases(1))
    print_comparison("one block five times as large", cases(5))


def unseen(options):
    methods = {
        "PrK, blocks": {"blocks": {"level": ["level"]}},
        "REML, blocks": {"method": "reml", "blocks": {"level": ["level"]}},
        "PrK, one k": {},
    }
    print_header("levels seen", "rows each", "their sd over the errors'", *methods)
    for at, (count, size, spread) in enumerate(itertools.product([10, 60], [3, 12], [0.5, 2])):
        rng, covered, n = np.random.default_rng([options.seed, at]), [], count * size
        codes = np.r_[np.arange(n) % count, count + np.arange(400)]
        for _ in range(3 * options.draws):
            x = rng.normal(size=(len(codes), 5))
            y = x.sum(axis=1) / 2 + spread * rng.normal(size=count + 400)[codes]
            y += rng.normal(size=len(y))
            table = pd.DataFrame(x).add_prefix("x").assign(y=y, level=[f"l{c}" for c in codes])
            model = RidgePrK.from_formula("y ~ .", table[:n])
            fits = [model.fit(**method) for method in methods.values()]
            covered.append(
                [coverage(f.get_prediction(table[n:], unknown="average"), y[n:]) for f in fits]
            )
        shares = (f"{share:.1%}" for share in np.mean(covered, axis=0))
        print_row(str(count), str(size), str(spread), *shares)


def factor_table(n, counts, seed):
    """The numbers u and v, and a factor a, b, ... for each count of levels."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"u": rng.normal(size=n), "v": rng.normal(size=n)})
    table["y"] = table.u + table.v + 3 * rng.normal(size=n)
    for name, count in zip("ab", counts, strict=False):
        codes = rng.permutation(np.r_[np.arange(count), rng.integers(count, size=n - count)])
        table[name] = pd.Categorical.from_codes(codes, [f"{name}{c}" for c in range(count)])
        table["y"] += rng.normal(size=count)[codes]
    return table


def one_large_factor(task, n, count, seed):
    """A call to time, with its data made."""
    table = factor_table(n, [count], seed)
    dummies = sparse.csr_array((np.ones(n), (np.arange(n), table.a.cat.codes)))
    x = sparse.hstack([dummies, table[["u", "v"]].to_numpy()], format="csr")
    if task == "formula":
        return lambda: str(RidgePrK.from_formula("y ~ a + u + v", table).fit().summary())
    if task == "matrix":
        return lambda: str(RidgePrK(table.y, x).fit().summary())
    if task == "RidgeCV":
        from sklearn.linear_model import RidgeCV

        return lambda: RidgeCV(np.logspace(-2, 4, 13)).fit(x, table.y)
    square = np.random.default_rng(seed).normal(size=(count, count))
    square = square @ square.T
    return lambda: np.linalg.eigh(square)


def many_small_factors(count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.choice(["low", "mid", "top"], (100, count))).add_prefix("f")
    table = table.assign(y=rng.normal(size=100) + (table.f0 == "low"))
    return lambda: str(RidgePrK.from_formula("y ~ .", table).fit(k=count).summary())


def _measure(pipe, prepare, arguments):
    str(RidgePrK(np.arange(900.0), sparse.random(900, 100, 0.1)).fit().summary())  # for the imports
    with threadpool_limits(1):
        call = prepare(*arguments)
        pipe.send("ready")
        start = time.perf_counter()
        call()
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    pipe.send((seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)))


def in_own_process(prepare, *arguments, patience=None):
    """The seconds of the call that `prepare` returns, and the whole process's peak in MB."""
    # A process started from this one would inherit its peak, and a server's children do not.
    context = multiprocessing.get_context("forkserver")
    ours, theirs = context.Pipe()
    process = context.Process(target=_measure, args=(theirs, prepare, arguments))
    process.start()
    theirs.close()
    try:
        ours.recv()
        return ours.recv() if ours.poll(patience) else (f"over {patience:g}", "")
    except EOFError:
        return "failed", ""
    finally:
        process.kill()
        process.join()


def in_r(package, table, setup, call, patience):
    """The seconds that a call takes in R, where the table is `d`."""
    if not shutil.which("Rscript"):
        return "not installed"
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder) / "table.csv", index=False)
        script = (
            f"if (!require({package}, quietly = TRUE)) {{ cat('not installed'); quit() }}; "
            f"d <- read.csv('table.csv', stringsAsFactors = TRUE); {setup}; "
            f"cat(system.time({call})[['elapsed']])"
        )
        command = ["env", "OPENBLAS_NUM_THREADS=1", "Rscript", "-e", script]
        try:
            done = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, timeout=patience + 10
            )
        except subprocess.TimeoutExpired:
            return f"over {patience:g}"
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        return "failed"
    return done.stdout if done.stdout == "not installed" else float(done.stdout)


def levels(options):
    size = n, count, seed = 300_000 // options.shrink, 3_000 // options.shrink, options.seed
    print_header(f"{n:,} rows, {count:,} levels", "seconds", "peak of the process, MB")
    print_row("formula to summary", *in_own_process(one_large_factor, "formula", *size))
    print_row("sparse matrix to summary", *in_own_process(one_large_factor, "matrix", *size))
    print_row("one eigendecomposition", *in_own_process(one_large_factor, "eigh", *size))
    peer = in_own_process(one_large_factor, "RidgeCV", *size, patience=options.patience)
    print_row("RidgeCV, 13 alphas", *peer)
    setup, call = "x <- sparse.model.matrix(~ 0 + a + u + v, d)", "cv.glmnet(x, d$y, alpha = 0)"
    seconds = in_r("glmnet", factor_table(n, [count], seed), setup, call, options.patience)
    print_row("cv.glmnet", seconds, "")


def wide(options):
    n, p = 1_000 // options.shrink, 10_000 // options.shrink
    frame = make_frame(n, p, options.seed)
    parts = np.split(frame.columns[:-1].to_numpy(), [p // 100, p // 5])
    blocks = {name: list(part) for name, part in zip(["few", "some", "many"], parts, strict=True)}

    def seconds(method, **choice):
        def call():
            results = RidgePrK.from_formula("y ~ .", frame).fit(method, **choice)
            return results.params, results.msep

        return milliseconds(call) / 1000

    print_header(f"{n:,} x {p:,}, to params and msep", "one k, s", "three blocks, s", "ratio")
    for method in ("prk", "reml"):
        one, three = seconds(method), seconds(method, blocks=blocks)
        print_row(method, one, three, three / one)


def crossed(options):
    n, count = 50_000 // options.shrink, 1_000 // options.shrink
    table = factor_table(n, [count, 50], options.seed)

    def ours():
        model = RidgePrK.from_formula("y ~ u + v + a + b", table, unpenalized=["u", "v"])
        return model.fit("reml", blocks="terms").variance_components

    print_header(f"{n:,} rows, {count:,} and 50 levels", "seconds")
    print_row("REML with blocks", milliseconds(ours) / 1000)
    call = "lmer(y ~ u + v + (1 | a) + (1 | b), d)"
    print_row("lme4", in_r("lme4", table, "invisible(gc())", call, options.patience))


def factors(options):
    count = 6_000 // options.shrink
    print_header(f"100 rows, {count:,} factors", "seconds", "peak of the process, MB")
    print_row("formula to summary", *in_own_process(many_small_factors, count, options.seed))


def main():
    parts = {f.__name__: f for f in (products, alike, unseen, levels, wide, crossed, factors)}
    parser = parser_with_parts(__doc__, parts)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shrink", type=int, default=1)
    parser.add_argument("--patience", type=float, default=40)
    options = parser.parse_args()
    warnings.simplefilter("ignore", RidgeWarning)
    with threadpool_limits(1):
        for part in options.only:
            parts[part](options)


if __name__ == "__main__":
    main()
