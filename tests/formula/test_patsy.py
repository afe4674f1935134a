"""The parts of patsy that are used here and that its manual does not promise."""

import tokenize

import numpy as np
import patsy
import pytest
from numpy.testing import assert_allclose
from patsy.parse_formula import parse_formula
from patsy.tokens import pretty_untokenize
from patsy.util import SortAnythingKey


def shape(node):
    return (node.type, *map(shape, node.args)) if node.args else (node.type, node.token.extra)


def test_the_parse_tree_has_the_nodes_that_are_expanded():
    a, b = ("PYTHON_EXPR", "_1"), ("PYTHON_EXPR", "_2")
    crossed = ("**", ("/", ("*", a, b), (":", a, b)), ("NUMBER", "2"))
    right = ("-", ("+", ("-", ("ONE", "1")), crossed), ("ZERO", "0"))
    tree = parse_formula("_0 ~ - 1 + ( _1 * _2 / _1 : _2 ) ** 2 - 0")
    assert shape(tree) == ("~", ("PYTHON_EXPR", "_0"), right)
    assert shape(parse_formula("_1")) == ("~", a)


def test_names_are_spaced_as_saved_files_have_them():
    words = ["f", "(", "-", "a", "+", "b", ",", "k", "=", "2", ")"]
    tokens = [(tokenize.NAME if word.isalnum() else tokenize.OP, word) for word in words]
    assert pretty_untokenize(tokens) == "f(-a + b, k=2)"


def test_levels_of_mixed_types_can_be_sorted():
    assert sorted(["b", 10, "B", 2], key=SortAnythingKey) == [2, 10, "B", "b"]


def test_a_stateful_transform_shows_its_class():
    learner = patsy.center.__patsy_stateful_transform__()
    learner.memorize_chunk(np.array([1.0, 3.0]))
    learner.memorize_finish()
    assert_allclose(learner.transform(np.array([5.0])), 3)


@pytest.mark.parametrize("spline", [patsy.cr, patsy.cc])
def test_a_cubic_spline_checks_its_options_in_order_and_takes_no_rows(spline):
    checker = spline.__patsy_stateful_transform__()
    checker.memorize_chunk(np.arange(9.0), 4, None, 5, 2, None)
    with pytest.raises(ValueError, match="lower_bound"):
        checker.memorize_finish()
    assert len(spline(np.zeros(0), knots=[1, 2], lower_bound=0, upper_bound=3)) == 0


def test_contrasts_keep_their_arguments_as_attributes():
    assert (patsy.Treatment(2).reference, patsy.Sum(1).omit) == (2, 1)
    # An integer is a level if there is such a level, and else a position.
    assert patsy.Treatment(1).code_without_intercept([1, 5]).column_suffixes == ["[T.5]"]
    assert patsy.Treatment(1).code_without_intercept([4, 5]).column_suffixes == ["[T.4]"]


def test_one_row_of_stand_ins_gives_the_codings():
    factor = patsy.LookupFactor("0")
    row = {"0": patsy.builtins.C(["a"], None, ["a", "b"])}
    terms = [patsy.INTERCEPT, patsy.Term([factor])]
    info = patsy.design_matrix_builders([terms], lambda: [row], patsy.EvalEnvironment([]))[0]
    (subterm,) = info.term_codings[terms[1]]
    assert subterm.factors == (factor,)
    assert_allclose(subterm.contrast_matrices[factor].matrix, [[0], [1]])


def test_the_callers_namespace_is_not_a_plain_dict():
    assert not isinstance(patsy.EvalEnvironment.capture().namespace, dict)
