"""The verdict for each kind of point: smooth at any scale, kinked, undefined, beyond settling."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import minigrad as mg
from tests.checking.rules import scaled, square, with_rule

V = np.array([0.3, -1.2, 0.04, 2.0])
A = np.random.default_rng(0).normal(size=(3, 3))
F32 = np.float32


def cases(**named):
    return pytest.mark.parametrize("case", named.values(), ids=named)


def logistic(x):
    for _ in range(120):
        x = 3.9 * x * (1 - x)
    return x


def newton_root(a):
    return mg.while_loop(lambda x: mg.abs(x * x - a) > 1e-12, lambda x: (x + a / x) / 2, a)


def rounding_op(factor):
    """Its kernel rounds to float32, out of the tape's sight."""
    kernel = lambda x: jnp.sin(x.astype(F32)).astype(float)
    return mg.define_op("rounding", kernel, lambda g, y, x: factor * g * mg.cos(x))


@mg.custom_gradient
def raw_sine(x):
    x = x.numpy()
    return np.sin(x.astype(F32)).astype(float), lambda g: g.numpy() * np.cos(x)


@cases(
    tiny=(mg.log, 1e-7),
    tiniest=(mg.log, 1e-300),
    tiny_entry_large_value=(mg.exp, 1e-20),
    huge=(square, 1e12),
    huge_entry_short_period=(mg.sin, 1e12),
    near_overflow=(mg.exp, 709.7),
    float32_input=(mg.sin, V.astype(F32)),
    fast=(lambda x: mg.sin(1e8 * x), 0.3),
    fast_at_zero=(lambda x: mg.sin(1e20 * x), 0.0),
    round_period=(lambda x: mg.sin(2 * np.pi * 1024 * x), 1.0),
    ripple=(lambda x: x + 1e-9 * mg.sin(1e9 * x), 1.0),
    zero_slope=(mg.cos, 0.0),
    very_flat=(lambda x: x**4, 0.0),
    constant=(lambda x: 3.0, 1.0),
    cancels=(lambda x: 1e6 * mg.sum(mg.nn.softmax(x)), V),
    only_round_off=(lambda x: mg.sin(x) ** 2 + mg.cos(x) ** 2 - 1, V),
    saturated=(mg.tanh, np.array([0, 10, 20, 400.0])),
    cholesky=(mg.linalg.cholesky, A @ A.T + np.eye(3)),
    near_kink=(mg.abs, -1e-30),
    near_offset_kink=(lambda x: mg.abs(x - 1) + 5, 1 + 1e-7),
    flat_beside_kink=(lambda x: mg.nn.relu(x - 1e-9), 0.0),
    kink_in_second_derivative=(lambda x: mg.nn.relu(x) ** 2, 0.0),
    near_jump=(mg.floor, 1 + 1e-9),
    near_edge=(mg.arcsin, 1 - 1e-9),
    guarded_edge=(lambda x: mg.log(x + 1e-20), 0.0),
    rounded_away=(lambda x: mg.log(1 + mg.exp(x)), np.array([-50, -36, -30, 0.0])),
    cancelled_offset=(lambda x: (mg.sin(x) + 1e8) - 1e8, 1.0),
    float32_inside=(lambda x: mg.sum(mg.sin(x.astype(F32))).astype(float) + mg.sum(x * x), V),
    float32_in_kernel=(lambda x: rounding_op(1.0)(x), 0.7),
    float32_in_numpy=(raw_sine, V),
    float32_carry=(lambda x: mg.scan(lambda c, t: (mg.sin(c * t), c), F32(1), x), V.astype(F32)),
    mixed_entries=(lambda x: mg.sum(mg.log(x)), np.logspace(-9, 9, 4)),
    mixed_outputs=(lambda x: (x * 1e20, mg.sin(x) * 1e-20, x > 0, "text"), V),
    masked=(mg.nn.softmax, np.array([0.3, -np.inf, 0.04, 2.0])),
    trees=(lambda p, n: {"a": p["w"][0] ** n, "b": mg.sum(p["w"][1])}, {"w": [2.0, V]}, 3),
    axis=(lambda x, axis: mg.sum(x, axis), V, 0),
    indices=(lambda x, i: x[i], V, np.array([0, 0, 2])),
    key=(lambda x, key: x * mg.random.normal(key, x.shape), V, jax.random.key(0)),
    complex=(lambda z: z * mg.conj(z) * mg.exp(z), 1 + 2j),
    real_to_complex=(lambda x: mg.exp(1j * x), 0.3),
    python_if=(lambda x: x**2 if x > 0 else 0, -1),
    held=(lambda x: x * float(mg.stop_gradient(x)), 2.0),
    held_under_jit=(mg.jit(mg.vmap(lambda x: x * mg.stop_gradient(x))), V),
    not_held_in_body=(with_rule(lambda x: square(mg.stop_gradient(x)), lambda g, x: 2 * g * x), V),
    loop=(newton_root, 2.0),
    branch=(lambda x: mg.cond(x > 0, mg.sqrt, mg.sin, x), -2.0),
)
def test_ok(case):
    report = mg.check(*case)
    assert report.verdict == "ok" and report.ok and report, report
    assert report.culprit is None and report.max_error < 1e-3


