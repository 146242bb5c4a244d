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


def by_scan(w, steps=4):
    return mg.scan(lambda h, i: (mg.tanh(w @ h + w[i]), None), X[0], mg.arange(steps))[0].sum()


def by_while_loop(w, steps=4):
    trip = lambda s: (s[0] + 1, mg.tanh(w @ s[1] + w[s[0]]))
    return mg.while_loop(lambda s: s[0] < steps, trip, (0, X[0]))[1].sum()


@both_ways
@pytest.mark.parametrize("steps", [0, 4])
@pytest.mark.parametrize("loop", [by_scan, by_while_loop])
def test_loops_sum_over_their_steps_in_the_same_way(run, loop, steps, monkeypatch):
    monkeypatch.setitem(globals(), "X", rng.normal(size=(1, 12)))
    w = rng.normal(size=(12, 12)) / 3

    def both(lib, f):
        loss = lambda w: f(w * w if lib is jax else mg.square(w), steps)
        return lib.value_and_grad(lambda w: (lib.grad(loss)(w) ** 2).sum())

    want = jax.jit(both(jax, mg.to_jax(by_scan)))(w)
    assert_close(run(both(mg, loop))(w), want, atol=1e-11)
    assert_close(run(mg.jacfwd(mg.grad(loop)))(w), jax.hessian(mg.to_jax(by_scan))(w), atol=1e-11)
