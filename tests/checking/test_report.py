"""What a report says beside its verdict: culprit, hint, place, columns, and how it prints."""

import math
import tracemalloc

import numpy as np
import pytest

import minigrad as mg
from minigrad.checking.columns import TAPE
from minigrad.checking.verdict import check_by
from tests.checking.rules import scaled, square, with_rule

RNG = np.random.default_rng(0)
A, V, LONG = RNG.normal(size=(3, 3)), RNG.normal(size=3), RNG.normal(size=10_000)
SIGN, FACTOR, TRANSPOSED, BROADCAST = "wrong sign", "constant factor", "transposed", "not summed"


@pytest.mark.parametrize(
    ("f", "rule", "x", "words"),
    [
        (mg.sin, lambda g, x: -g * mg.cos(x), V, SIGN),
        (square, lambda g, x: g * x, V, "0.5 times"),
        (mg.sin, lambda g, x: mg.cos(x), 1.0, "ignores the incoming"),
        (mg.sin, lambda g, x: 0 * g, V, "gives zero"),
        (mg.sin, lambda g, x: g * np.nan, V, "NaN"),
        (mg.sin, lambda g, x: g * mg.sin(x), V, "no usual mistake"),
        (mg.round, lambda g, x: g, 0.3, "straight-through"),
        (mg.identity, lambda g, x: mg.clip(g, -0.1, 0.1), 1.0, "not linear"),
        (lambda x: A @ x, lambda g, x: A @ g, V, TRANSPOSED),
        (lambda x: A @ x, lambda g, x: (A.T @ g).T, A, TRANSPOSED),
        (lambda x: x.T, lambda g, x: g, A[:2], TRANSPOSED),
        (lambda x: A[:2] @ x, lambda g, x: A[:2] @ g, V, TRANSPOSED),
        (lambda x: x + A, lambda g, x: g[0], V, BROADCAST),
        (lambda x: x + A, lambda g, x: g.mean(0), V, BROADCAST),
        (lambda x: mg.sum(x + A), lambda g, x: g * np.ones((3, 3)), V, BROADCAST),
        (square, lambda g, x: g * 2 * mg.conj(x), 1 + 2j, "conjugated"),
    ],
)
def test_hint_names_the_mistake(f, rule, x, words):
    report = check_by([TAPE], lambda x: mg.sum(mg.exp(with_rule(f, rule)(x / 2) / 5)), [x])
    assert (report.verdict, report.culprit) == ("wrong", "custom") and words in report.hint


def test_culprit_in_a_model_is_found_and_the_argument_named():
    product = mg.define_op("product", lambda a, b: a @ b, lambda g, y, a, b: g @ b, None)

    def loss(params, data):
        hidden = mg.tanh(product(params["w"] * data, A) + params["b"])
        return mg.mean(scaled(mg.sin, 1.0)(hidden))

    report = mg.check(loss, {"w": A, "b": V}, A, argnums=0)
    assert (report.culprit, report.worst_argument) == ("product", "params['w']")
    assert TRANSPOSED in report.hint and len(report.worst_index) == 2
    assert report.columns["jax.grad"].verdict == "ok"


def test_a_clipping_rule_is_blamed_only_if_it_clips():
    clipped = with_rule(mg.identity, lambda g, x: mg.clip(g, -5, 5))
    twice = mg.define_op("twice", lambda x: 2 * x, lambda g, y, x: g)
    assert mg.check(clipped, 1.0)
    assert mg.check(lambda x: 100 * clipped(x), 1.0).culprit == "custom"
    assert mg.check(lambda x: clipped(twice(x)), 1.0).culprit == "twice"


def test_override_is_blamed():
    with mg.override_gradient(mg.tanh, lambda g, y, x: g * (1 - y)):
        assert mg.check(lambda x: mg.sum(mg.tanh(A @ x) * x), V).culprit == "tanh"


@pytest.mark.parametrize("methods", [(TAPE, "jax.grad"), (TAPE,)], ids=["by jax", "by halving"])
@pytest.mark.parametrize("reduce", [mg.identity, mg.sum])
def test_one_wrong_entry_in_ten_thousand(methods, reduce):
    off = np.ones((100, 100))
    off[12, 34] = 1.1
    f = with_rule(square, lambda g, x: 2 * g * x * off)
    report = check_by(methods, lambda x: reduce(f(x)), [LONG.reshape(100, 100)])
    assert (report.verdict, report.culprit, report.worst_index) == ("wrong", "custom", (12, 34))
    assert report.max_error == pytest.approx(1 / 11)
    assert report.columns[TAPE].value == pytest.approx(2.2 * LONG[1234])


@pytest.mark.parametrize(("f", "verdict"), [(mg.abs, "kink"), (mg.sqrt, "undefined")])
def test_one_bad_point_in_ten_thousand(f, verdict):
    report = mg.check(lambda x: mg.sum(f(x)), np.where(np.arange(10_000) == 77, 0, abs(LONG)))
    assert (report.verdict, report.worst_index) == (verdict, (77,))


def test_many_kinks_nearby_and_many_scales_raise_no_alarm():
    assert mg.check(lambda w: mg.sum(mg.nn.relu(w @ w)), LONG.reshape(100, 100))
    assert mg.check(mg.log, np.logspace(-20, 20, 1000))


