"""The values, shapes and errors of the linalg ops, beside NumPy's and SciPy's."""

import jax
import numpy as np
import pytest
import scipy.linalg

import minigrad as mg
from minigrad import linalg as la
from tests.support import assert_close, both_ways

rng = np.random.default_rng(0)
SQUARE, TALL = rng.normal(size=(2, 3, 3)), rng.normal(size=(2, 5, 3))
SPD = SQUARE @ SQUARE.mT + np.eye(3)
COMPLEX = SQUARE + 1j * rng.normal(size=(2, 3, 3))
VECTOR_ORDERS = [None, 0, 1, 2, 3, 1.5, 0.5, -1, -2, np.inf, -np.inf]
MATRIX_ORDERS = [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]


def test_values_and_field_names_are_numpys():
    def everything(xp, square, tall, spd, z):
        return [
            xp.inv(z),
            xp.det(z),
            xp.solve(z, square[0, 0]),
            xp.solve(square[0], tall.mT),
            xp.slogdet(square),
            xp.cholesky(spd, upper=True),
            xp.eigh(spd),
            xp.eigvalsh(spd),
            [xp.qr(tall, mode) for mode in ("reduced", "complete", "r")],
            xp.qr(tall.mT),
            xp.svd(tall),
            xp.svd(tall.mT, full_matrices=False),
            xp.svd(tall, compute_uv=False),
            xp.pinv(tall),
            xp.pinv(tall.mT, rcond=0.5),
            tuple(xp.lstsq(tall[0], tall[1])),
            tuple(xp.lstsq(tall[0].T, square[0, 0])),
            [xp.matrix_power(square, n) for n in (-3, 0, 1, 6)],
        ]

    got = mg.jit(lambda *xs: everything(la, *xs))(SQUARE, TALL, SPD, COMPLEX)
    want = everything(np.linalg, SQUARE, TALL, SPD, COMPLEX)
    assert_close(jax.tree.leaves(got), jax.tree.leaves(want), atol=1e-12)
    assert [getattr(x, "_fields", None) for x in got] == [getattr(x, "_fields", None) for x in want]


def test_norm_of_every_order_is_numpys():
    def norms(norm, x):
        return [
            norm(x),
            [norm(x, order, 1, keepdims=True) for order in VECTOR_ORDERS],
            [norm(x, order, (2, 0), keepdims=True) for order in MATRIX_ORDERS],
            [norm(x[0], order) for order in MATRIX_ORDERS],
        ]

    assert_close(mg.jit(lambda x: norms(la.norm, x))(COMPLEX), norms(np.linalg.norm, COMPLEX))


def test_solve_triangular_is_scipys():
    a, b = COMPLEX[0], SQUARE[1, :, :2]
    options = [(0, False, False), ("T", True, False), (2, True, True)]
    want = [scipy.linalg.solve_triangular(a, b, *option) for option in options]
    assert_close([la.solve_triangular(a, b, *option) for option in options], want)


def test_cholesky_and_eigh_symmetrise():
    skew = SQUARE - SQUARE.mT
    assert_close(la.cholesky(SPD + skew), np.linalg.cholesky(SPD))
    assert_close(la.eigvalsh(SPD + skew), np.linalg.eigvalsh(SPD))
    gradient = mg.grad(lambda a: la.cholesky(a)[1, 0])(np.array([[4.0, 2.0], [2.0, 5.0]]))
    assert_close(gradient, [[-0.125, 0.25], [0.25, 0.0]], atol=1e-15)


def test_integers_become_float64_but_powers_stay_exact():
    a = np.array([[2, 1], [1, 3]], np.int32)
    results = [la.inv(a), la.det(a), la.solve(a, a), la.norm(a), la.expm(a), la.pinv(a)]
    assert all(y.dtype == np.float64 for y in results)
    assert la.matrix_power(a, 0).dtype == la.matrix_power(a, 3).dtype == np.int32


