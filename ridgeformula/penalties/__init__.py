"""From the terms of a design and the options of a model to the penalty on each column."""
