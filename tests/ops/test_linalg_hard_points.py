"""Derivatives at singular matrices, repeated spectra, zero and extreme scales."""

import itertools

import jax
import numpy as np
import pytest
import scipy.linalg

import minigrad as mg
from minigrad import linalg as la
from tests.support import assert_close, both_ways

# Compiling is most of what these tests cost, so the longer ones run one way only.
on_the_tape = pytest.mark.parametrize("run", [lambda f: f], ids=["tape"])
in_a_graph = pytest.mark.parametrize("run", [mg.jit], ids=["graph"])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def rotation(n, seed=0):
    return np.linalg.qr(normal(n, n, seed=seed)).Q


def with_singular_values(values, m, n):
    return (rotation(m)[:, : len(values)] * values) @ rotation(n, 1)[: len(values)]


def slope(f, x, v, h=1e-4):
    """The derivative along v, by a five-point stencil."""
    a, b, c, d = (np.asarray(f(x + k * h * v)) for k in (-2, -1, 1, 2))
    return (a - 8 * b + 8 * c - d) / (12 * h)


def both_modes(f):
    """The derivative along v by reverse and by forward mode."""
    return lambda x, v: [mg.sum(mg.grad(f)(x) * v), mg.jvp(f, (x,), (v,))[1]]


def assert_right(run, f, x, v=None):
    v = normal(*x.shape, seed=7) if v is None else v
    assert_close(run(both_modes(f))(x, v), [slope(f, x, v)] * 2, 1e-7, 1e-9)


def assert_nan(run, f, x):
    assert np.isnan([y.item() for y in run(both_modes(f))(x, normal(*x.shape, seed=7))]).all()


def hessians(f):
    """The Hessian times v, by forward over reverse mode and by reverse mode twice."""
    gradient = mg.grad(f)
    return lambda x, v: [mg.jvp(gradient, (x,), (v,))[1], mg.vjp(gradient, x)[1](v)[0]]


# Determinants


def by_minors(a):
    result = np.empty_like(a)
    for i, j in itertools.product(range(len(a)), repeat=2):
        result[i, j] = (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(a, i, 0), j, 1))
    return result


def matrices_of_every_rank():
    """Five by five: singular exactly, singular to round-off, nearly singular, and regular."""
    exact = [np.diag([0.0] * k + [2.0] * (5 - k)) for k in (1, 2, 3, 5)]
    spectra = [[1, 2, 3, 4], [1, 2, 3], [1, 2, 3, 4, 1e-9], [1, 2, 3, 1e-4, 1e-4], [1, 2, 3, 4, 5]]
    rounded = [with_singular_values(values, 5, 5) for values in spectra]
    return np.stack([*exact, *rounded, np.eye(5, k=1), np.arange(25.0).reshape(5, 5)])


def total_det(a):
    return mg.sum(la.det(a))


@both_ways
def test_det_has_its_cofactors_and_their_slopes_at_any_rank(run):
    a = matrices_of_every_rank()
    v = normal(*a.shape)
    cofactors = lambda a: np.stack([by_minors(m) for m in a])
    assert_close(run(mg.grad(total_det))(a), cofactors(a), atol=1e-9)
    assert_close(run(lambda a: mg.jvp(total_det, (a,), (v,))[1])(a), np.sum(cofactors(a) * v))
    # The stencil is exact, as cofactors are polynomials of degree 4.
    assert_close(run(hessians(total_det))(a, v), [slope(cofactors, a, v, 1.0)] * 2, atol=1e-9)


def test_det_to_third_order_and_under_vmap():
    a = matrices_of_every_rank()
    v, w = normal(5, 5), normal(5, 5, seed=1)
    third = lambda a: mg.grad(lambda a: mg.sum(mg.hvp(la.det, a, v) * w))(a)
    want = [slope(lambda m: slope(by_minors, m, v, 1.0), m, w, 1.0) for m in a]
    assert_close(mg.vmap(third)(a), np.stack(want), atol=1e-8)


