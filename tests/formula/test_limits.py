import subprocess
import sys
import textwrap

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")


def run_capped(code, gigabytes):
    """Run code in a process that cannot have more memory than this, and return what it prints."""
    start = f"""
        import os, resource
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        import numpy as np, pandas as pd
        from ridgeformula import RidgeError, RidgePrK
        resource.setrlimit(resource.RLIMIT_AS, ({gigabytes} * 2**30,) * 2)
        rng = np.random.default_rng(0)
    """
    script = textwrap.dedent(start) + textwrap.dedent(code)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_formulas_past_the_limits_are_refused_within_2_gb():
    messages = run_capped(
        """
        wide = pd.DataFrame(rng.normal(size=(3000, 501))).add_prefix("x")
        long = pd.DataFrame(rng.integers([900, 900, 19000, 9], size=(200000, 4)), columns=[*"abcy"])
        for formula, data in [
            ("x0 ~ .^3", wide),
            ("x0 ~ .^2", wide),
            ("x0 ~ .^400", wide),
            ("x0 ~ " + "*".join(wide.columns[1:41]), wide),
            ("x0 ~ " + ":".join(f"I(x{j} > 0)" for j in range(1, 30)), wide),
            ("y ~ C(a):C(b)", long),
            ("y ~ C(c)", long),
            ("y ~ C(a) * poly(b, 20)", long),
            ("y ~ bs(a, df=10^9)", long),
        ]:
            try:
                RidgePrK.from_formula(formula, data)
            except RidgeError as error:
                print(error)
        """,
        gigabytes=2,
    )
    expected = [
        "20,833,750 terms",
        "GB of memory",
        "10^15",
        "terms",
        "29 factors",
        "810,000 columns",
        "10,000 levels",
        "GB of memory",
        "df",
    ]
    for message, part in zip(messages, expected, strict=True):
        assert part in message


def test_memory_grows_no_faster_than_the_job_needs():
    tall, wide = run_capped(
        """
        import tracemalloc
        for shape in [(1_000_000, 21), (200, 20_001)]:
            data = pd.DataFrame(rng.normal(size=shape)).add_prefix("x")
            tracemalloc.start()
            str(RidgePrK.from_formula("x0 ~ .", data).fit().summary())
            print(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        """,
        gigabytes=3,
    )
    assert int(tall) < 1.5 * 160e6
    assert int(wide) < 500e6


def test_the_bootstrap_stays_within_memory_for_any_number_of_responses():
    peaks = run_capped(
        """
        import tracemalloc
        from ridgeformula import PrK
        x = rng.normal(size=(3000, 120))
        model = RidgePrK(x.sum(axis=1) + 9 * rng.normal(size=3000), x)
        for prk in [PrK(10, 10_000), PrK(1, 10_000, test_size=1 / 3)]:
            tracemalloc.start()
            assert len(model.fit(prk).k_distribution) == prk.n_splits * prk.n_reps
            print(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        """,
        gigabytes=2,
    )
    assert max(map(int, peaks)) < 100e6
