"""Mortality and air pollution in 60 US cities: fit, summarise and predict."""

from ridgeformula import RidgePrK, datasets

data = datasets.load("pollution")
formula = """mort ~ prec + jant + jult + ovr65 + popn + educ + hous + dens + nonw + wwdrk + poor
                    + hc + nox + so2 + humid"""
results = RidgePrK.from_formula(formula, data).fit()

print(results.summary())
print(f"\nk = {results.k:.2f}, MSEP / var(y) = {results.msep:.3f}")
print("\nThe 200 k_i:", results.k_distribution.describe().round(1).to_string(), sep="\n")
print("\nPredictions:", results.predict(data.head()).round(1).to_string(), sep="\n")
