import doctest
import importlib

import jax
import numpy as np
import pytest

import minigrad as mg
from minigrad.checking.complex_step import ANALYTIC, complex_step_obstacle
from minigrad.checking.differences import ORDERS, difference
from minigrad.engine import NO_GRADIENT
from tests.support import assert_close

ACCURACY = {"forward": 1e-6, "central": 1e-9, "richardson": 1e-11, "complex": 1e-15}


@pytest.mark.parametrize("method", ORDERS)
def test_default_steps_suit_each_entry(method):
    x = np.array([1e-12, 1e-7, 0.5, 2.0])
    for f, slope in [(mg.exp, np.exp(x)), (mg.log, 1 / x)]:
        assert_close(np.diag(mg.numerical_gradient(f, x, method)), slope, ACCURACY[method])
    assert_close(mg.numerical_gradient(mg.square, 1e12, method), 2e12, ACCURACY[method])


@pytest.mark.parametrize("method", ORDERS)
def test_error_shrinks_at_the_stated_order(method):
    errors = [abs(difference(np.exp, 0.0, 1.0, h, method) - 1) for h in (0.1, 0.05)]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(ORDERS[method], abs=0.05)


def test_trees_integers_complex_numbers_and_float32():
    f = lambda p: mg.sum(p["w"] ** 2) * p["n"] + mg.abs(p["z"])
    x = {"w": np.float32([1, 2]), "n": 3, "z": 3 + 4j}
    assert_close(mg.numerical_gradient(f, x), mg.grad(f)(x), 1e-8)
    assert mg.numerical_gradient(mg.exp, 1.0, step=1e-9, dtype=np.float32) == 0


def test_bad_input():
    with pytest.raises(ValueError, match="richardson"):
        mg.numerical_gradient(mg.sin, 1.0, "backward")
    with pytest.raises(ValueError, match="positive"):
        mg.numerical_gradient(mg.sin, 1.0, step=0.0)
    with pytest.raises(TypeError, match="one result"):
        mg.numerical_gradient(lambda x: (x, x), 1.0)


@pytest.mark.parametrize("name", sorted(ANALYTIC))
def test_complex_step_is_right_through_each_listed_op(name):
    op = mg.registry()[name]
    call, xs = op.examples[0].bind(op)
    f = lambda *xs: jax.tree.leaves(call(*xs))[0]
    if op.kind is NO_GRADIENT:  # it must answer as it does for real numbers
        assert_close(np.real(f(*[x + 1e-30j for x in xs]).numpy()), f(*xs))
        return
    assert complex_step_obstacle(lambda xs: f(*xs), xs) is None
    vs = [np.cos(7 * x) for x in xs]
    for scale in (1.0, -1.0, 1e-6, 30.0):
        moved = [scale * x for x in xs]
        if not complex_step_obstacle(lambda xs: f(*xs), moved):
            slope = f(*[x + 1e-30j * v for x, v in zip(moved, vs, strict=True)]).numpy().imag
            assert_close(slope / 1e-30, mg.jvp(f, moved, vs)[1], 1e-10, 1e-13)


@pytest.mark.parametrize(
    "f",
    [
        mg.abs,
        mg.nn.softplus,
        mg.jit(mg.linalg.norm),
        lambda x: (-x) ** 2.0,
        lambda x: mg.log(-x),
        lambda x: mg.abs(mg.stop_gradient(x)),
        lambda x: x * 1j,
        mg.custom_gradient(lambda x: (mg.abs(x), lambda g: g)),
        lambda x: mg.define_op("mine", lambda x: x, lambda g, y, x: g)(x),
    ],
)
def test_complex_step_is_refused_where_it_could_mislead(f):
    with pytest.raises(ValueError, match="complex step"):
        mg.numerical_gradient(f, np.array([1.0, 2.0]), "complex")


@pytest.mark.parametrize("name", ["differences", "complex_step", "verdict", "nan", "ops"])
def test_docstrings(name):
    module = importlib.import_module(f"minigrad.checking.{name}")
    result = doctest.testmod(module, extraglobs={"mg": mg, "np": np})
    assert result.attempted and not result.failed
