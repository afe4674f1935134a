"""Tables and formulas to numeric rows.

A column's way: `frames` finds it, `columns` converts it, `table` keeps its complete rows,
`expression` evaluates the terms that use it, `survey` and `coding` learn how to code them,
`design` holds what they learnt, and `assembly` turns any table into rows with it.
"""