@cases(
    at_zero=(mg.abs, 0.0),
    far_out=(lambda x: mg.abs(x - 1e6), 1e6),
    slight=(lambda x: 1e-3 * mg.abs(x) + mg.exp(x), 0.0),
    tiny=(lambda x: 1e-30 * mg.abs(x), 0.0),
    rounded=(lambda x: mg.abs(x.astype(F32) - 1), 1.0),
    tie=(mg.max, np.array([1.0, 1.0, 0.0])),
    nan_gradient=(lambda x: mg.sqrt(x * x), 0.0),
    python_if=(lambda x: x if x > 1 else 2 * x - 1, 1.0),
    jump=(lambda x: x + mg.floor(x), 2.0),
)
def test_kink(case):
    report = mg.check(*case)
    assert report.verdict == "kink" and not report, report


def test_kink_gives_both_slopes_and_the_entry():
    report = mg.check(mg.nn.relu, np.array([1.0, 0.0, -1.0]))
    assert report.worst_index == (1,)
    assert "At x[1] = 0 the slope is 0 on the left and 1 on the right" in report.hint


@cases(
    outside=(mg.sqrt, -1.0),
    edge=(mg.sqrt, np.array([1.0, 0.0])),
    raises_beside=(lambda x: mg.check_numerics(mg.sqrt(x), "root"), 0.0),
    infinite_value=(mg.log, 0.0),
    infinite_slope=(mg.cbrt, 0.0),
    infinite_argument=(mg.tanh, np.inf),
)
def test_undefined(case):
    report = mg.check(*case)
    assert report.verdict == "undefined", report


@cases(
    offset=(lambda x: mg.sin(x) + 1e17, 1.0),
    absorbed=(lambda x: x + ((mg.sin(x) + 1e17) - 1e17), 1.0),
    faster_than_floats=(lambda x: mg.sin(1e30 * x), 1.0),
    chaos=(logistic, 0.3),
    random=(lambda x, rng: x * rng.normal(), 1.0, np.random.default_rng(0)),
)
def test_inconclusive(case):
    report = mg.check(*case)
    assert report.verdict == "inconclusive", report


def test_an_offset_never_makes_a_right_rule_wrong():
    for offset in 10.0 ** np.arange(4, 17, 3):
        for f in (lambda x, c: mg.sin(x) + c, lambda x, c: (mg.sin(x) + c) - c):
            assert mg.check(f, V, offset, argnums=0).verdict in ("ok", "inconclusive")
    # Here there is no jax.grad to vouch for the gradient.
    assert mg.check(lambda x: (math.sin(x) + 3e12) - 3e12, 1.4, gradient=np.cos).verdict != "wrong"


@cases(
    small_values=(scaled(lambda x: 1e-8 * x * x, -1), 1.0),
    slightly=(scaled(square, 2.001 / 2), V),
    very_slightly=(scaled(square, 1.00001), 1e12),
    tiny=(scaled(mg.log, 1.001), 1e-7),
    zero_at_tiny_entry=(scaled(mg.exp, 0), 1e-20),
    fast=(scaled(lambda x: mg.sin(1e6 * x), 1.01), 0.3),
    near_kink=(scaled(mg.abs, -1), 1e-9),
    ripple_left_out=(with_rule(lambda x: x + 1e-9 * mg.sin(1e9 * x), lambda g, x: g), 1.0),
    straight_through=(with_rule(mg.round, lambda g, x: g), 1000.3),
    beside_a_kink=(scaled(mg.abs, 2), np.array([0.0, 1.0])),
    under_offset=(lambda x: scaled(mg.sin, -1)(x) + 1e17, 1.0),
    under_large_entry=(lambda x: 1e20 * x[0] ** 2 + scaled(mg.sin, -1)(x[1]), V),
    small_output=(lambda x: (1e20 * x, scaled(mg.sin, 2)(x) * 1e-20), V),
    partly_dropped=(lambda x: mg.where(x > 0, scaled(mg.log, 2)(x), 0), V),
    in_loop=(mg.jit(lambda x: mg.scan(lambda c, t: (scaled(mg.sin, 2)(c * t), c), x[0], x)), V),
    in_vmap=(mg.vmap(lambda x: mg.exp(scaled(mg.sin, 2)(x))), V),
)
def test_wrong_rule(case):
    report = mg.check(*case)
    assert (report.verdict, report.culprit) == ("wrong", "custom"), report


def test_wrong_rule_of_a_kernel_that_rounds():
    report = mg.check(rounding_op(1.01), 0.7)
    assert (report.verdict, report.culprit) == ("wrong", "rounding")


@pytest.mark.parametrize(
    ("f", "x", "words"),
    [
        (lambda x: mg.where(x == 0, 0, x), 0.0, "takes a branch"),
        (lambda x: 1 / (1 + mg.exp(-x)), -1000.0, "'exp' made inf"),
    ],
)
def test_wrong_gradient_from_right_rules(f, x, words):
    report = mg.check(f, x)
    assert (report.verdict, report.culprit) == ("wrong", None) and words in report.hint
