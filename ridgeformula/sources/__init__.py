"""The training rows of a model, from a formula and a table or from arrays."""
