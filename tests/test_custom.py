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
