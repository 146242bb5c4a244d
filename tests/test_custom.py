import jax
import jax.numpy as jnp
import numpy as np
import pytest

import minigrad as mg
from tests.support import assert_close, both_ways


@mg.custom_gradient
def log1pexp(x):
    e = mg.exp(x)
    return mg.log(1 + e), lambda g: g * (1 - 1 / (1 + e))


@mg.custom_gradient
def root(x):
    y = mg.stop_gradient(mg.sqrt(x))
    half_inverse = 0.5 / y
    return y, lambda g: g * half_inverse


@both_ways
@pytest.mark.parametrize("inside", [lambda f: f, mg.jit], ids=["plain", "jitted"])
@pytest.mark.parametrize("d", [mg.grad, mg.jacfwd])
def test_a_rule_may_use_intermediates_and_its_result_to_any_order(run, inside, d):
    assert run(d(inside(log1pexp)))(1000.0) == 1
    assert_close(run(d(d(inside(log1pexp))))(0.0), 0.25)
    assert_close(run(d(mg.grad(d(inside(root)))))(4.0), 3 / 8 / 32)


@both_ways
def test_trees_settings_and_several_outputs(run):
    @mg.custom_gradient
    def f(p, x, times, *, label):
        rule = lambda g: ({"w": g[0] * x * times}, g[0] * p["w"] * times + 7 * g[1], None)
        return (p["w"] * x * times, x), rule

    loss = lambda p, x: f(p, x, 2, label="a")[0] + f(p, x, 1, label="b")[1]
    assert_close(run(mg.grad(loss, (0, 1)))({"w": 3.0}, 5.0), ({"w": 10.0}, 13.0))
    assert_close(run(mg.vmap(mg.grad(log1pexp)))(np.array([0.0, 1000.0])), [0.5, 1])


@both_ways
def test_closing_over_a_watched_tensor_raises(run):
    def loss(w, block):
        return mg.custom_gradient(lambda x: (x * block(w), lambda g: g))(w)

    with pytest.raises(mg.GradientError, match="closes over"):
        run(mg.grad(lambda w: loss(w, lambda w: w)))(2.0)
    assert run(mg.grad(lambda w: loss(w, mg.stop_gradient)))(2.0) == 1


NOT_LINEAR = [
    lambda g: mg.clip(g, -1, 1),
    mg.sign,
    mg.tanh,
    lambda g: g * mg.abs(g),
    lambda g: g + 1,
]


@both_ways
@pytest.mark.parametrize("rule", NOT_LINEAR)
def test_a_rule_that_is_not_linear_has_only_reverse_mode(run, rule):
    @mg.custom_gradient
    def bent(x):
        return x, rule

    assert_close(run(mg.grad(lambda x: 5 * bent(x)))(1.0), rule(mg.tensor(5.0)))
    with pytest.raises(mg.GradientError, match="'bent' is not linear"):
        run(lambda x: mg.jvp(bent, (x,), (1.0,)))(1.0)


RAW = [
    lambda x: (mg.sin(x), lambda g: g * np.cos(x.numpy())),
    lambda x: (
        mg.sin(x),
        lambda g: mg.stop_gradient(g).numpy() * np.cos(mg.stop_gradient(x).item()),
    ),
    lambda x: (lambda v: (np.sin(v), lambda g: g * np.cos(v)))(x.numpy()),
    lambda x: (lambda v: (np.sin(v), lambda g: g * np.cos(v)))(mg.stop_gradient(x).numpy()),
]


@pytest.mark.parametrize("definition", RAW)
def test_dropping_to_raw_arrays_works_at_first_order_only(definition):
    f = mg.custom_gradient(definition)
    assert_close(mg.grad(f)(1.0), np.cos(1.0))
    for beyond in (mg.grad(mg.grad(f)), mg.jacfwd(f), mg.jacfwd(mg.grad(f))):
        with pytest.raises(mg.GradientError):
            beyond(1.0)


