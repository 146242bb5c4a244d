"""Points where a textbook rule loses its digits, overflows or gives NaN."""

import math

import numpy as np
import pytest
from numpy import inf, nan
from scipy import special

import minigrad as mg
from tests.support import assert_close, both_ways


def slope(f):
    """The derivative of an elementwise function, at each element."""
    return mg.grad(lambda x: mg.sum(f(x)))


def slopes(f, order):
    """A function that lists the first `order` derivatives of an elementwise function."""
    derivatives = [slope(f)]
    while len(derivatives) < order:
        derivatives.append(slope(derivatives[-1]))
    return lambda x: [d(x) for d in derivatives]


def gradient_and_hessian(f):
    return lambda x: (mg.grad(f)(x), mg.jacrev(mg.grad(f))(x))


def both_slopes(f):
    return mg.grad(lambda a, b: mg.sum(f(a, b)), argnums=(0, 1))


def arrays(*rows):
    return [np.array(row, float) for row in rows]


SECH2_25 = 4 * math.exp(-50)
LOGISTIC_40 = math.exp(-40)
UNARY = {  # the function, points, and its first and second derivatives there
    "tanh": (
        mg.tanh,
        [25, -25, 800, 0, 1e-20],
        [SECH2_25, SECH2_25, 0, 1, 1],
        [-2 * SECH2_25, 2 * SECH2_25, 0, 0, -2e-20],
    ),
    "expm1": (mg.expm1, [-50, 0], [math.exp(-50), 1], [math.exp(-50), 1]),
    "logaddexp": (
        lambda x: mg.logaddexp(0, x),
        [40, -40, 0, inf, -inf],
        [1, LOGISTIC_40, 0.5, 1, 0],
        [LOGISTIC_40, LOGISTIC_40, 0.25, 0, 0],
    ),
    "arcsinh": (mg.arcsinh, [1e200, -1e100, 0], [1e-200, 1e-100, 1], [0, 1e-200, 0]),
    "arccosh": (mg.arccosh, [1e200, 1e100], [1e-200, 1e-100], [0, -1e-200]),
    "arctan": (mg.arctan, [1e100, 0], [1e-200, 1], [-2e-300, 0]),
    "arctanh": (mg.arctanh, [1e-20, 1 - 2**-40], [1, 2.0**39], [2e-20, 2.0**79]),
    "log": (mg.log, [1e-150, 1e150], [1e150, 1e-150], [-1e300, -1e-300]),
    "tiny over x": (lambda x: 1e-300 / x, [1e-200, -1e-200], [-1e100] * 2, [2e300, -2e300]),
}


@both_ways
@pytest.mark.parametrize("case", UNARY.values(), ids=UNARY)
def test_tails_seams_and_extreme_scales(run, case):
    f, *rows = case
    x, *right = arrays(*rows)
    assert_close(run(slopes(f, 2))(x), right)


def test_tanh_keeps_its_tail_in_float32():
    assert_close(slope(mg.tanh)(np.float32([12, -40])), 4 * np.exp([-24, -80]), rtol=1e-5)


@both_ways
@pytest.mark.parametrize(("dtype", "s"), [(np.float64, 1e200), (np.float32, 1e25)])
def test_two_arguments_at_extreme_scales(run, dtype, s):
    scale = np.array([s, 1 / s])

    def everything(a, b):
        spread = mg.grad(lambda x: mg.sum(mg.std(x, axis=0)))(mg.stack([a, b]))
        modulus = both_slopes(lambda a, b: abs(mg.complex(a, b)))(a, b)
        return [*(both_slopes(f)(a, b) for f in (mg.divide, mg.arctan2, mg.hypot)), modulus, spread]

    direction = np.full(2, 0.6), np.full(2, 0.8)
    right = [
        (1 / 4 / scale, -3 / 16 / scale),
        (4 / 25 / scale, -3 / 25 / scale),
        direction,
        direction,
        np.array([[-0.5, -0.5], [0.5, 0.5]]),
    ]
    assert_close(run(everything)((3 * scale).astype(dtype), (4 * scale).astype(dtype)), right, 1e-5)