def test_numpys_functions_keep_the_gradient():
    gradient = mg.grad(lambda a: np.linalg.slogdet(a).logabsdet + np.linalg.norm(a))(SPD[0])
    assert_close(gradient, np.linalg.inv(SPD[0]) + SPD[0] / np.linalg.norm(SPD[0]))


def every_op(a):
    square = a.mT @ a + mg.eye(a.shape[-1])
    return [
        [f(square) for f in (la.inv, la.det, la.slogdet, la.cholesky, la.eigh, la.expm)],
        [la.solve(square, a.mT), la.solve_triangular(square, a.mT), la.matrix_power(square, -2)],
        [la.qr(a), la.svd(a, full_matrices=False), la.pinv(a), la.lstsq(a, a).x],
        [la.norm(a, order, (-2, -1)) for order in (None, 1, 2, "nuc")],
    ]


def sum_of_every_op(a):
    return sum(mg.sum(y * y) for y in jax.tree.leaves(every_op(a)))


@pytest.mark.parametrize("shape", [(0, 3, 2), (0, 0), (3, 0)])
def test_empty_matrices_and_batches(shape):
    value, gradient = mg.jit(mg.value_and_grad(sum_of_every_op))(np.zeros(shape))
    assert gradient.shape == shape
    assert value == (0 if len(shape) == 3 else 2)  # an empty matrix has determinant 1 and sign 1


def test_a_batch_of_unknown_length():
    a = 0.3 * TALL[:, :3, :2]
    with mg.Graph() as graph:
        x = mg.placeholder((None, 3, 2))
        y = sum_of_every_op(x)
        dx = mg.gradients(y, x)
    h, direction = 1e-6, rng.normal(size=a.shape)
    (_, gradient), (above, _), (below, _) = (
        graph.run([y, dx], {x: a + step * direction}) for step in (0, h, -h)
    )
    assert_close(mg.sum(gradient * direction), (above - below) / (2 * h), 1e-6)


def test_least_squares_with_an_unknown_number_of_rows():
    def loss(a):
        return mg.sum(la.lstsq(a[:, :2], a[:, 2]).x ** 2)

    with mg.Graph() as graph:
        x = mg.placeholder(("rows", 3))
        dx = mg.gradients(loss(x), x)
    assert_close(graph.run(dx, {x: TALL[0]}), mg.numerical_gradient(loss, TALL[0]), 1e-6)


@both_ways
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: la.inv(TALL), r"inv cannot take shape \(2, 5, 3\).*square"),
        (lambda: la.det(np.ones(3)), "needs a matrix"),
        (lambda: la.solve(SQUARE, np.ones((2, 3))), r"b\[\.\.\., None\]"),
        (lambda: la.solve(SQUARE, 1.0), "b must be a vector"),
        (lambda: la.lstsq(TALL, np.ones(3)), "as many rows"),
        (lambda: la.svd(COMPLEX), "takes real matrices"),
        (lambda: la.lstsq(SQUARE, COMPLEX), "takes real matrices"),
        (lambda: la.cholesky(SPD.astype(np.float16)), "float32"),
        (lambda: la.qr(TALL, "raw"), "mode is"),
        (lambda: la.eigh(SPD, UPLO="U"), "UPLO"),
        (lambda: la.svd(SPD, hermitian=True), "hermitian"),
        (lambda: la.solve_triangular(SQUARE, SQUARE, trans="X"), "trans is"),
        (lambda: la.matrix_power(SQUARE, 0.5), "fixed integer"),
        (lambda: la.matrix_power(TALL, 0), "square"),
        (lambda: la.pinv(TALL, 0.1, rtol=0.1), "only one"),
        (lambda: la.norm(SQUARE, 2), "Choose them with `axis`"),
        (lambda: la.norm(SQUARE[0], 3), "For matrices"),
        (lambda: la.norm(np.ones(3), "fro"), "For vectors"),
    ],
)
def test_bad_input_is_named(run, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(call)()
