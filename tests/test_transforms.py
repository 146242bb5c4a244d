import doctest
import gc
import importlib
import pkgutil
import weakref

import jax
import numpy as np
import pytest

import minigrad as mg
from tests.support import assert_close, both_ways

PARAMS = {"w": np.array([[0.1, 0.2, 0.3], [0.4, -0.5, 0.6]]), "b": np.array([0.3, -0.2])}
X = np.array([1.0, -2.0, 0.5])


def model(params, x):
    h = mg.tanh(params["w"] @ x + params["b"])
    return {"h": h, "total": mg.sum(h**2)}


@both_ways
@pytest.mark.parametrize("name", ["jacrev", "jacfwd", "hessian"])
def test_jacobians_of_trees_match_jax(run, name):
    f = lambda params, x: (model(params, x), x * 2)
    want = jax.jit(getattr(jax, name)(mg.to_jax(f), (0, 1), has_aux=True))(PARAMS, X)
    assert_close(run(getattr(mg, name)(f, (0, 1), has_aux=True))(PARAMS, X), want, atol=1e-14)


@both_ways
def test_vjp_jvp_and_hvp_match_jax(run):
    f = lambda params: model(params, X)["total"]
    theirs = mg.to_jax(f)
    assert_close(run(lambda p: mg.vjp(f, p)[1](2.0))(PARAMS), jax.vjp(theirs, PARAMS)[1](2.0))
    assert_close(
        run(lambda p: mg.jvp(f, (p,), (p,)))(PARAMS), jax.jvp(theirs, (PARAMS,), (PARAMS,))
    )
    want = jax.jvp(jax.grad(theirs), (PARAMS,), (PARAMS,))[1]
    assert_close(run(lambda p: mg.hvp(f, p, p))(PARAMS), want)


@both_ways
def test_integer_arguments_are_promoted(run):
    assert_close(run(mg.grad(lambda x: x**2))(3), 6.0)
    assert_close(run(mg.grad(lambda x: mg.sum(x**2)))(np.array([1, 2])), [2.0, 4.0])


