"""The gradient of `vmap` for an input that all slices share."""

import jax
import numpy as np
import pytest

import minigrad as mg
from tests.support import assert_close, both_ways

rng = np.random.default_rng(0)
W, X, IDS = rng.normal(size=(5, 5)), rng.normal(size=(7, 5)), rng.integers(-5, 5, (7, 3))
FUNCTIONS = {
    "matrix times vector": lambda w, x, i: w @ mg.tanh(w.T @ x),
    "vector times matrix": lambda w, x, i: (2 * x) @ -(w * 3) - x @ w.reshape(25).reshape(5, 5),
    "matrices": lambda w, x, i: mg.outer(x, x) @ w @ w,
    "einsum": lambda w, x, i: mg.einsum("i,ij,j->j", x, w, mg.sin(x)),
    "elementwise": lambda w, x, i: w * x + w[0] + w.sum(),
    "solve": lambda w, x, i: mg.linalg.solve(w + 4 * mg.eye(5), x),
    "rows": lambda w, x, i: w[i] * x + w[i[0], :],
    "elements": lambda w, x, i: w[i, i] * w[1, i] + w[:, i],
    "unused": lambda w, x, i: x,
    "independent": lambda w, x, i: w @ w,
}


def total(f):
    return lambda w: mg.sum(mg.sin(mg.vmap(f, (None, 0, 0))(w, X, IDS)))


@both_ways
@pytest.mark.parametrize("f", FUNCTIONS.values(), ids=FUNCTIONS)
def test_it_matches_jax_to_second_order(run, f):
    def both(lib, loss):
        return lambda w: lib.value_and_grad(lambda w: (lib.grad(loss)(w) * W).sum())(w)

    want = jax.jit(both(jax, mg.to_jax(total(f))))(W)
    assert_close(run(both(mg, total(f)))(W), want, atol=1e-11)


@pytest.mark.parametrize("name", ["matrix times vector", "vector times matrix", "solve", "rows"])
def test_no_slice_gets_a_gradient_of_its_own(name):
    graph = mg.to_graph(mg.grad(lambda w: total(FUNCTIONS[name])(mg.tanh(w))), W)
    assert (7, 5, 5) not in [y.shape for node in graph.nodes for y in node.outputs]


@both_ways
def test_rows_that_no_slice_reads_stay_out_of_the_gradient(run):
    f = lambda table: mg.vmap(lambda t, i: t[i], (None, 0))(mg.sqrt(table), np.array([1, 1])).sum()
    assert_close(run(mg.grad(f))(np.array([-1.0, 4.0, 0.0])), [0, 0.5, 0])


@pytest.mark.parametrize("n", [0, 1, 3])
def test_any_number_of_slices(n):
    f = lambda w, xs: mg.vmap(lambda x: (w @ x).sum() + w.sum())(xs).sum()
    want = np.ones((5, 1)) * X[:n].sum(0) + n
    assert_close(mg.grad(f)(W, X[:n]), want)
    if n:
        with mg.Graph() as graph:
            w, xs = mg.placeholder((5, 5)), mg.placeholder((None, 5))
            dw = mg.gradients(f(w, xs), w)
        assert_close(graph.run(dw, {w: W, xs: X[:n]}), want)