@both_ways
def test_division_is_rounded_as_in_numpy(run):
    x = np.arange(100.0)

    def f(x, huge):
        return x / 10, (x * 1e300) / huge, mg.round(x / 100, 1), mg.mean(x[:10] < 3)

    assert_close(run(f)(x, 1e308), (x / 10, x * 1e300 / 1e308, np.round(x / 100, 1), 0.3), rtol=0)
    assert_close(run(lambda x: x / x / x)(np.full(3, 1e-200)), np.full(3, 1e200))


def test_polygamma_far_from_the_origin():
    n, x = np.array([[1], [2], [3]]), np.array([-300.3, -25.25, -9.2, -0.5, 2.5, 1e100])
    assert_close(mg.polygamma(n, x), special.polygamma(n, x))
    assert_close(
        slope(mg.digamma)(np.array([-25.25, 1e200])), special.polygamma(1, [-25.25, 1e200])
    )


@both_ways
@pytest.mark.parametrize("kind", [int, float, np.int64, lambda n: np.array(n, float)])
def test_a_polynomial_at_zero_and_below(run, kind):
    x, exponents = np.array([0.0, -1.5]), [0, 1, 2, 3, 6]
    polynomial = np.polynomial.Polynomial([1, 1, 1, 1, 0, 0, 1])
    got = run(slopes(lambda x: sum(x ** kind(n) for n in exponents), 3))(x)
    assert_close(got, [polynomial.deriv(k)(x) for k in (1, 2, 3)])


@both_ways
def test_powers_with_a_varying_exponent(run):
    f = run(gradient_and_hessian(lambda x: x[0] ** x[1]))
    log2 = math.log(2)
    assert_close(f(np.array([2.0, 0.0])), ([0, log2], [[0, 0.5], [0.5, log2**2]]))
    assert_close(f(np.array([0.0, 2.0])), ([0, 0], [[2, 0], [0, 0]]))
    assert_close(f(np.array([0.0, 3.0])), ([0, 0], np.zeros((2, 2))))


@both_ways
def test_products_with_zeros(run):
    prod = run(gradient_and_hessian(mg.prod))
    assert_close(prod(np.array([5.0, 0, 7])), ([0, 35, 0], [[0, 7, 0], [7, 0, 5], [0, 5, 0]]))
    assert_close(prod(np.array([0.0, 0, 7])), ([0, 0, 0], [[0, 7, 0], [7, 0, 0], [0, 0, 0]]))
    running = run(gradient_and_hessian(lambda x: mg.sum(mg.cumprod(x))))  # a + ab + abc
    assert_close(running(np.array([5.0, 0, 7])), ([1, 40, 0], [[0, 8, 0], [8, 0, 5], [0, 5, 0]]))
    assert_close(running(np.array([0.0, 0, 7])), ([1, 0, 0], [[0, 8, 0], [8, 0, 0], [0, 0, 0]]))


@both_ways
@pytest.mark.parametrize("f", [mg.logsumexp, lambda x: mg.logaddexp(x[0], x[1])])
def test_log_space(run, f):
    derivatives, pattern = run(gradient_and_hessian(f)), np.array([[1.0, -1], [-1, 1]])
    for x, right, curvature in [
        ([1e17, 1e17], [0.5, 0.5], 0.25),
        ([40, 0], [1, LOGISTIC_40], LOGISTIC_40),
        ([-inf, 3], [0, 1], 0),
        ([-inf, -inf], [0, 0], 0),
        ([inf, 3], [1, 0], 0),
    ]:
        assert_close(derivatives(np.array(x, float)), (right, curvature * pattern))


@both_ways
@pytest.mark.parametrize(
    ("length", "origin"),
    [
        (mg.std, np.full(7, 0.1)),  # their mean is rounded
        (lambda x: mg.hypot(x[0], x[1]), np.zeros(2)),
        (lambda x: abs(mg.complex(x[0], x[1])), np.zeros(2)),
    ],
)
def test_a_length_of_zero_has_no_slope_and_no_false_curvature(run, length, origin):
    def f(x):
        return mg.grad(length)(x), mg.hvp(lambda x: length(x) ** 2, x, np.eye(len(origin))[0])

    gradient, curvature = run(f)(origin)
    assert_close(gradient, 0 * origin)
    assert np.isnan(curvature).any()