def test_python_branches_work_in_every_eager_transform():
    f = lambda x: x**3 if x > 0 else 0
    assert [d(f)(2.0) for d in (mg.grad, mg.jacfwd, mg.hessian)] == [12, 12, 12]
    assert [d(f)(-2.0) for d in (mg.grad, mg.jacfwd, mg.hessian)] == [0, 0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mg.grad(mg.sin)(X), r"float64\[3\].*jacrev"),
        (lambda: mg.grad(lambda x: None)(1.0), "scalar, not None"),
        (lambda: mg.grad(mg.argmax)(X), "floating-point"),
        (lambda: mg.grad(mg.sin, 1)(1.0), "argnums is 1"),
        (lambda: mg.grad(mg.sin, has_aux=True)(1.0), "pair"),
        (lambda: mg.grad(mg.sin)(1j), "holomorphic"),
        (lambda: mg.jvp(mg.sin, X, X), "tuples"),
        (lambda: mg.jvp(mg.sin, (X,), (1.0,)), "like its primal"),
        (lambda: mg.vmap(mg.add)(X, np.ones(2)), r"\(3,\), \(2,\)"),
        (lambda: mg.vmap(mg.add, (0,))(X, X), "in_axes"),
        (lambda: mg.vmap(mg.sin, out_axes=None)(X), "out_axes"),
        (lambda: mg.jacrev(mg.sin)(np.ones(100_000)), "vjp.*jvp.*hvp"),
        (lambda: mg.jacfwd(mg.sum)(np.ones(100_000)), "jacrev.*vjp.*jvp.*hvp"),
        (lambda: mg.hessian(mg.sum)(np.ones(100_000)), "vjp.*jvp.*hvp"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_complex_gradients_follow_jax():
    f = lambda z: mg.abs(z * z + 1j) ** 2
    assert_close(mg.grad(f)(1 + 2j), jax.grad(mg.to_jax(f))(1 + 2j))
    assert_close(mg.grad(mg.sin, holomorphic=True)(1j), np.cos(1j))


@both_ways
def test_vmap_axes_and_gradients_match_jax(run):
    xs = np.random.default_rng(0).normal(size=(3, 5))

    def loss(vmap, model):
        def f(params, xs):
            out = vmap(model, (None, 1), {"h": 1, "total": 0})(params, xs)
            return (out["h"] * out["total"]).sum()

        return f

    want = jax.grad(loss(jax.vmap, mg.to_jax(model)), (0, 1))(PARAMS, xs)
    assert_close(run(mg.grad(loss(mg.vmap, model), (0, 1)))(PARAMS, xs), want)
    assert_close(run(mg.jacfwd(loss(mg.vmap, model), (0, 1)))(PARAMS, xs), want)
    assert_close(run(mg.vmap(lambda a: mg.vmap(lambda b: a * b)(X)))(X), np.outer(X, X))


@both_ways
def test_vmap_keeps_run_time_checks(run):
    with pytest.raises(IndexError, match="7"):
        run(mg.vmap(lambda i: mg.tensor(X)[i]))(np.array([0, 7]))


def test_a_jitted_physics_informed_loss_has_its_third_derivative():
    def loss(lib, net):
        def f(params, ts):
            u = lambda t: net(params, t)
            return ((lib.vmap(lib.grad(lib.grad(u)))(ts) + lib.vmap(u)(ts)) ** 2).mean()

        return lib.jit(lib.grad(f))

    net = lambda params, t: model(params, t * X)["total"]
    ts = np.linspace(0, 1, 4)
    assert_close(loss(mg, net)(PARAMS, ts), loss(jax, mg.to_jax(net))(PARAMS, ts))


def test_checkpoint_saves_memory_and_changes_nothing():
    def block(x):
        for _ in range(10):
            x = mg.sin(x)
        return x

    x, tapes = mg.linspace(0, 1, 1000), []
    for f in (block, mg.checkpoint(block)):
        with mg.Tape(x) as tape:
            y = mg.sum(f(f(x)))
        tapes.append((tape.nbytes, tape.gradient(y, x)))
    assert tapes[0][0] > 6 * tapes[1][0]
    assert_close(tapes[0][1], tapes[1][1])
    assert_close(mg.jit(mg.hessian(mg.checkpoint(block)))(0.5), mg.hessian(block)(0.5))
    assert "optimization_barrier" in mg.to_graph(mg.grad(mg.checkpoint(block)), 0.5).stablehlo()


@both_ways
@pytest.mark.parametrize("make", [jax.random.key, jax.random.PRNGKey])
def test_random_keys_pass_through(run, make):
    key = make(0)
    keys = jax.random.split(key, 3)
    noisy = lambda x, key: x * mg.random.normal(key)
    want = jax.vmap(jax.random.normal)(keys)
    assert_close(run(mg.vmap(mg.grad(mg.checkpoint(noisy))))(X, keys), want)
    assert_close(
        run(lambda x, k: mg.scan(lambda c, k: (c, noisy(c, k)), x, mg.random.split(k, 3))[1])(
            1.0, key
        ),
        want,
    )


def test_a_returned_key_is_jaxs_again():
    key = mg.jit(lambda key: mg.random.split(key)[0])(jax.random.key(0))
    assert key == jax.random.split(jax.random.key(0))[0]


def test_docstrings_outside_the_ops():
    found = pkgutil.walk_packages(mg.__path__, "minigrad.")
    names = [m.name for m in found if not m.name.startswith(("minigrad.ops", "minigrad.__main__"))]
    scope = {"mg": mg, "np": np, "jax": jax}
    results = [doctest.testmod(importlib.import_module(name), extraglobs=scope) for name in names]
    assert sum(r.attempted for r in results) > 30 and not any(r.failed for r in results)


@both_ways
def test_keys_pass_through_vjp_and_jvp(run):
    key, f = jax.random.key(0), lambda x, key: x * mg.random.normal(key, (3,))
    noise, nothing = jax.random.normal(key, (3,)), np.zeros((), jax.dtypes.float0)
    assert_close(run(lambda x, key: mg.vjp(f, x, key)[1](X))(X, key), (X * noise, 0))
    assert_close(run(lambda x, key: mg.jvp(f, (x, key), (X, nothing))[1])(X, key), X * noise)


def test_jax_random_in_a_trace_points_to_ours():
    with pytest.raises((TypeError, ValueError), match=r"mg\.random"):
        mg.jit(jax.random.split)(jax.random.key(0))


def test_checkpoint_frees_its_inputs_without_the_garbage_collector():
    gc.disable()
    try:
        x = mg.ones(3)
        alive = weakref.ref(x)
        mg.checkpoint(mg.sin)(x)
        mg.checkpoint(mg.sin)(mg.ones(3))
        del x
        assert alive() is None
    finally:
        gc.enable()


def test_other_libraries_never_cut_a_gradient_quietly():
    x = mg.ones(2)
    with mg.Tape(x):
        for cut in (
            lambda: mg.to_jax(lambda: x)(),
            lambda: np.put_along_axis(np.zeros(2), np.arange(2), x, 0),
            lambda: np.fill_diagonal(np.eye(2), x),
        ):
            with pytest.raises(mg.GradientError, match="cut its gradient"):
                cut()