@both_ways
def test_cofactors_at_extreme_scales(run):
    gradient = run(mg.grad(la.det))
    a = np.array([[1.0, 2, 3], [4, 5, 6], [7, 8, 10]])
    singular = np.array([[1.0, 2, 4], [2, 1, 5], [4, 8, 16]])
    for scale in (1e-120, 1e120):  # the determinant is out of range, and the cofactors are not
        assert_close(gradient(a * scale), by_minors(a) * scale**2)
    scales = 2.0 ** np.array([[-300], [0], [300]])
    assert_close(gradient(singular * scales) * scales, by_minors(singular), atol=1e-12)
    assert np.isnan(gradient(a * np.nan).numpy()).all()
    assert np.isnan(gradient(np.diag([np.inf, 0, 1])).numpy()).any()


def test_cofactors_of_large_complex_and_float32_matrices():
    gradient = mg.grad(lambda a: mg.real(la.det(a)))
    large = normal(40, 40) / 4
    large[:, 7] = 0
    z = normal(3, 3) + 1j * normal(3, 3, seed=1)
    z[1] = 0
    for a, tolerance in [(large, 1e-10), (z, 1e-12), (z.real.astype(np.float32), 1e-5)]:
        want = by_minors(a)
        assert gradient(a).dtype == a.dtype
        assert_close(gradient(a), want, 0, tolerance * np.abs(want).max())


# Norms

VECTOR_ORDERS = [None, 1, 3, 1.5, 0.5, -2, np.inf, -np.inf]
MATRIX_ORDERS = ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]
NORMS = [lambda x, p=p: la.norm(x.ravel(), p) for p in VECTOR_ORDERS]
NORMS += [lambda x, p=p: la.norm(x, p) for p in MATRIX_ORDERS]


@in_a_graph
def test_every_norm_at_zero_and_at_extreme_scales(run):
    x, v = normal(3, 2), normal(3, 2, seed=1)
    at = run(lambda x: [[f(x), mg.grad(f)(x), mg.jvp(f, (x,), (v,))[1]] for f in NORMS])
    assert_close(at(0 * x), [[0.0, 0 * x, 0.0]] * len(NORMS))
    usual = at(x)
    for f, (_, gradient, tangent) in zip(NORMS, usual, strict=True):
        assert_close([mg.sum(gradient * v), tangent], [slope(f, x, v)] * 2, 1e-7)
    for scale in (1e-290, 1e-160, 1e200, 1e306):
        assert_close(at(x * scale), [[y * scale, g, t] for y, g, t in usual], 1e-12)


@on_the_tape
def test_a_squared_norm_has_no_false_hessian_at_zero(run):
    second = run(lambda x, v: [hessians(lambda x, f=f: f(x) ** 2)(x, v) for f in NORMS])
    for product in jax.tree.leaves(second(np.zeros((3, 2)), normal(3, 2))):
        assert np.isnan(product.numpy()).any()


@both_ways
def test_norm_at_second_order_is_in_range_and_skips_unused_rows(run):
    second = run(hessians(lambda x: la.norm(x, axis=1)[0]))
    v = np.array([[1.0, 0.0], [1.0, 1.0]])
    for scale in (1.0, 1e-200, 1e200):
        want = np.array([[0.128, -0.096], [0, 0]]) / scale
        assert_close(second(np.array([[3.0, 4.0], [0, 0]]) * scale, v), [want] * 2)


def test_the_nuclear_norm_of_a_unitary_matrix():
    q = np.linalg.qr(normal(3, 3) + 1j * normal(3, 3, seed=1)).Q
    assert_close(mg.jit(mg.value_and_grad(lambda z: la.norm(z, "nuc")))(q), (3.0, q.conj()))


def test_norm_in_narrow_floats():
    for dtype, scale in [(np.float32, 1e30), (np.float32, 1e-30), (np.float16, 1000)]:
        y, g = mg.value_and_grad(la.norm)((np.array([3, 4]) * scale).astype(dtype))
        assert y.dtype == g.dtype == dtype
        assert_close([y, g], [5 * scale, [0.6, 0.8]], 1e-3)


# Repeated eigenvalues and singular values

Q = rotation(4)
REPEATED = [np.diag([1.0, 1, 1, 3]), (Q * [1, 1, 2, 3]) @ Q.T]  # exactly, and to round-off
WEIGHTS = np.arange(1.0, 7.0)


