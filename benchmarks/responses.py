"""Many responses, each with its own k, against scikit-learn's RidgeCV and himalaya on the CPU.

    python benchmarks/responses.py [--only tall wide] [--responses 500] [--seed 0]

Every method goes from arrays to its coefficients and penalties; ours also to each msep. The peers
get 20 alphas after StandardScaler. RidgeCV has alpha_per_target=True and its faster gcv_mode.
himalaya, if it is installed, has five folds, and its kernel form when p > n.
"""

import importlib.util

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import make_frame, milliseconds, parser_with_parts, print_header, print_row

from ridgeformula import RidgePrK

SHAPES = {"tall": (2_000, 300), "wide": (300, 5_000)}
ALPHAS = np.logspace(-1, 6, 20)


def make_data(n, p, count, seed):
    """Training and test rows, with responses whose noise runs from a third to thrice the signal."""
    rng = np.random.default_rng([seed, 1])
    x = make_frame(n + 500, p, seed).drop(columns="y").to_numpy()
    signal = StandardScaler().fit_transform(x) @ rng.normal(size=(p, count))
    y = signal / signal.std(axis=0) + rng.normal(size=signal.shape) * np.geomspace(1 / 3, 3, count)
    return x[:n], y[:n], x[n:], y[n:]


def ours(x, y):
    results = RidgePrK(y, x).fit()
    return results.predict, results.params, results.k, results.msep


def ridge_cv(mode):
    def fit(x, y):
        scaler = StandardScaler()
        peer = RidgeCV(ALPHAS, alpha_per_target=True, gcv_mode=mode).fit(scaler.fit_transform(x), y)
        return lambda new: peer.predict(scaler.transform(new)), peer.coef_

    return fit


def himalaya(x, y):
    from himalaya import kernel_ridge, ridge

    scaler, wide = StandardScaler(), x.shape[1] > len(x)
    kind = kernel_ridge.KernelRidgeCV if wide else ridge.RidgeCV
    peer = kind(ALPHAS, cv=5, fit_intercept=True).fit(scaler.fit_transform(x), y)
    coefficients = peer.get_primal_coef() if wide else peer.coef_
    return lambda new: peer.predict(scaler.transform(new)), coefficients


def measure(fit, x, y, new_x, new_y):
    """The milliseconds of a fit, and the mean over the responses of its test MSE over var(y)."""
    last = {}
    time = milliseconds(lambda: last.update(predict=fit(x, y)[0]))
    errors = np.mean((new_y - np.asarray(last["predict"](new_x))) ** 2, axis=0)
    return time, np.mean(errors / new_y.var(axis=0))


def main():
    parser = parser_with_parts(__doc__, SHAPES)
    parser.add_argument("--responses", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    methods = {"PrK": [ours], "RidgeCV": [ridge_cv("svd"), ridge_cv("eigen")]}
    if importlib.util.find_spec("himalaya"):
        methods["himalaya"] = [himalaya]
    print_header("rows x columns", "method", "ms", "over PrK's time", "test MSE / var(y)")
    with threadpool_limits(1):
        for n, p in (SHAPES[part] for part in options.only):
            data, times = make_data(n, p, options.responses, options.seed), {}
            for name, fits in methods.items():
                times[name], error = min(measure(fit, *data) for fit in fits)
                print_row(f"{n:,} x {p:,}", name, times[name], times[name] / times["PrK"], error)


if __name__ == "__main__":
    main()