@both_ways
def test_define_op(run):
    times = mg.define_op(
        "times",
        lambda a, b, power=1: a * b**power,
        lambda g, y, a, b, power=1: g * b**power,
        lambda g, y, a, b, power=1: g * a * power * b ** (power - 1),
    )
    f = lambda a, b: mg.sum(times(a, b, power=2))
    assert_close(run(mg.grad(f, (0, 1)))(np.ones(3), 2.0), ([4.0] * 3, 12.0))
    assert_close(run(mg.jacfwd(mg.grad(f, 1), 1))(np.ones(3), 2.0), 6.0)
    assert mg.registry()["times"] is times
    assert mg.define_op("times", jnp.multiply) is mg.registry()["times"]
    with pytest.raises(ValueError, match="built-in"):
        mg.define_op("sin", jnp.sin)


@both_ways
@pytest.mark.parametrize("d", [mg.grad, mg.jacfwd])
def test_a_missing_rule_raises_only_when_a_gradient_must_pass(run, d):
    bare = mg.define_op("bare", jnp.sin)
    step = mg.define_op("step", jnp.floor, differentiable=False)
    assert run(d(lambda x: x * step(x) + mg.stop_gradient(bare(x))))(2.5) == 2
    with pytest.raises(mg.GradientError, match="'bare'"):
        run(d(lambda x: 2 * bare(x)))(1.0)


@pytest.mark.parametrize(
    "rule", [lambda g, y, x: None, lambda g, y, x: g.T, lambda g, y, x: g @ g.T]
)
def test_a_misshapen_rule_is_named(rule):
    faulty = mg.define_op("faulty", jnp.sin, rule)
    with pytest.raises(TypeError, match="rule of 'faulty' returned"):
        mg.grad(lambda x: mg.sum(faulty(x)))(np.ones((3, 1)))


def test_a_kernel_sees_changed_closure_values():
    factor = 2.0
    scaled = mg.define_op("scaled", lambda x: factor * x, lambda g, y, x: factor * g)
    both = mg.value_and_grad(scaled)
    fast = mg.jit(both)
    assert both(1.0) == fast(1.0) == (2, 2)
    factor = 3.0
    assert both(1.0) == fast(1.0) == (3, 3)


def test_overrides_bind_when_the_op_is_called():
    f = lambda x: mg.tanh(x)
    fast, inner, x = mg.jit(mg.grad(f)), mg.jit(f), mg.tensor(1.0)
    usual = fast(x)
    with mg.override_gradient(mg.tanh, lambda g, y, x: g):
        assert mg.grad(f)(x) == fast(x) == mg.grad(inner)(x) == mg.jacfwd(f)(x) == 1
        assert_close(jax.grad(mg.to_jax(f))(1.0), usual)
        with mg.Tape(x) as tape:
            y = f(x)
    assert tape.gradient(y, x) == 1
    assert_close([fast(x), mg.grad(inner)(x)], [usual, usual])
    with mg.override_gradient(mg.sum, lambda g, y, x: 2 * g * mg.ones_like(x)):
        assert_close(mg.grad(mg.sum)(np.ones(2)), [2.0, 2.0])
    with pytest.raises(TypeError, match="composed"), mg.override_gradient(mg.zeros_like, print):
        pass


@both_ways
@pytest.mark.parametrize("d", [mg.grad, mg.jacfwd])
def test_a_body_that_differentiates_another_custom_function(run, d):
    @mg.custom_gradient
    def outer(x):
        slope = mg.grad(log1pexp)(x)
        return log1pexp(x), lambda g: g * slope

    assert_close(run(d(mg.grad(outer)))(0.0), 0.25)
    assert_close(run(d(d(mg.grad(outer))))(1.0), mg.grad(mg.grad(mg.nn.sigmoid))(1.0))


def test_raw_arrays_in_an_inner_custom_function_are_noticed():
    @mg.custom_gradient
    def outer(x):
        slope = mg.grad(mg.custom_gradient(RAW[2]))(x)
        return mg.sin(x), lambda g: g * slope

    assert_close(mg.grad(outer)(1.0), np.cos(1.0))
    with pytest.raises(mg.GradientError, match="raw arrays"):
        mg.grad(mg.grad(outer))(1.0)


