import numpy as np
import pytest

import minigrad as mg
from tests.support import assert_close, both_ways


def train(optimizer, loss, params, steps, run=lambda f: f):
    @run
    def step(params, state):
        updates, state = optimizer.update(mg.grad(loss)(params), state)
        return mg.optim.apply_updates(params, updates), state

    state = optimizer.init(params)
    for _ in range(steps):
        params, state = step(params, state)
    return params


@both_ways
def test_steps_follow_the_formulas_and_keep_float32(run):
    start = np.array([1.0, -2.0], np.float32)
    loss = lambda p: mg.sum(p["w"] ** 2)
    w, m, v, heavy, velocity = start, 0, 0, start, 0
    for t in (1, 2, 3):
        m, v = 0.9 * m + 0.1 * 2 * w, 0.999 * v + 0.001 * 4 * w**2
        w = w - 0.1 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        velocity = 0.5 * velocity + 2 * heavy
        heavy = heavy - 0.1 * velocity
    optimizers = [mg.optim.adam(0.1), mg.optim.sgd(0.1, 0.5), mg.optim.sgd(0.1)]
    for optimizer, want in zip(optimizers, [w, heavy, start * 0.8**3], strict=True):
        got = train(optimizer, loss, {"w": start}, 3, run)["w"]
        assert got.dtype == np.float32
        assert_close(got, want, rtol=1e-5)


def test_complex_parameters_go_downhill():
    z = train(mg.optim.sgd(0.5), lambda z: mg.abs(z - 2j) ** 2, 1 + 0j, 1)
    assert_close(z, 2j)


def test_training_can_be_differentiated_though_a_gradient_is_zero():
    def final(start):
        return mg.sum(train(mg.optim.adam(0.1), lambda p: p[0] ** 2, start, 2))

    start, h = np.array([1.0, 5.0]), np.array([1e-6, 0])
    assert_close(
        mg.grad(final)(start), [(final(start + h) - final(start - h)).item() / 2e-6, 1], 1e-6
    )


def test_clipping():
    clip = mg.optim.clip_by_global_norm
    assert_close(clip({"a": np.array([3e200]), "b": 4e200}, 1.0), {"a": [0.6], "b": 0.8})
    assert_close(clip([np.zeros(2), 0.5], 1.0), [[0.0, 0.0], 0.5])
    assert_close(clip([np.zeros(2)], 1.0), [[0.0, 0.0]])


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="b2"):
        mg.optim.adam(0.1, b2=1.0)
    with pytest.raises(ValueError, match=r"\(2, 1\).*\(2,\)"):
        mg.optim.apply_updates(np.ones(2), np.ones((2, 1)))