def weighted(vector):
    return mg.sum(vector**2 * WEIGHTS[: vector.shape[0]])


@both_ways
def test_eigh_where_values_repeat(run):
    top_value = lambda a: la.eigvalsh(a)[-1]
    for a in REPEATED:
        assert_right(run, lambda a: mg.sum(la.eigvalsh(a) ** 3), a)
        assert_right(run, lambda a: weighted(la.eigh(a).eigenvectors[:, -1]), a)
        assert_nan(run, lambda a: weighted(la.eigh(a).eigenvectors[:, 0]), a)
        v = normal(4, 4)
        want = slope(mg.grad(top_value), a, v)
        assert_close(run(hessians(top_value))(a, v), [want] * 2, 1e-7, 1e-9)


@on_the_tape
def test_a_zero_cotangent_does_not_make_a_vector_unused(run):
    def exponential(a):
        w, v = la.eigh(a)
        return mg.sum((v * mg.exp(w)) @ v.T)

    for a in REPEATED:
        assert_nan(run, exponential, a)


def test_each_matrix_of_a_batch_has_its_own_used_vectors():
    a = np.stack([np.diag([1.0, 1, 3]), np.diag([1.0, 3, 3])])
    assert_right(mg.jit, lambda a: weighted(la.eigh(a)[1][[0, 1], :, [2, 0]].ravel()), a)


@in_a_graph
@pytest.mark.parametrize("values", [[3, 1, 1], [3, 0, 0]])
def test_svd_where_values_repeat_or_vanish(run, values):
    def top(a):
        u, s, vh = la.svd(a)
        return s[0] * weighted(u[:, 0]) * weighted(vh[0]) + mg.sum(s**2)

    a = with_singular_values(values, 5, 3)
    assert_right(run, top, a)
    assert_right(run, top, a.T)
    assert_nan(run, lambda a: weighted(la.svd(a).Vh[1]), a)
    v, spectral = normal(5, 3), lambda a: la.norm(a, 2)
    assert_close(run(hessians(spectral))(a, v), [slope(mg.grad(spectral), a, v)] * 2, 1e-7, 1e-9)


@on_the_tape
def test_a_vanishing_singular_value_has_a_vector_only_on_the_short_side(run):
    a = with_singular_values([3, 2, 0], 5, 3)
    assert_right(run, lambda a: weighted(la.svd(a).Vh[2]), a)
    assert_nan(run, lambda a: weighted(la.svd(a).U[:, 2]), a)


@both_ways
def test_vectors_at_extreme_scales(run):
    gradient = run(mg.grad(lambda a: weighted(la.svd(a).U[:, 0]) + weighted(la.qr(a).Q[:, 1])))
    for scale in (1e-200, 1e200):
        assert_close(gradient(normal(5, 3) * scale) * scale, gradient(normal(5, 3)))


def test_an_infinite_element_gives_nan_and_not_an_endless_loop():
    a = np.diag([np.inf, 0, 1])
    for y in (la.svd(a).S, la.pinv(a), la.norm(a, 2), la.eigvalsh(a)):
        assert not np.isfinite(y.numpy()).all()


# Square bases


@on_the_tape
@pytest.mark.parametrize(
    "basis", [lambda a: la.svd(a.T).Vh.T, lambda a: la.qr(a, "complete").Q], ids=["svd", "qr"]
)
def test_extra_vectors_are_nan_only_if_used_and_not_unique(run, basis):
    thin = lambda a: weighted(basis(a)[:, 1])
    last = lambda a: weighted(basis(a)[:, -1])
    assert_right(run, thin, normal(5, 3))
    assert_nan(run, last, normal(5, 3))
    assert_right(run, last, normal(4, 3))
    for f, a in [(thin, normal(5, 3)), (last, normal(4, 3))]:
        v = normal(*a.shape, seed=1)
        assert_close(run(hessians(f))(a, v), [slope(mg.grad(f), a, v)] * 2, 1e-6, 1e-9)