def test_a_closed_over_tensor_is_never_cut_off_later():
    x, w = mg.tensor(2.0), mg.tensor(3.0)
    with mg.Tape(x) as tape:
        y = mg.custom_gradient(lambda x: (x * w, lambda g: g * w))(x)
        with pytest.raises(ValueError, match="before it was watched"):
            tape.watch(w)
    assert tape.gradient(y, x) == 3

    @mg.custom_gradient
    def outer(x):
        slope = mg.custom_gradient(lambda one: (one * x, lambda g: g * x))(1.0)
        return x * x / 2, lambda g: g * slope

    assert mg.grad(outer)(2.0) == 2
    with pytest.raises(mg.GradientError, match="closes over"):
        mg.grad(mg.grad(outer))(2.0)


@both_ways
def test_a_kernel_cannot_hide_a_watched_tensor(run):
    w = mg.tensor(3.0)
    reads = run(mg.define_op("reads", lambda x: x * w.item(), lambda g, y, x: g * w))
    assert reads(2.0) == 6
    with mg.Tape(w), pytest.raises(mg.GradientError, match="being differentiated"):
        reads(2.0)
    with pytest.raises(TypeError, match=r"must be written in jax\.numpy"):
        run(mg.define_op("uses", lambda x: x * w))(2.0)
    wrapped = mg.define_op("wrapped", mg.to_jax(lambda x: mg.sin(x) * 2), lambda g, y, x: g)
    assert_close(run(mg.value_and_grad(wrapped))(1.0), (2 * np.sin(1.0), 1.0))


def test_rules_get_the_defaults_of_the_kernel():
    scaled = mg.define_op("scaled", lambda x, by=3: by * x, lambda g, y, x, by: g * by)
    assert mg.grad(scaled)(1.0) == 3
    assert mg.grad(lambda x: scaled(x, by=5))(1.0) == 5


def _doubled_by_loop(g):
    step = lambda s: (s[0] + 1, s[1] + g)
    return mg.while_loop(lambda s: s[0] < 2, step, (0, mg.zeros_like(g)))[1]


@both_ways
@pytest.mark.parametrize(
    "double",
    [
        mg.vmap(lambda g: 2 * g),
        mg.checkpoint(lambda g: 2 * g),
        lambda g: mg.cond(mg.tensor(1.0) > 0, lambda: 2 * g, lambda: g),
        lambda g: mg.scan(lambda c, _: ((c[0] + c[1] * g, c[1] / 3), 0), (0 * g, 1.5), length=2)[0][
            0
        ],
        lambda g: mg.linalg.lstsq(np.eye(2) / 2, g)[0],
        _doubled_by_loop,
    ],
)
def test_a_linear_rule_may_hold_loops_and_branches(run, double):
    f = mg.custom_gradient(lambda x: (2 * x, double))
    assert_close(run(mg.jacfwd(f))(np.ones(2)), 2 * np.eye(2), atol=1e-14)


@pytest.mark.parametrize(
    "rule",
    [
        mg.vmap(lambda g: g + mg.sign(g)),
        mg.vmap(lambda g: g + g.astype(int)),
        mg.checkpoint(mg.tanh),
        lambda g: mg.cond(g[0] > 1, lambda: 2 * g, lambda: g),
        lambda g: mg.scan(lambda c, _: ((c[1], c[0] * g), 0), (1 + 0 * g, g), length=3)[0][0],
        lambda g: mg.while_loop(lambda c: c[0] > 1, lambda c: c / 2, g),
    ],
)
def test_loops_and_branches_do_not_hide_that_a_rule_is_not_linear(rule):
    with pytest.raises(mg.GradientError, match="not linear"):
        mg.jacfwd(mg.custom_gradient(lambda x: (x, rule)))(np.ones(2))


@both_ways
@pytest.mark.parametrize("op", [mg.identity, mg.reshape, mg.transpose])
def test_an_override_leaves_the_transforms_own_steps_alone(run, op):
    x = np.arange(4.0).reshape(2, 2)
    with mg.override_gradient(op, lambda g, y, x: 100 * mg.ones_like(x)):
        for inner in (mg.vmap(mg.square, 1), mg.jacrev(lambda x: x**3), mg.jacfwd(lambda x: x**3)):
            got = run(mg.grad(lambda x, inner=inner: inner(x).sum()))(x)
            assert_close(got, 2 * x if inner(x).ndim == 2 else 6 * x)
