"""The glmnet session of Dan A. Simovici's slides "Ridge Regression in R", step by step.

It writes plotcvfit.pdf in the current folder. The best lambda depends on the random folds.
"""

import numpy as np

from ridgeformula import KFold, RidgePrK, datasets

cars = datasets.load("mtcars")
model = RidgePrK.from_formula("hp ~ mpg + wt + drat", cars)

lambdas = np.logspace(3, -2, 51)
ks = model.k_from("glmnet", lambdas)
print("Every tenth step of the path:", model.path(ks[::10]).round(2), sep="\n")

results = model.fit(KFold(n_folds=10, ks=ks))
results.plot_selection().figure.savefig("plotcvfit.pdf")
print(f"\nBest lambda: {results.k_as('glmnet'):.4g} (k = {results.k:.4g})")

predicted = results.predict(cars)
print("\nPredictions:", predicted.head().round(1).to_string(), sep="\n")
print(f"\nR-squared: {results.rsquared:.6f}")

slides = model.fit(k=model.k_from("glmnet", 10**0.5))
print(f"R-squared at the slides' lambda, 3.162: {slides.rsquared:.6f}")
