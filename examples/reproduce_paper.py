"""Tables 2, 3 and 4 and Figure 1 of Luebke, Czogiel and Weihs (2004), beside the paper's values.

It writes figure1.pdf in the current folder.
"""

import pandas as pd

from ridgeformula import RidgePrK, compare, datasets
from ridgeformula.simulation import factorial_study

METHODS = ["ols", "gcv-paper", "prk-paper"]
PAPER = {
    "logrel": {
        "ols": [0.240, 0.000, 0.178, 0.177, 0.000, 0.000],
        "gcv-paper": [0.022, -0.001, 0.004, 0.014, -0.010, 0.002],
        "prk-paper": [0.017, -0.001, 0.001, 0.010, -0.003, 0.001],
    },
    "k": {
        "gcv-paper": [13.172, 2.124, 10.357, -4.331, -10.451, -0.394],
        "prk-paper": [27.493, 5.894, 17.534, -10.489, 2.517, -0.020],
    },
}

study = factorial_study()
for table, outcome in [(2, "logrel"), (3, "k")]:
    effects, pvalues = study.effects(outcome), study.pvalues(outcome)
    columns = {
        method: pd.DataFrame({"paper": paper, "ours": effects[method], "p": pvalues[method]})
        for method, paper in PAPER[outcome].items()
    }
    print(f"Table {table}: regression of {outcome} on the coded factors")
    print(pd.concat(columns, axis=1).round(3).to_string(), end="\n\n")
study.plot().figure.savefig("figure1.pdf")

model = RidgePrK.from_formula("mort ~ .", datasets.load("pollution"), standardize=False)
medians = {"paper, 80 draws": pd.Series([0.784, 0.659, 0.489], METHODS)}
for scheme in ("e0", "holdout"):
    losses = compare(model, METHODS, scheme=scheme, n_draws=800).losses
    medians[f"ours, 800 draws, {scheme}"] = losses.median()
print("Table 4: median MSEP on the pollution data")
print(pd.DataFrame(medians).T.round(3).to_string())