@both_ways
def test_zero_times_the_logarithm_of_zero(run):
    labels, p = arrays([0, 0, 2], [0, 0.5, 0.5])
    assert_close(run(slopes(lambda p: mg.xlogy(labels, p), 2))(p), [[0, 0, 4], [0, 0, -8]])
    assert_close(run(both_slopes(mg.divide_no_nan))(labels + 1, p), ([0, 2, 2], [0, -4, -12]))


@both_ways
def test_ties_and_kinks(run):
    def gradients(x):
        return [
            slope(f)(x)
            for f in (
                abs,
                lambda x: mg.clip(x, 0, 2),
                lambda x: mg.maximum(x, x) + mg.minimum(x, 1),
                mg.max,
                lambda x: mg.segment_max(x, [0, 1, 1, 1, -1], 3)[:2],
                lambda x: mg.floor(mg.sqrt(x)) + mg.sign(x) + x // 2,
            )
        ]

    right = arrays(
        [1, 1, 1, 1, 1],
        [0.5, 1, 0.5, 0.5, 0.5],
        [2, 1.5, 1, 1, 1],
        [0, 0, 1 / 3, 1 / 3, 1 / 3],
        [1, 0, 0.5, 0.5, 0],
        [0, 0, 0, 0, 0],
    )
    assert_close(run(gradients)(np.array([0.0, 1, 2, 2, 2])), right)


@pytest.mark.parametrize(
    "f",
    [
        mg.max,
        mg.min,
        lambda x: mg.maximum(1, x),
        lambda x: mg.clip(x, 0, 1),
        lambda x: mg.segment_min(x, [0, 0], 1),
    ],
)
def test_a_nan_that_reaches_the_result_reaches_the_gradient(f):
    assert np.isnan(slope(lambda x: f(mg.sqrt(x)))(np.array([-1.0, 4.0]))[0])


ROW_BY_ROW = ["sum", "mean", "prod", "max", "var", "std", "logsumexp", "cumsum", "cumprod"]


@pytest.mark.parametrize("name", ROW_BY_ROW)
def test_an_unused_row_poisons_nothing(name):
    def derivatives(x, rows):
        f = lambda x: mg.sum(getattr(mg, name)(mg.sqrt(x), axis=1)[:rows] ** 2)
        return mg.grad(f)(x), mg.grad(lambda x: mg.sum(mg.grad(f)(x) ** 2))(x)

    x = np.array([[1.0, 4.0, 2.0], [nan, 0.0, inf]])
    clean = np.array([x[0], x[0]])
    f = mg.jit(lambda x: derivatives(x, 1))
    right = [np.asarray(d) * [[1], [0]] for d in f(clean)]
    assert np.isfinite(right).all() and right[0].any()
    assert_close(list(f(x)), right, atol=1e-12)
    assert_close(list(derivatives(x, 1)), right, atol=1e-12)


@both_ways
def test_elements_that_an_op_drops_poison_nothing(run):
    def gradients(x, square):
        along = [
            lambda r: mg.cumprod(r)[1],
            lambda r: mg.cumprod(r, exclusive=True)[2],
            lambda r: mg.cumsum(r, exclusive=True)[2],
            lambda r: mg.segment_sum(r, [0, 0, -1, 1], 2)[0],
            lambda r: mg.segment_min(r, [0, 1, -1, -1], 2),
        ]
        diagonal = [
            mg.trace,
            lambda r: mg.einsum("ii,i", r, np.ones(2)),
            lambda r: mg.einsum("ij->ji", r).diagonal(),
        ]
        return [
            [slope(lambda x, f=f: f(mg.sqrt(x)))(x) for f in fs]
            for fs, x in [(along, x), (diagonal, square)]
        ]

    products, sums = [1, 0.25, 0, 0], [0.5, 0.25, 0, 0]
    right = [arrays(products, products, sums, sums, sums), [np.diag([0.5, 0.25])] * 3]
    assert_close(run(gradients)(*arrays([1, 4, nan, 0], [[1, 0], [nan, 4]])), right)