@on_the_tape
def test_qr_with_one_factor_used_or_dependent_columns(run):
    for a in (normal(5, 3), normal(3, 5)):
        assert_right(run, lambda a: mg.sum(la.qr(a, "complete").R ** 4), a)
        assert_right(run, lambda a: mg.sum(la.qr(a).Q ** 4), a)
    assert_nan(run, lambda a: mg.sum(la.qr(a).Q ** 4), with_singular_values([2, 1], 5, 3))


# Least squares


@in_a_graph
@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
def test_pinv_and_lstsq_along_matrices_of_low_rank(run, shape):
    m, n = shape

    def f(factors):
        a = factors[:m] @ factors[m:].T
        return mg.sum(mg.sin(la.pinv(a))) + weighted(la.lstsq(a, normal(m)).x)

    factors = np.concatenate([rotation(m)[:, :2], rotation(n)[:, :2]])  # values 1, 1 and 0
    assert_right(run, f, factors)
    v = normal(*factors.shape)
    assert_close(run(hessians(f))(factors, v), [slope(mg.grad(f), factors, v)] * 2, 1e-6)


@in_a_graph
def test_a_cutoff_that_drops_values_which_are_not_zero(run):
    f = lambda a: mg.sum(mg.sin(la.pinv(a, 0.3))) + weighted(la.lstsq(a, normal(5), 0.3).x)
    assert_right(run, f, with_singular_values([2, 2, 0.4, 0.4], 5, 4))
    a, v = with_singular_values([2, 2, 2, 2], 5, 4), normal(5, 4)
    assert_close(run(hessians(f))(a, v), [slope(mg.grad(f), a, v)] * 2, 1e-6)


@both_ways
def test_lstsq_at_zero_and_at_extreme_scales(run):
    gradient = run(mg.grad(lambda ab: weighted(la.lstsq(ab[:, :3], ab[:, 3]).x)))
    assert_close(gradient(np.zeros((5, 4))), np.zeros((5, 4)))
    for scale in (1e-200, 1e200):
        assert_close(gradient(normal(5, 4) * scale) * scale, gradient(normal(5, 4)))


def test_lstsq_fits_an_ill_conditioned_system_closely():
    a = np.vander(np.linspace(0, 1, 40), 16)
    b = a @ normal(16)
    assert_close(a @ la.lstsq(a, b).x, b, 0, 1e-12)


# Powers and exponentials


def test_powers_of_a_singular_matrix():
    ones = np.ones((2, 2))
    gradients = [mg.grad(lambda a, n=n: la.matrix_power(a, n).sum())(0 * ones) for n in (0, 1, 2)]
    assert_close(gradients, [0 * ones, ones, 0 * ones])


@both_ways
def test_expm_for_large_norms(run):
    t = 1e4
    a = np.array(
        [[[0, -t], [t, 0]], [[1, 1e12], [0, -1]], [[-1e15, 0], [0, 1]], [[-500, 1], [0, 0]]]
    )
    want = [
        [[np.cos(t), -np.sin(t)], [np.sin(t), np.cos(t)]],
        [[np.e, 1e12 * np.sinh(1)], [0, 1 / np.e]],
        [[0, 0], [0, np.e]],
        [[np.exp(-500), 1 / 500], [0, 1]],
    ]
    assert_close(run(la.expm)(a), np.array(want), 1e-11)
    assert np.isnan(run(la.expm)(a * 1e30).numpy()).all()


@on_the_tape
def test_expm_to_second_order_whatever_the_scales(run):
    g, v = normal(3, 3, seed=1) * 1e100, normal(3, 3, seed=2)
    f = lambda a: mg.sum(la.expm(a) * g)
    derivatives = run(lambda a: [mg.grad(f)(a), *hessians(f)(a, v)])
    frechet = lambda a: scipy.linalg.expm_frechet(a.T, g, compute_expm=False)
    for a in (np.zeros((3, 3)), np.eye(3), 40 * normal(3, 3)):
        assert_close(derivatives(a), [frechet(a), *[slope(frechet, a, v, 1e-3)] * 2], 1e-8)


def test_expm_of_a_complex_matrix():
    z, v = normal(2, 2) + 1j * normal(2, 2, seed=1), normal(2, 2, seed=2) * (1 + 2j)
    assert_close(mg.jvp(la.expm, (z,), (v,)), scipy.linalg.expm_frechet(z, v))
