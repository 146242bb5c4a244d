import numpy as np
import pytest

import minigrad as mg
from tests.checking.rules import with_rule

X = np.array([1.0, -1.0, 0.0])


@pytest.mark.parametrize(
    ("f", "x", "op", "phase"),
    [
        (lambda x: mg.sum(mg.sin(mg.log(x))), X, "log", "forward"),
        (lambda x: mg.exp(x) / mg.exp(x), 1000.0, "exp", "forward"),
        (mg.exp, np.float32(100), "exp", "forward"),
        (lambda x: 1 / (1 + mg.exp(-x)), -1000.0, "exp", "forward"),  # only the gradient shows it
        (lambda x: mg.sqrt(mg.sum(x * x)), np.zeros(3), "sqrt", "backward"),
        (mg.sqrt, 0, "sqrt", "backward"),
        (mg.grad(mg.sqrt), 0.0, "sqrt", "backward"),
        (lambda x: mg.where(x > 0, mg.log(x), 0) + mg.arcsin(2 * x), X, "arcsin", "forward"),
        (lambda x: (mg.log(x) + 1 / (x - 1))[0], X, "divide", "forward"),
        (lambda x: mg.exp(mg.log(x * x)) + mg.sqrt(x), X, "sqrt", "forward"),
        (lambda x: mg.nn.softmax(mg.where(x > 5, x, -np.inf)), X, "softmax", "forward"),
        (mg.jit(mg.vmap(mg.log1p)), X, "log1p", "forward"),
        (lambda x: mg.scan(lambda c, t: (c / t, c), 1.0, x)[0], X, "divide", "forward"),
        (with_rule(mg.sin, lambda g, x: g / x), X, "custom", "backward"),
        (with_rule(mg.sin, lambda g, x: g.numpy() * np.nan), X, "custom", "backward"),
        (mg.sin, np.array([0, np.nan]), "input", "forward"),
    ],
)
def test_first_op_that_matters(f, x, op, phase):
    source = mg.find_nan(f, x)
    assert (source.op, source.phase) == (op, phase), source


@pytest.mark.parametrize(
    "f",
    [
        mg.sin,
        lambda x: mg.where(x > 0, mg.sqrt(x), 0),
        lambda x: mg.log(x)[0],
        lambda x: mg.nn.softmax(mg.where(x > 0, x, -np.inf)),
        lambda x: (mg.log(x), 1.0)[1],
    ],
)
def test_harmless_ones_are_passed_over(f):
    assert mg.find_nan(f, X) is None


def test_it_gives_the_line_the_inputs_and_a_remedy():
    def model(x, axis):
        squares = x * x
        lengths = mg.sqrt(squares)
        return mg.sum(lengths, axis)

    source = mg.find_nan(model, X, 0)
    assert source.line == "lengths = mg.sqrt(squares)" and source.filename == __file__
    assert source.lineno == model.__code__.co_firstlineno + 2
    assert source.index == (2,) and source.inputs[0].tolist() == [1, 1, 0]
    assert all(words in str(source) for words in ("sqrt(0)", source.line, "small constant"))


def test_in_a_notebook_it_names_the_cell():
    shell = pytest.importorskip("IPython.core.interactiveshell").InteractiveShell()
    shell.run_cell("import minigrad as mg\nf = lambda x: mg.log(x)", store_history=True)
    source = mg.find_nan(shell.user_ns["f"], -1.0)
    assert (source.filename, source.lineno) == ("Cell In[1]", 2) and "mg.log(x)" in source.line
