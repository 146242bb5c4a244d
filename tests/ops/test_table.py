"""Every example of every op: on the tape, in a graph, in forward mode and at second order."""

import doctest

import jax
import numpy as np
import pytest

import minigrad as mg
from minigrad.engine import NO_GRADIENT
from tests.support import assert_close, built_in_ops

OPS = built_in_ops()
CASES = [
    pytest.param(op, example, id=f"{op.family}-{name}-{i}")
    for name, op in OPS.items()
    for i, example in enumerate(op.examples)
]
STEP = 1e-4


@pytest.fixture(autouse=True)
def _bound_jax_caches(request, seen=[0]):  # noqa: B006
    seen[0] += 1
    if seen[0] % 100 == 0:
        jax.clear_caches()


def like(rng, x):
    """Random values with the shape and dtype of x. A cotangent of ones lets wrong rules pass."""
    values = rng.uniform(0.5, 1.5, x.shape) * rng.choice([-1, 1], x.shape)
    if np.dtype(x.dtype).kind == "c":
        values = values + 1j * rng.uniform(-1, 1, x.shape)
    return np.asarray(values, x.dtype)


def floats_of(f):
    return lambda *xs: [y for y in jax.tree.leaves(f(*xs)) if y.spec.differentiable]


def difference(f, xs, vs):
    """The derivative of f along vs, by a five-point stencil in NumPy."""

    def at(k):
        moved = [np.asarray(x + k * STEP * v) for x, v in zip(xs, vs, strict=True)]
        return [np.asarray(y) for y in f(*moved)]

    rows = zip(at(-2), at(-1), at(1), at(2), strict=True)
    return [(a - 8 * b + 8 * c - d) / (12 * STEP) for a, b, c, d in rows]


def pairing(us, vs):
    return sum(np.sum(np.asarray(u) * np.asarray(v)).real for u, v in zip(us, vs, strict=True))


@pytest.mark.parametrize(("op", "example"), CASES)
def test_op(op, example):
    call, xs = example.bind(op)
    f, rng = floats_of(call), np.random.default_rng(1)
    ys = f(*xs)
    if op.kind is NO_GRADIENT or not xs or not ys:
        assert_close(mg.jit(call)(*xs), call(*xs))
        assert not any(np.any(t.numpy()) for t in mg.jvp(f, xs, xs)[1])
        return
    gs, vs = [like(rng, y) for y in ys], [like(rng, x) for x in xs]

    def gradient(*xs):
        return mg.vjp(f, *xs)[1](gs)

    def second_order(*xs):
        return mg.vjp(gradient, *xs)[1](tuple(vs))

    def everything(*xs):
        tangents = mg.jvp(f, xs, vs)[1]
        return f(*xs), gradient(*xs), tangents, second_order(*xs), mg.jvp(gradient, xs, vs)[1]

    values, gradients, tangents, reverse_twice, forward_over_reverse = mg.jit(everything)(*xs)
    same = {"rtol": 1e-8, "atol": 1e-10}
    near = {"rtol": 1e-6, "atol": 1e-6}
    assert_close(ys, values, **same)
    assert_close(gradient(*xs), gradients, **same)
    assert_close(mg.jvp(f, xs, vs)[1], tangents, **same)
    assert_close(reverse_twice, forward_over_reverse, **same)
    assert [g.dtype for g in gradients] == [x.dtype for x in xs]

    assert_close(gradients, jax.jit(lambda *xs: jax.vjp(mg.to_jax(f), *xs)[1](gs))(*xs), **same)
    slopes = difference(f, xs, vs)
    assert_close(tangents, slopes, **near)
    assert_close(pairing(gradients, vs), pairing(gs, slopes), **near)
    assert_close(list(reverse_twice), difference(gradient, xs, vs), **near)


@pytest.mark.parametrize("op", OPS.values(), ids=lambda op: f"{op.family}-{op.name}")
def test_op_has_example_docstring_and_float32(op):
    assert op.examples, "state an @example for each op"
    scope = {"mg": mg, "np": np, "jax": jax}
    docstring = doctest.DocTestParser().get_doctest(op.__doc__, scope, op.name, None, 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(docstring)
    assert result.attempted and not result.failed

    call, xs = op.examples[0].bind(op, np.float32)
    f = floats_of(call)
    if op.kind is NO_GRADIENT or not xs:
        return

    def value_and_gradient(*xs):
        ys, pullback = mg.vjp(f, *xs)
        return ys, pullback([like(np.random.default_rng(1), y) for y in ys])

    ys, gradients = mg.jit(value_and_gradient)(*xs)
    assert [g.dtype for g in gradients] == [x.dtype for x in xs]
    assert op.name == "astype" or all(y.dtype in (np.float32, np.complex64) for y in ys)
    assert_close((ys, gradients), value_and_gradient(*op.examples[0].bind(op)[1]), 2e-3, 2e-4)
