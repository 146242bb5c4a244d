"""The math ops against NumPy and SciPy: values, dtypes, shapes, errors and costs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import minigrad as mg
from minigrad.engine.kernels import cache
from tests.support import assert_close, both_ways

RNG = np.random.default_rng(0)
X = RNG.uniform(0.1, 0.9, (2, 3, 4))
HOLOMORPHIC = """negative reciprocal square sqrt exp exp2 expm1 log log1p log2 log10 sin cos tan
    arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh""".split()  # noqa: SIM905


def test_complex_functions_in_all_four_quadrants():
    z = np.array([0.4 + 0.3j, -1.5 + 0.6j, -0.7 - 1.4j, 2.0 - 0.2j])
    g, step = np.full(4, 1 - 2j), 1e-6

    def everything(z):
        pairs = [mg.vjp(getattr(mg, name), z) for name in HOLOMORPHIC]
        return [(y, pullback(g)[0]) for y, pullback in pairs]

    functions = [getattr(np, name) for name in HOLOMORPHIC]
    right = [(f(z), g * (f(z + step) - f(z - step)) / (2 * step)) for f in functions]
    assert_close(mg.jit(everything)(z), right, rtol=1e-7)


def test_the_sign_of_a_complex_number_has_a_gradient():
    z = np.array([3 + 4j, -1j])
    right = jax.grad(lambda z: jnp.sum((z / abs(z)).real))(z)
    assert_close(mg.grad(lambda z: mg.sum(mg.sign(z).real))(z), right)


CALLS = [
    lambda m, x: m.sum(x, (0, -1), keepdims=True),
    lambda m, x: m.sum(x, ()),
    lambda m, x: m.sum(x, dtype=np.float32),
    lambda m, x: m.mean(x > 0.5, axis=1),
    lambda m, x: m.var(x, (1, 2), ddof=1.5),
    lambda m, x: m.std(x + 1j * x**2, -1, keepdims=True),
    lambda m, x: m.std((10 * x).astype(np.int32)),
    lambda m, x: m.cumsum((100 * x).astype(np.int8)),
    lambda m, x: m.cumprod(x, -2),
    lambda m, x: m.diff(x, 2, axis=1),
    lambda m, x: m.clip(x, a_min=None, a_max=0.5),
    lambda m, x: m.clip((10 * x).astype(int), 3, None),
    lambda m, x: m.round((1000 * x).astype(int), -2),
    lambda m, x: m.dot(x, x[0].T),
    lambda m, x: m.dot(x[0, 0], x.transpose(0, 2, 1)),
    lambda m, x: m.dot(2.0, x),
    lambda m, x: m.outer(x[0], x[1, 0]),
    lambda m, x: m.tensordot(x, x, ([0, 2], [0, -1])),
    lambda m, x: m.tensordot(x[0, 0], x[0], 0),
    lambda m, x: m.tensordot(x, x[0]),
    lambda m, x: m.trace(x, 1, -2, -1),
    lambda m, x: m.angle(x - 0.5),
    lambda m, x: (10 * x).astype(int) ** 2.0,
    lambda m, x: (10 * x).astype(int) ** 7,
    lambda m, x: x.astype(np.float32) ** -2 / 3,
]


def test_calls_mean_what_they_do_in_numpy():
    got = mg.jit(lambda x: [call(mg, x) for call in CALLS])(X)
    right = [call(np, X) for call in CALLS]
    assert_close(got, right, rtol=1e-6)
    assert [y.dtype for y in got] == [y.dtype for y in right]


def test_special_functions_mean_what_they_do_in_scipy():
    names = ["erf", "erfc", "erfinv", "ndtri", "gammaln", "digamma", "logsumexp"]
    got = mg.jit(lambda x: [getattr(mg, name)(x) for name in names])(X)
    assert_close(got, [getattr(special, name)(X) for name in names])


@pytest.mark.parametrize(("shape", "axis"), [((), None), ((0, 3), 1), ((2, 0), 1), ((2, 3), ())])
def test_reductions_of_scalars_and_empty_arrays(shape, axis):
    x = np.full(shape, 0.5)

    def total(m, logsumexp):
        reductions = [m.sum, m.prod, m.mean, m.var, m.cumsum, m.cumprod][: 4 if axis == () else 6]
        return lambda x: (
            m.sum(m.exp(logsumexp(x, axis)))
            + sum(m.sum(m.where(m.isnan(y), 0, y)) for y in (f(x, axis) for f in reductions))
        )

    got = mg.jit(mg.value_and_grad(total(mg, mg.logsumexp)))(x)
    assert_close(got, jax.jit(jax.value_and_grad(total(jnp, jax.nn.logsumexp)))(x))


def test_an_unknown_length():
    def loss(x, ids, w):
        parts = [f(x, axis=0) for f in (mg.mean, mg.prod, mg.max, mg.logsumexp, mg.cumprod)]
        parts += [mg.var(x, ddof=1), mg.std(x, 0), mg.cumsum(x, exclusive=True), mg.prod(x)]
        parts += [x @ w, mg.einsum("bi,bj", x, x), mg.tensordot(x, x, (0, 0)), mg.outer(x, w)]
        parts += [mg.segment_sum(x, ids, 2), mg.segment_max(x, ids, 2)]
        return sum(mg.sum(part**2) for part in parts)

    with mg.Graph() as graph:
        inputs = mg.placeholder((None, 4)), mg.placeholder((None,), dtype=int), mg.placeholder((4,))
        gradient = mg.gradients(loss(*inputs), inputs[0])
    values = X[0], np.array([1, 0, 1]), X[1, 0]
    right = mg.jit(mg.grad(loss))(*values)
    assert_close(graph.run(gradient, dict(zip(inputs, values, strict=True))), right)


@both_ways
def test_segment_ids(run):
    f = run(lambda x, ids: (mg.segment_sum(x, ids, 3), mg.segment_min(x, ids, 3)))
    x = np.array([[1.0, 2.0], [4.0, 8.0]])
    assert_close(f(x, np.array([[2, -7], [2, 0]])), ([8, 0, 5], [8, np.inf, 1]))
    with pytest.raises(IndexError, match="id 3 is out of range for 3 segments"):
        f(x, np.array([[2, 3], [2, 0]]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: mg.matmul(X, X), mg.ShapeError, "4 columns, but the second has 3 rows"),
        (lambda: mg.matmul(X, 2.0), mg.ShapeError, r"use \*"),
        (lambda: mg.tensordot(X, X, 1), mg.ShapeError, "tensordot cannot take"),
        (lambda: mg.tensordot(X, np.ones(1), 1), mg.ShapeError, "tensordot cannot take"),
        (lambda: mg.einsum("ijk,j", X, X[0, 0]), mg.ShapeError, "'j' .* both 3 and 4"),
        (lambda: mg.einsum("ii", np.ones((1, 2))), mg.ShapeError, "'i' .* both 1 and 2"),
        (lambda: mg.einsum("ij", X), mg.ShapeError, "does not fit 3 axes"),
        (lambda: mg.einsum("ijk,k", X), mg.ShapeError, "for 2 operands, not 1"),
        (lambda: mg.einsum("...k->k", X), mg.ShapeError, "needs a '...'"),
        (lambda: mg.einsum("ijk->il", X), mg.ShapeError, "inputs' letters"),
        (lambda: mg.einsum(X, [0, 1, 2]), TypeError, "string of subscripts"),
        (lambda: mg.add_n([X, X[0]]), mg.ShapeError, "same shape"),
        (lambda: mg.segment_sum(X, [0, 1, 1], 2), mg.ShapeError, "one id per row"),
        (lambda: mg.segment_sum(X, [0.0, 1.0], 2), TypeError, "must be integers"),
        (lambda: mg.polygamma(1.5, X), TypeError, "must be an integer"),
        (lambda: mg.complex(1j, 1.0), TypeError, "must be real"),
        (lambda: mg.tensor([2, 3]) ** -1, ValueError, "Make the base a float"),
        (lambda: mg.power(2, np.array([1, -7])), ValueError, "power -7"),
        (lambda: mg.cumsum(X, 3), ValueError, "axis 3"),
        (lambda: mg.sum(X, where=X > 0), TypeError, "'where'"),
        (lambda: mg.logsumexp(X, b=X), TypeError, "'b'"),
        (lambda: mg.clip(X, 0, a_min=1), TypeError, "each once"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


@both_ways
def test_operators_reach_overrides(run):
    with mg.override_gradient(mg.power, lambda g, y, a, b: 10 * g * b, None):
        assert run(mg.grad(lambda x: x**2))(3.0) == 20
    with mg.override_gradient(mg.clip, lambda g, y, x, low, high: g, None, None):
        assert run(mg.grad(lambda x: x.clip(max=1)))(3.0) == 1


def test_a_changing_exponent_compiles_nothing_new():
    def sweep(exponents):
        for exponent in exponents:
            assert_close(mg.grad(lambda x, n=exponent: x**n)(2.0), exponent * 2.0 ** (exponent - 1))
        return set(cache.entries)

    assert sweep([5, 0.5]) == sweep([6, 7, -9, 1.5, 2.25, 8.0])


def test_a_square_is_a_product():
    program = str(jax.make_jaxpr(mg.to_jax(mg.value_and_grad(lambda x: x**2.0)))(3.0))
    assert "integer_pow" in program and " pow " not in program


@pytest.mark.parametrize(
    "shapes", [((7, 2, 3), (3, 5)), ((3, 5), (7, 5, 2)), ((7, 2, 3), (1, 3, 5))]
)
def test_a_shared_matrix_gets_no_gradient_per_member_of_the_batch(shapes):
    gradients = mg.grad(lambda a, b: mg.sum(a @ b), argnums=(0, 1))
    graph = mg.to_graph(gradients, *map(np.ones, shapes))
    assert max(y.size for node in graph.nodes for y in node.outputs) < 7 * 3 * 5


def test_a_large_product():
    a, b, g = (RNG.normal(size=shape) for shape in [(150, 80), (80, 3), (150, 3)])
    y, pullback = mg.vjp(mg.jit(mg.matmul), a, b)
    assert_close((y, pullback(g)), (a @ b, (g @ b.T, a.T @ g)))


def test_an_infinite_mixed_derivative_of_a_power_is_not_a_finite_number():
    hessian = mg.hessian(lambda x: x[0] ** x[1])
    assert hessian(np.array([0.0, 1.0])).tolist()[0] == [0, -np.inf]
    assert hessian(np.array([0.0, 1.0]))[1, 0] == -np.inf
    assert hessian(np.array([0.0, 2.0])).tolist() == [[2, 0], [0, 0]]
