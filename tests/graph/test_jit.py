import functools
import types

import numpy as np
import pytest

import minigrad as mg
from minigrad.engine import kernels
from tests.support import assert_close

SCALE = 2.0


def helper(x):
    return x * SCALE


def test_one_trace_for_each_signature():
    traces = []

    @functools.partial(mg.jit, static_argnums=1)
    def f(x, mode="plain"):
        traces.append(x.shape)
        return x * (2 if mode == "double" else 1)

    for _ in range(2):
        assert [f(1.0), f(2.5), f(1.0, "double"), f(np.ones(2)).sum()] == [1, 2.5, 2, 2]
    assert traces == [(), (), (2,)]
    assert f(x=3.0, mode="double") == 6
    with pytest.raises(TypeError, match="static_argnums"):
        mg.jit(lambda x, mode: x)(1.0, "double")
    with pytest.raises(TypeError, match="hashable"):
        f(1.0, [1])


def test_globals_of_helpers_at_any_depth(monkeypatch):
    module = types.ModuleType("tools")
    module.offset = 0.0

    class Model:
        def forward(self, x):
            return helper(x) + module.offset * x

    model = Model()
    f = mg.jit(mg.grad(functools.partial(lambda x: sum(model.forward(x) for _ in [0]))))
    assert f(1.0) == 2
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert f(1.0) == 3
    module.offset = 10.0
    assert f(1.0) == 13
    monkeypatch.setitem(globals(), "helper", lambda x: -x)
    assert f(1.0) == 9


def test_closures_containers_and_arrays_changed_in_place():
    rate, W, layers = 1.0, np.array([1.0, np.nan]), [{"b": mg.tensor(0.0)}]
    f = mg.jit(mg.jit(lambda x: rate * x * W[0] + sum(p["b"] for p in layers)))
    assert f(1.0) == 1
    rate = 2.0
    assert f(1.0) == 2
    W -= 3
    assert f(1.0) == -4
    layers[0]["b"] = mg.tensor(10.0)
    assert f(1.0) == 6
    layers.append({"b": 100.0})
    assert f(1.0) == 106
    compiled = set(kernels.cache.entries)
    rate = 0.5
    assert f(1.0) == 109 and set(kernels.cache.entries) <= compiled


def test_drawing_from_numpy_in_a_trace_raises():
    rng = np.random.default_rng(0)
    holder = types.SimpleNamespace(rng=np.random.RandomState(0))
    for noisy in (
        lambda x: x + rng.normal(),
        lambda x: x + np.random.normal(),
        lambda x: x + holder.rng.normal(size=2),
        lambda x: x + np.random.default_rng().normal(),
    ):
        with pytest.raises(RuntimeError, match="generator"):
            mg.jit(noisy)(1.0)
    with pytest.raises(RuntimeError, match="generator"):
        mg.scan(lambda c, _: (c + rng.normal(), None), 0.0, length=3)


def test_gradients_reach_closed_over_tensors_after_a_cached_call():
    w = mg.tensor(3.0)
    f, reads = mg.jit(lambda x: mg.sin(w) * x), mg.jit(lambda x: float(w) * x)
    assert reads(2.0) == 6 and f(2.0) > 0
    with mg.Tape(w) as tape:
        y = f(2.0)
        with pytest.raises(mg.GradientError):
            reads(2.0)
    assert_close(tape.gradient(y, w), 2 * np.cos(3))


def test_a_tape_inside_a_trace():
    w = mg.tensor(3.0)

    @mg.jit
    def f(x):
        with mg.Tape(x, w) as tape:
            y = w * x * x
        return tape.gradient(y, (x, w))

    assert f(2.0) == (12, 4)
    assert mg.grad(lambda x: f(x)[0])(2.0) == 6


def test_checks_survive_though_their_result_is_unused():
    with pytest.raises(IndexError):
        mg.jit(mg.grad(lambda x, i: x[i]))(np.ones(3), 3)


def test_disable_jit_gives_values():
    seen = []
    f = mg.jit(mg.vmap(lambda x: mg.cond(x > 0, lambda: seen.append(x.item()) or x, lambda: -x)))
    with mg.disable_jit():
        assert f(np.array([-1.0, 2.0])).tolist() == [1, 2]
    assert seen == [2]