def test_a_million_entries_take_few_calls_and_little_memory():
    x, calls = RNG.normal(size=1_000_000), []
    tracemalloc.start()
    try:
        report = mg.check(lambda x: calls.append(0) or mg.sum(x * x), x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert report and "1,000,000 inputs" in report.coverage and "random" in report.coverage
    assert len(calls) < 200 and peak < 30 * x.nbytes


def test_hand_written_gradient():
    f = lambda w, b: mg.sum(mg.sin(w + b))
    assert mg.check(f, A, V, gradient=lambda w, b: (np.cos(w + b), np.cos(w + b).sum(0)))
    assert mg.check(f, A, V, argnums=0, gradient=lambda w, b: np.cos(w + b))
    assert mg.check(mg.sin, V, gradient=np.cos)
    assert mg.check(lambda x: A[:2] @ x, V, gradient=lambda x: A[:2])
    assert mg.check(lambda x: x[0] * x[1], V, gradient=lambda x: [x[1], x[0], 0])
    assert mg.check(lambda x, n: x**n, -2.0, 3, gradient=lambda x, n: n * x ** (n - 1))

    def backward(w, b):
        return np.cos(w + b).T, np.cos(w + b).sum(0)

    report = mg.check(f, A, V, gradient=backward)
    assert (report.verdict, report.culprit, report.worst_argument) == ("wrong", "backward", "w")
    assert TRANSPOSED in report.hint and report.columns[TAPE].verdict == "ok"
    assert BROADCAST in mg.check(f, A, V, gradient=lambda w, b: (np.cos(w + b),) * 2).hint
    assert SIGN in mg.check(mg.cos, V, gradient=np.sin).hint
    assert TRANSPOSED in mg.check(lambda x: A @ x, V, gradient=lambda x: A.T).hint
    with pytest.raises(TypeError, match="a gradient for each of w, b"):
        mg.check(f, A, V, gradient=lambda w, b: w)


def test_hand_written_gradient_of_a_function_that_the_tape_cannot_follow():
    def in_place(x):
        x[0] = x[0] ** 2
        return x.sum()

    report = mg.check(math.sin, 1.0, gradient=math.cos)
    assert report and "not computed" in report.columns[TAPE].note
    assert mg.check(in_place, V, gradient=lambda x: np.array([2 * x[0], 1, 1]))
    assert mg.check(in_place, V, gradient=np.ones_like).worst_index == (0,)


def test_second_order():
    frozen = with_rule(square, lambda g, x: g * 2 * mg.stop_gradient(x))
    f = lambda x: mg.sin(frozen(x))
    report = mg.check(f, V, order=2)
    assert mg.check(f, V) and (report.verdict, report.order) == ("wrong", 2)
    assert report.culprit == "custom"
    assert mg.check(lambda x: mg.tanh(x) * mg.stop_gradient(x), 0.5, order=3).order == 3
    assert mg.check(lambda x: x * mg.abs(x), 0.0, order=2).verdict == "kink"


def test_columns_say_why_they_are_missing_or_differ():
    report = mg.check(lambda x: x * x if x > 0 else -x, 3)
    assert "Python `if`" in report.columns["graph"].note
    assert [c.value for c in report.columns.values() if c.value] == pytest.approx([6] * 4)
    report = mg.check(lambda x: mg.where(x > 0, mg.sqrt(x), 0), -1.0)
    assert report and "jax.grad gives NaN or infinity here, and minigrad is right" in str(report)


def test_names_stay_text_in_html():
    evil = mg.define_op("<b>evil</b>", lambda x: x, lambda g, y, x: -g)
    report = mg.check(lambda p: evil(p["<script>"]), {"<script>": 1.0})
    page = report._repr_html_()
    assert "&lt;b&gt;evil" in page and "&lt;script&gt;" in page
    assert "<b>evil" not in page and "<script>" not in page and "<b>evil</b>" in str(report)


def test_assert_gradients():
    assert mg.assert_gradients(mg.sin, 1.0) is None
    with pytest.raises(AssertionError, match="kink"):
        mg.assert_gradients(mg.abs, 0.0)


def test_the_users_own_errors_reach_them():
    error = KeyError("mine")

    def fail(*args):
        raise error

    for f, gradient in [(fail, None), (mg.sin, fail), (with_rule(mg.sin, fail), None)]:
        with pytest.raises(KeyError) as caught:
            mg.check(f, 1.0, gradient=gradient)
        assert caught.value is error
    with pytest.raises(mg.GradientError, match="stop_gradient"):
        mg.check(math.sin, 1.0)


@pytest.mark.parametrize(
    ("args", "options", "words"),
    [
        ((mg.sin, np.arange(3)), {}, "nothing to vary"),
        ((mg.sin, np.zeros(0)), {}, "nothing to vary"),
        ((mg.argmax, V), {}, "no floating-point"),
        ((mg.sin, 1.0), {"argnums": 1}, "argnums is 1"),
        ((mg.sin, 1.0), {"order": 0}, "order"),
        ((mg.sin, 1.0), {"gradient": 0.5}, "must be a function"),
        ((1.0, mg.sin), {}, "Pass the function"),
    ],
)
def test_bad_input(args, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        mg.check(*args, **options)
